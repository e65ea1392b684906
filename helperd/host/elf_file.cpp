#include "helperd/host/elf_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>

#include "common/base/strings.hpp"

// The linker's name for the running program's own header.
extern "C" const ElfW(Ehdr) __ehdr_start;  // NOLINT(bugprone-reserved-identifier)

namespace presto {
namespace {

// Offsets and counts come from the file. No real one has more of what is read here.
constexpr std::uint64_t most_elf_records = 65536;

std::vector<std::string> with_origin(const std::string& list, const std::string& origin) {
  std::vector<std::string> folders = split(list, ':');
  for (std::string& folder : folders) {
    for (const std::string_view mark : {"$ORIGIN", "${ORIGIN}"}) {
      if (const std::size_t at = folder.find(mark); at != std::string::npos)
        folder.replace(at, mark.size(), origin);
    }
  }
  return folders;
}

}  // namespace

std::string up_to_null(std::string_view bytes) {
  return std::string(bytes.substr(0, bytes.find('\0')));
}

// As many of `count` as the file holds.
template <typename Record>
std::vector<Record> ElfFile::records_at(std::uint64_t offset, std::uint64_t count) const {
  std::vector<Record> records(std::min(count, most_elf_records));
  const ssize_t got =
      ::pread(file_.get(), records.data(), records.size() * sizeof(Record), static_cast<off_t>(offset));
  records.resize(got < 0 ? 0 : static_cast<std::size_t>(got) / sizeof(Record));
  return records;
}

std::string ElfFile::bytes_at(std::uint64_t offset, std::uint64_t size) const {
  const std::vector<char> bytes = records_at<char>(offset, size);
  return {bytes.begin(), bytes.end()};
}

std::string ElfFile::loaded_bytes(std::uint64_t address, std::uint64_t size) const {
  for (const auto& segment : segments_) {
    if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
      return bytes_at(segment.p_offset + address - segment.p_vaddr, size);
  }
  return {};
}

std::optional<ElfFile> ElfFile::open(const std::string& path) {
  ElfFile file;
  file.path_ = path;
  file.file_.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!file.file_) return std::nullopt;
  const auto headers = file.records_at<ElfW(Ehdr)>(0, 1);
  if (!headers.empty() && std::memcmp(headers[0].e_ident, __ehdr_start.e_ident, EI_VERSION) == 0 &&
      headers[0].e_machine == __ehdr_start.e_machine) {
    file.header_ = headers[0];
    file.segments_ = file.records_at<ElfW(Phdr)>(file.header_.e_phoff, file.header_.e_phnum);
    // Linkers put the table of sections last, so a file that is cut short lacks some.
    file.sections_ = file.records_at<ElfW(Shdr)>(file.header_.e_shoff, file.header_.e_shnum);
    if (file.sections_.size() == file.header_.e_shnum) return file;
  }
  errno = ENOEXEC;
  return std::nullopt;
}

std::string ElfFile::exported_bytes(std::string_view name) const {
  for (const auto& table : sections_) {
    if (table.sh_type != SHT_DYNSYM || table.sh_link >= sections_.size()) continue;
    for (const auto& symbol : records_at<ElfW(Sym)>(table.sh_offset, table.sh_size / sizeof(ElfW(Sym)))) {
      if (symbol.st_shndx != SHN_UNDEF &&
          up_to_null(bytes_at(sections_[table.sh_link].sh_offset + symbol.st_name, name.size() + 1)) == name)
        return loaded_bytes(symbol.st_value, symbol.st_size);
    }
  }
  return {};
}

std::string ElfFile::note_text(std::string_view owner) const {
  const auto padded = [](std::uint64_t size) { return (size + 3) / 4 * 4; };
  for (const auto& section : sections_) {
    const std::string notes = section.sh_type == SHT_NOTE ? bytes_at(section.sh_offset, section.sh_size) : "";
    ElfW(Nhdr) note{};
    for (std::uint64_t at = 0; at + sizeof note <= notes.size();) {
      std::memcpy(&note, &notes[at], sizeof note);
      const std::uint64_t content = at + sizeof note + padded(note.n_namesz);
      if (content <= notes.size() && up_to_null(notes.substr(at + sizeof note, note.n_namesz)) == owner)
        return up_to_null(notes.substr(content, note.n_descsz));
      at = content + padded(note.n_descsz);
    }
  }
  return {};
}

std::string ElfFile::interpreter() const {
  const auto segment = std::ranges::find(segments_, ElfW(Word){PT_INTERP}, &ElfW(Phdr)::p_type);
  return segment == segments_.end() ? "" : up_to_null(bytes_at(segment->p_offset, segment->p_filesz));
}

std::optional<RunPath> ElfFile::run_path() const {
  std::map<std::int64_t, std::uint64_t> tags;
  for (const auto& segment : segments_) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const auto& entry : records_at<ElfW(Dyn)>(segment.p_offset, segment.p_filesz / sizeof(ElfW(Dyn)))) {
      if (entry.d_tag == DT_NULL) break;
      tags[entry.d_tag] = entry.d_un.d_val;
    }
  }
  if (!tags.contains(DT_NEEDED)) return std::nullopt;
  const auto folders_at = [&](std::int64_t tag) {
    return with_origin(up_to_null(loaded_bytes(tags[DT_STRTAB] + tags[tag], most_elf_records)),
                       path_.substr(0, path_.rfind('/')));
  };
  // The loader ignores DT_RPATH where there is a DT_RUNPATH.
  if (tags.contains(DT_RUNPATH)) return RunPath{.runpath = folders_at(DT_RUNPATH)};
  return tags.contains(DT_RPATH) ? RunPath{.rpath = folders_at(DT_RPATH)} : RunPath{};
}

}  // namespace presto
