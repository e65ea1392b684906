#include "helperd/probe/library_output.hpp"

#include <algorithm>
#include <cstdio>

#include "common/base/strings.hpp"
#include "common/probing/probe_process.hpp"

namespace presto {

std::string first_printed_line(int output, std::string_view mark) {
  std::fflush(nullptr);
  std::string printed(65536, '\0');
  printed.resize(
      static_cast<std::size_t>(std::max<ssize_t>(::pread(output, printed.data(), printed.size(), 0), 0)));
  for (const std::string& line : split(printed, '\n')) {
    if (line.find(mark) != std::string::npos) return without_log_prefix(line).substr(0, 300);
  }
  return {};
}

}  // namespace presto
