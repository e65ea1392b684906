// A program or library, read through libelf without running any of its code.
#pragma once

#include <gelf.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/system/descriptor.hpp"

namespace presto {

class ElfFile {
 public:
  // Nothing, with errno set, if the file is unreadable, or is cut short or not for this kind of machine
  // (ENOEXEC).
  static std::optional<ElfFile> open(const std::string& path);

  bool is_program() const { return header_.e_entry != 0; }

  // The initial bytes of an exported variable; none if there is no such variable.
  std::string_view exported_bytes(std::string_view name) const;

  // The text of the first note of this owner; empty if there is none.
  std::string note_text(std::string_view owner) const;

  // The dynamic loader that starts this program; empty if it names none.
  std::string interpreter() const;

 private:
  struct Section {
    GElf_Shdr header;
    Elf_Data* data;
  };

  static std::optional<ElfFile> open_for_any_machine(const std::string& path);
  std::vector<Section> sections_of_type(GElf_Word type) const;

  Descriptor file_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, ::elf_end};
  GElf_Ehdr header_{};
};

// A C string in bytes that need not hold its end.
std::string_view up_to_null(std::string_view bytes);

}  // namespace presto
