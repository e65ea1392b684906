#pragma once

#include <dlfcn.h>

#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace presto {

// Loads shared libraries from where the worker would get them. They are never unloaded.
class WorkerLibraries {
 public:
  // `command` is the worker's argv[0]. If it is a script or absent, the environment alone decides.
  explicit WorkerLibraries(const std::string& command);

  // Throws std::runtime_error with the loader's words.
  void* load(const std::string& soname) const;

  // For a library that others depend on: loads it first if the worker itself would decide which copy they
  // get. Does not throw.
  void preload(const std::string& soname) const;

 private:
  std::string imposed_path(const std::string& soname) const;

  std::map<std::string, std::string> linked_;  // paths by soname, as the loader resolves the worker's
  std::vector<std::string> rpath_;
  std::vector<std::string> runpath_;
};

// Looked up once, as that starts the loader.
const WorkerLibraries& libraries_of(const std::string& program);

template <typename Function>
void bind_symbol(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(::dlsym(library, name));
  if (function == nullptr) throw std::runtime_error(std::string("it lacks the function ") + name);
}

// The program whose libraries count. A shell or a profiler in front of the worker says nothing of them, so
// PRESTO_WORKER_PROGRAM may name another than `command`.
std::string worker_program(const std::string& command);

std::string path_of_library(void* library);
std::vector<std::string> loaded_libraries();

std::vector<std::string> library_path_folders();  // of LD_LIBRARY_PATH

}  // namespace presto
