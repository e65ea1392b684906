// Leases as the kernel holds them. A lease is an open file description of one file, with a lock on a byte for
// each of its ports. It ends when the last descriptor closes, so it needs neither a release nor a live
// daemon.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "common/base/id_set.hpp"
#include "common/protocol/messages.hpp"
#include "common/system/descriptor.hpp"

namespace presto {

// A block is named by its first port, and is port_stride wide. The members throw Refusal.
class LeaseFile {
 public:
  explicit LeaseFile(std::string path);

  // A description of its own, with no locks yet. The other members take it as `file`.
  Descriptor open();

  IdSet leased_blocks(const Descriptor& file);
  void lock_block(const Descriptor& file, int block) const;

  // The file's bytes tell a later daemon who holds each block. False, with errno set, on failure.
  static bool write_holder(const Descriptor& file, int block, const LeaseHolder& holder);
  static std::optional<LeaseHolder> read_holder(const Descriptor& file, int block);

 private:
  void add_locked_blocks(const Descriptor& file, IdSet& blocks) const;
  void add_stray_blocks(IdSet& blocks) const;

  std::string path_;
  off_t port_zero_ = 0;  // the byte that stands for port 0
  dev_t device_ = 0;
  ino_t inode_ = 0;
  bool may_have_strays_ = true;  // leases on an earlier file of this name, which was removed
};

}  // namespace presto
