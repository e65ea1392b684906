#include "helperd/probe/run_path.hpp"

#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <cstring>
#include <map>

#include "common/base/strings.hpp"
#include "common/system/descriptor.hpp"

namespace presto {
namespace {

// As many of `count` as the file holds, and no more than any real program has.
template <typename Record>
std::vector<Record> read_records(const Descriptor& file, std::uint64_t offset, std::uint64_t count) {
  std::vector<Record> records(std::min<std::uint64_t>(count, 65536));
  const ssize_t got =
      ::pread(file.get(), records.data(), records.size() * sizeof(Record), static_cast<off_t>(offset));
  records.resize(got < 0 ? 0 : static_cast<std::size_t>(got) / sizeof(Record));
  return records;
}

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

std::optional<RunPath> read_run_path(const std::string& program) {
  const Descriptor file(::open(program.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  const auto header = read_records<ElfW(Ehdr)>(file, 0, 1);
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0 ||
      header[0].e_phentsize != sizeof(ElfW(Phdr))) {
    return std::nullopt;
  }
  const auto segments = read_records<ElfW(Phdr)>(file, header[0].e_phoff, header[0].e_phnum);
  std::map<std::int64_t, std::uint64_t> tags;
  for (const auto& segment : segments) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const auto& entry :
         read_records<ElfW(Dyn)>(file, segment.p_offset, segment.p_filesz / sizeof(ElfW(Dyn)))) {
      if (entry.d_tag == DT_NULL) break;
      tags[entry.d_tag] = entry.d_un.d_val;
    }
  }
  if (!tags.contains(DT_NEEDED)) return std::nullopt;

  const auto folders_at = [&](std::int64_t tag) -> std::vector<std::string> {
    const std::uint64_t address = tags[DT_STRTAB] + tags[tag];
    for (const auto& segment : segments) {
      if (segment.p_type != PT_LOAD || address - segment.p_vaddr >= segment.p_filesz) continue;
      std::vector<char> letters =
          read_records<char>(file, segment.p_offset + address - segment.p_vaddr, 65536);
      letters.push_back('\0');
      return with_origin(letters.data(), program.substr(0, program.rfind('/')));
    }
    return {};
  };
  // The loader ignores DT_RPATH where there is a DT_RUNPATH.
  if (tags.contains(DT_RUNPATH)) return RunPath{.runpath = folders_at(DT_RUNPATH)};
  return tags.contains(DT_RPATH) ? RunPath{.rpath = folders_at(DT_RPATH)} : RunPath{};
}

}  // namespace presto
