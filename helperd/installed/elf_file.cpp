#include "helperd/installed/elf_file.hpp"

#include <fcntl.h>

#include <cerrno>
#include <cstring>

namespace presto {
namespace {

// Offsets come from the file, so each read is cut to what is there.
std::string_view bytes_at(const Elf_Data* data, std::size_t offset, std::size_t size) {
  if (data == nullptr || data->d_buf == nullptr || offset > data->d_size) return {};
  return std::string_view(static_cast<const char*>(data->d_buf), data->d_size).substr(offset, size);
}

}  // namespace

std::string_view up_to_null(std::string_view bytes) {
  return bytes.substr(0, bytes.find('\0'));
}

std::optional<ElfFile> ElfFile::open_for_any_machine(const std::string& path) {
  ElfFile file;
  file.file_.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!file.file_) return std::nullopt;
  ::elf_version(EV_CURRENT);
  file.elf_.reset(::elf_begin(file.file_.get(), ELF_C_READ, nullptr));
  // Linkers put the table of sections last, and libelf counts none where that is not whole.
  std::size_t sections = 0;
  if (::gelf_getehdr(file.elf_.get(), &file.header_) != nullptr &&
      ::elf_getshdrnum(file.elf_.get(), &sections) == 0 && sections > 0) {
    return file;
  }
  errno = ENOEXEC;
  return std::nullopt;
}

std::optional<ElfFile> ElfFile::open(const std::string& path) {
  static const GElf_Ehdr own = open_for_any_machine("/proc/self/exe").value().header_;
  std::optional<ElfFile> file = open_for_any_machine(path);
  if (file && (std::memcmp(file->header_.e_ident, own.e_ident, EI_VERSION) != 0 ||
               file->header_.e_machine != own.e_machine)) {
    file.reset();
    errno = ENOEXEC;
  }
  return file;
}

std::vector<ElfFile::Section> ElfFile::sections_of_type(GElf_Word type) const {
  std::vector<Section> found;
  for (Elf_Scn* section = nullptr; (section = ::elf_nextscn(elf_.get(), section)) != nullptr;) {
    GElf_Shdr header{};
    if (::gelf_getshdr(section, &header) != nullptr && header.sh_type == type)
      found.push_back({header, ::elf_getdata(section, nullptr)});
  }
  return found;
}

std::string_view ElfFile::exported_bytes(std::string_view name) const {
  for (const Section& table : sections_of_type(SHT_DYNSYM)) {
    GElf_Sym symbol{};
    for (int index = 0; ::gelf_getsym(table.data, index, &symbol) != nullptr; ++index) {
      const char* its_name = ::elf_strptr(elf_.get(), table.header.sh_link, symbol.st_name);
      if (its_name == nullptr || its_name != name || symbol.st_shndx == SHN_UNDEF) continue;
      Elf_Scn* home = ::elf_getscn(elf_.get(), symbol.st_shndx);
      GElf_Shdr header{};
      if (::gelf_getshdr(home, &header) == nullptr) return {};
      return bytes_at(::elf_getdata(home, nullptr), symbol.st_value - header.sh_addr, symbol.st_size);
    }
  }
  return {};
}

std::string ElfFile::note_text(std::string_view owner) const {
  for (const Section& notes : sections_of_type(SHT_NOTE)) {
    GElf_Nhdr note{};
    std::size_t name = 0;
    std::size_t content = 0;
    for (std::size_t next = 0; (next = ::gelf_getnote(notes.data, next, &note, &name, &content)) != 0;) {
      if (up_to_null(bytes_at(notes.data, name, note.n_namesz)) == owner)
        return std::string(up_to_null(bytes_at(notes.data, content, note.n_descsz)));
    }
  }
  return {};
}

std::string ElfFile::interpreter() const {
  GElf_Phdr segment{};
  for (int index = 0; ::gelf_getphdr(elf_.get(), index, &segment) != nullptr; ++index) {
    if (segment.p_type != PT_INTERP) continue;
    const Elf_Data* path = ::elf_getdata_rawchunk(elf_.get(), static_cast<off_t>(segment.p_offset),
                                                  segment.p_filesz, ELF_T_BYTE);
    return std::string(up_to_null(bytes_at(path, 0, segment.p_filesz)));
  }
  return {};
}

}  // namespace presto
