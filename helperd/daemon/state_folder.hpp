#pragma once

#include <sys/types.h>

#include <string>

#include "common/system/descriptor.hpp"

namespace presto {

// A listening socket, whose name is removed with it.
class Listener {
 public:
  Listener(std::string path, mode_t mode);  // throws Refusal
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  int descriptor() const { return socket_.get(); }
  bool is_reachable() const;  // false once its name was removed or replaced

 private:
  std::string path_;
  Descriptor socket_;
  ino_t inode_ = 0;
};

std::string folder_of_socket(const std::string& socket_path);

// Makes the socket's folder and returns the lock that keeps a second daemon out of it. Throws Refusal.
Descriptor claim_run_folder(const std::string& socket_path);

}  // namespace presto
