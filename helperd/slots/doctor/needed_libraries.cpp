#include "helperd/slots/doctor/needed_libraries.hpp"

#include "common/base/strings.hpp"
#include "helperd/host/elf_file.hpp"
#include "helperd/host/program_output.hpp"

namespace presto {

std::optional<NeededLibraries> resolve_libraries(const std::string& file, const std::string& library_path) {
  // This is how ldd asks. The option --list would stop at the first library that is absent.
  const std::optional<std::string> listing =
      program_output({"/usr/bin/env", "-i", "LD_TRACE_LOADED_OBJECTS=1", "LD_LIBRARY_PATH=" + library_path,
                      ElfFile::open("/proc/self/exe").value().interpreter(), file},
                     Deadline(std::chrono::seconds(10)));
  if (!listing || listing->empty()) return std::nullopt;
  NeededLibraries libraries;
  for (const std::string& whole_line : split(*listing, '\n')) {
    std::string_view line = whole_line;
    const std::size_t arrow = line.find(" => ");
    if (line.starts_with('\t')) {
      if (line.ends_with(" => not found")) {
        libraries.faults.push_back(std::string(line.substr(1, arrow - 1)) + " is not found");
      } else if (arrow != std::string_view::npos) {
        libraries.paths.emplace_back(line.substr(arrow + 4, line.rfind(" (0x") - arrow - 4));
      }
    } else if (!line.empty() && line.find("no version information") == std::string_view::npos &&
               line.find("from /etc/ld.so.preload") == std::string_view::npos) {
      // All but those two remarks keep the file from loading.
      if (line.starts_with(file + ": ")) line.remove_prefix(file.size() + 2);
      libraries.faults.emplace_back(line.substr(0, line.find(" (required by ")));
    }
  }
  return libraries;
}

}  // namespace presto
