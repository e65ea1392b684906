#include "helperd/probe/worker_libraries.hpp"

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "common/base/strings.hpp"
#include "common/system/files.hpp"
#include "common/system/line_channel.hpp"
#include "common/system/local_socket.hpp"
#include "common/system/spawn.hpp"
#include "helperd/host/elf_file.hpp"
#include "helperd/host/program_path.hpp"

namespace presto {
namespace {

std::string find_in(const std::vector<std::string>& folders, const std::string& name) {
  for (const std::string& folder : folders) {
    std::string path = (folder.empty() ? "." : folder) + '/' + name;
    if (::access(path.c_str(), F_OK) == 0) return path;
  }
  return {};
}

// Only the loader knows all the rules, such as for a UCX that the worker links through libucxx. With --list
// it runs none of the program's code.
std::map<std::string, std::string> ask_loader(const std::string& program) {
  Dl_info loader{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the loader's address as a number
  if (::dladdr(reinterpret_cast<void*>(::getauxval(AT_BASE)), &loader) == 0) return {};
  auto [ours, its] = socket_pair(SOCK_STREAM);
  LineChannel listing(std::move(ours));
  const pid_t pid = spawn({.words = {loader.dli_fname, "--list", program},
                           .environment = parse_environment(environ),
                           .descriptors = {its.get(), its.get(), its.get()}});
  its.reset();

  std::map<std::string, std::string> paths;
  const Deadline deadline(std::chrono::minutes(1));  // the session's own comes first
  while (const std::optional<std::string> line = listing.receive(deadline)) {
    const std::size_t arrow = line->find(" => ");
    const std::size_t address = line->rfind(" (0x");
    if (arrow == std::string::npos || address == std::string::npos || address < arrow + 4) continue;
    paths[std::string(trim(line->substr(0, arrow)))] = line->substr(arrow + 4, address - arrow - 4);
  }
  await_child(pid, deadline);
  return paths;
}

}  // namespace

WorkerLibraries::WorkerLibraries(const std::string& command) {
  const std::string program = real_path(find_program(command));
  const std::optional<ElfFile> file = ElfFile::open(program);
  if (std::optional<RunPath> run_path = file ? file->run_path() : std::nullopt) {
    rpath_ = std::move(run_path->rpath);
    runpath_ = std::move(run_path->runpath);
    linked_ = ask_loader(program);
  }
}

std::string WorkerLibraries::imposed_path(const std::string& soname) const {
  const auto found = linked_.find(soname);
  return found != linked_.end() ? found->second : find_in(rpath_, soname);
}

void* WorkerLibraries::load(const std::string& soname) const {
  constexpr int mode = RTLD_LAZY | RTLD_GLOBAL;
  std::string path = imposed_path(soname);
  if (path.empty() && find_in(library_path_folders(), soname).empty()) {
    path = find_in(runpath_, soname);
  }
  // A copy that is loaded already, by LD_PRELOAD or by another library, serves the whole process.
  for (const std::string& loaded : loaded_libraries()) {
    if (loaded.find('/' + soname) != std::string::npos) path = loaded;
  }
  void* library = ::dlopen(path.empty() ? soname.c_str() : path.c_str(), mode);
  if (library == nullptr) throw std::runtime_error(::dlerror());
  return library;
}

void WorkerLibraries::preload(const std::string& soname) const {
  try {
    if (!imposed_path(soname).empty()) load(soname);
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): what needs it will fail and say why
  }
}

const WorkerLibraries& libraries_of(const std::string& program) {
  static std::map<std::string, WorkerLibraries> known;
  return known.try_emplace(program, program).first->second;
}

std::string worker_program(const std::string& command) {
  const char* wrapped = std::getenv("PRESTO_WORKER_PROGRAM");
  return wrapped != nullptr && *wrapped != 0 ? wrapped : command;
}

std::vector<std::string> library_path_folders() {
  const char* value = std::getenv("LD_LIBRARY_PATH");
  return split(value != nullptr ? value : "", ':');
}

std::string path_of_library(void* library) {
  const link_map* map = nullptr;
  return ::dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? real_path(map->l_name) : "";
}

std::vector<std::string> loaded_libraries() {
  std::vector<std::string> paths;
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* list) {
        static std::map<std::string, std::string> real_paths;
        const auto [known, is_new] = real_paths.try_emplace(library->dlpi_name);
        if (is_new) known->second = real_path(known->first);
        if (!known->second.empty()) static_cast<std::vector<std::string>*>(list)->push_back(known->second);
        return 0;
      },
      &paths);
  return paths;
}

}  // namespace presto
