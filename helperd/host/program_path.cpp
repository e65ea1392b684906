#include "helperd/host/program_path.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "common/base/strings.hpp"

namespace presto {
namespace {

bool is_runnable_file(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && ::access(path.c_str(), X_OK) == 0;
}

}  // namespace

std::string find_program(const std::string& command) {
  if (command.find('/') != std::string::npos) return is_runnable_file(command) ? command : "";
  const char* folders = std::getenv("PATH");
  for (const std::string& folder : split(folders != nullptr ? folders : "/bin:/usr/bin", ':')) {
    std::string path = (folder.empty() ? "." : folder) + '/' + command;
    if (is_runnable_file(path)) return path;
  }
  return {};
}

}  // namespace presto
