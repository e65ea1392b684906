#include "helperd/cli/doctor/plugin_file.hpp"

#include <link.h>

#include <cerrno>
#include <cstdint>
#include <cstring>

#include "common/base/format.hpp"
#include "common/system/files.hpp"

// The linker defines this as the running program's own ELF header.
extern "C" const ElfW(Ehdr) __ehdr_start;

namespace presto {
namespace {

constexpr std::size_t max_plugin_bytes = std::size_t{512} << 20;

// Offsets come from the file, so each read is cut to what is there.
std::string_view bytes_at(std::string_view image, std::uint64_t offset, std::uint64_t size) {
  return offset <= image.size() ? image.substr(offset, size) : std::string_view();
}

template <typename Record>
std::optional<Record> record_at(std::string_view table, std::uint64_t index) {
  if (index >= table.size() / sizeof(Record)) return std::nullopt;
  Record record;
  std::memcpy(&record, table.data() + index * sizeof(Record), sizeof(Record));
  return record;
}

std::string_view up_to_null(std::string_view bytes) {
  return bytes.substr(0, bytes.find('\0'));
}

bool is_for_this_machine(const ElfW(Ehdr) & header) {
  return std::memcmp(header.e_ident, __ehdr_start.e_ident, EI_VERSION) == 0 &&
         header.e_machine == __ehdr_start.e_machine;
}

// The initial bytes of an exported variable; none if there is no such variable.
std::string_view exported_bytes(std::string_view image, std::string_view name) {
  const auto header = record_at<ElfW(Ehdr)>(image, 0);
  if (!header || !is_for_this_machine(*header) || header->e_type != ET_DYN) return {};
  const std::string_view sections = bytes_at(image, header->e_shoff, header->e_shnum * sizeof(ElfW(Shdr)));
  const auto content = [&](const ElfW(Shdr) & of) { return bytes_at(image, of.sh_offset, of.sh_size); };
  for (std::size_t s = 0; const auto table = record_at<ElfW(Shdr)>(sections, s); ++s) {
    const auto names = record_at<ElfW(Shdr)>(sections, table->sh_link);
    if (table->sh_type != SHT_DYNSYM || !names) continue;
    for (std::size_t i = 0; const auto symbol = record_at<ElfW(Sym)>(content(*table), i); ++i) {
      if (up_to_null(bytes_at(content(*names), symbol->st_name, name.size() + 1)) != name) continue;
      const auto home = record_at<ElfW(Shdr)>(sections, symbol->st_shndx);
      if (!home || home->sh_type != SHT_PROGBITS) return {};
      return bytes_at(content(*home), symbol->st_value - home->sh_addr, symbol->st_size);
    }
  }
  return {};
}

}  // namespace

std::string SlurmRelease::str() const {
  return text("{}.{:02}", year, month);
}

bool is_whole_program(const std::string& path) {
  const auto image = read_file(path, max_plugin_bytes);
  if (!image) return false;
  errno = ENOEXEC;
  const auto header = record_at<ElfW(Ehdr)>(*image, 0);
  if (!header || !is_for_this_machine(*header) || header->e_entry == 0) return false;
  // Linkers put the table of sections last.
  const std::size_t table_bytes = header->e_shnum * sizeof(ElfW(Shdr));
  return bytes_at(*image, header->e_shoff, table_bytes).size() == table_bytes;
}

std::optional<PluginFile> read_plugin_file(const std::string& path) {
  const auto image = read_file(path, max_plugin_bytes);
  if (!image) return std::nullopt;
  const std::string_view name = up_to_null(exported_bytes(*image, "plugin_name"));
  const auto version = record_at<std::uint32_t>(exported_bytes(*image, "plugin_version"), 0);
  if (name.empty() || !version) {
    errno = ENOEXEC;
    return std::nullopt;
  }
  return PluginFile{std::string(name), {*version >> 16 & 0xff, *version >> 8 & 0xff}};
}

}  // namespace presto
