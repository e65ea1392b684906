#pragma once

#include <optional>
#include <string>
#include <vector>

namespace presto {

// The libraries of a program or plugin, and of those libraries in turn.
struct NeededLibraries {
  std::vector<std::string> paths;   // of those that were found
  std::vector<std::string> faults;  // each names a library that is absent, damaged or too old
};

// Asks this host's dynamic loader, which runs none of the file's code for it. The loader gets no variable but
// this LD_LIBRARY_PATH. Nothing if it crashes or does not answer in time.
std::optional<NeededLibraries> resolve_libraries(const std::string& file,
                                                 const std::string& library_path = "");

}  // namespace presto
