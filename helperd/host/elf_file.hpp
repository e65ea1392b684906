// A program or library, read without running any of its code. It uses no libelf, which an image may lack.
#pragma once

#include <link.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/system/descriptor.hpp"

namespace presto {

// A program's own folders for shared libraries, with $ORIGIN filled in.
struct RunPath {
  std::vector<std::string> rpath;    // searched before LD_LIBRARY_PATH, also for the libraries' libraries
  std::vector<std::string> runpath;  // searched after it
};

class ElfFile {
 public:
  // Nothing, with errno set, if the file is unreadable, or is cut short or not for this kind of machine
  // (ENOEXEC).
  static std::optional<ElfFile> open(const std::string& path);

  bool is_program() const { return header_.e_entry != 0; }

  // The initial bytes of an exported variable; none if there is no such variable.
  std::string exported_bytes(std::string_view name) const;

  // The text of the first note of this owner; empty if there is none.
  std::string note_text(std::string_view owner) const;

  // The dynamic loader that starts this program; empty if it names none.
  std::string interpreter() const;

  // Nothing unless it needs shared libraries.
  std::optional<RunPath> run_path() const;

 private:
  template <typename Record>
  std::vector<Record> records_at(std::uint64_t offset, std::uint64_t count) const;
  std::string bytes_at(std::uint64_t offset, std::uint64_t size) const;
  std::string loaded_bytes(std::uint64_t address, std::uint64_t size) const;

  std::string path_;
  Descriptor file_;
  ElfW(Ehdr) header_{};
  std::vector<ElfW(Phdr)> segments_;
  std::vector<ElfW(Shdr)> sections_;
};

// A C string in bytes that need not hold its end.
std::string up_to_null(std::string_view bytes);

}  // namespace presto
