// presto-start worker|gpu-worker|coordinator COMMAND...: the first program of a server's task. It records the
// task and becomes COMMAND, so the server is Slurm's task itself.
// With no arguments it is the workers' task epilog, since srun does not tell of a task that exits 0.
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/presto/cluster_variables.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/files.hpp"
#include "common/system/guarded_sockets.hpp"
#include "common/system/limits.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/start/leftover_processes.hpp"
#include "helperd/start/start_contract.hpp"

namespace presto {
namespace {

constexpr int exit_cannot_run = 127;

Descriptor create_with(const std::string& path, const std::string& content) {
  Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600));
  if (file && write_all(file.get(), content)) return file;
  const std::string why = describe_errno(errno);
  throw Refusal(
      make_finding(Code::run_folder_unusable, text("cannot write {}: {}", path, why),
                   "Give a run folder that every node shares with the host that starts the cluster."));
}

std::string own_status_field(std::string_view name) {
  for (const std::string& line : split(read_attribute("/proc/self/status"), '\n')) {
    if (line.starts_with(name)) return std::string(trim(std::string_view(line).substr(name.size())));
  }
  return "unknown";
}

// /proc shows only the cpuset, and not the policy within it. libnuma may be missing from the image.
std::string memory_nodes() {
  constexpr std::size_t most_nodes = 4096;
  constexpr std::size_t word_bits = sizeof(unsigned long) * CHAR_BIT;
  std::array<unsigned long, most_nodes / word_bits> mask{};
  int mode = MPOL_DEFAULT;
  ::syscall(SYS_get_mempolicy, &mode, mask.data(), most_nodes, nullptr, 0);
  IdSet nodes;
  for (std::size_t node = 0; node < most_nodes; ++node) {
    if ((mask[node / word_bits] >> (node % word_bits) & 1U) != 0) nodes.insert(static_cast<int>(node));
  }
  if (nodes.empty()) return own_status_field("Mems_allowed_list:") + " (no policy)";
  return nodes.str() + ((mode & ~MPOL_MODE_FLAGS) == MPOL_BIND ? " (bound)" : " (preferred or interleaved)");
}

std::string first_log_line(const std::string& who, const Environment& environment) {
  return text("presto: {} is process {} on {}, with CPUs {} and memory nodes {}\n", who, ::getpid(),
              value_of(environment, "SLURMD_NODENAME"), own_status_field("Cpus_allowed_list:"),
              memory_nodes());
}

void check_worker(bool needs_gpu, const Environment& environment) {
  // A node that has not loaded the plugin ignores its options without a word.
  if (value_of(environment, "PRESTO_ETC_DIR").empty()) {
    throw Refusal(make_finding(Code::worker_not_placed, "the plugin did not act",
                               "Ask the admin to run presto-slots doctor on this node."));
  }
  const std::string gpus = value_of(environment, "CUDA_VISIBLE_DEVICES");
  if (needs_gpu && (gpus.empty() || gpus.find(',') != std::string::npos)) {
    throw Refusal(make_finding(Code::worker_without_gpu, "the worker has no GPU of its own",
                               "Ask for NVIDIA GPUs with --gpus-per-node. For CPU workers, use cpu.sbatch or "
                               "give --kind cpu."));
  }
}

bool is_wrapped(const Environment& environment) {
  const std::string chosen = value_of(environment, wrapped_workers_variable);
  const auto id = static_cast<int>(parse_integer(value_of(environment, "PRESTO_WORKER_ID")).value_or(-1));
  return !value_of(environment, wrapper_variable).empty() &&
         (chosen == "all" || IdSet::parse(chosen).value_or(IdSet{}).contains(id));
}

bool can_make_folder(std::filesystem::path folder) {
  while (folder.has_relative_path() && ::access(folder.c_str(), F_OK) != 0) folder = folder.parent_path();
  return ::access(folder.empty() ? "." : folder.c_str(), W_OK) == 0;
}

// cuDF does not start unless it can write its kernel cache, and an image is read-only.
void place_kernel_cache(const std::string& folder, const Environment& environment) {
  constexpr const char* variable = "LIBCUDF_KERNEL_CACHE_PATH";
  const std::string named = value_of(environment, variable);
  if (can_make_folder(named.empty() ? value_of(environment, "HOME") + "/.cache" : named)) return;
  const std::string own = folder + "/data/libcudf-cache";
  ::setenv(variable, own.c_str(), 1);
  if (!named.empty())
    print_message(text("presto: {} cannot be written, so {} is {}\n", named, variable, own));
}

// A JVM takes many seconds to open its port. Until then a second cluster would find that port free, and its
// workers would join the first. The coordinator inherits this socket, whose name is free again at its end.
void reserve_coordinator_port(const std::string& port) {
  sockaddr_un address{.sun_family = AF_UNIX};
  ("spank-presto/coordinator/" + port).copy(&address.sun_path[1], sizeof(address.sun_path) - 1);
  const int holder = ::socket(AF_UNIX, SOCK_STREAM, 0);
  if (::bind(holder, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0 ||
      errno != EADDRINUSE)
    return;
  throw Refusal(make_finding(Code::coordinator_port_busy,
                             "another cluster's coordinator is starting on port " + port,
                             "Give each cluster that shares a node a --coordinator-port of its own, or ask "
                             "for the nodes with --exclusive."));
}

// Each returns the server's folder.
std::string prepare_worker(std::vector<std::string>& command, const Environment& environment) {
  const std::string etc = value_of(environment, "PRESTO_ETC_DIR");
  std::string folder = etc.substr(0, etc.rfind('/'));
  const Descriptor log =
      create_with(text("{}/{}", folder, worker_log_name),
                  first_log_line("worker " + value_of(environment, "PRESTO_WORKER_ID"), environment));
  ::dup2(log.get(), STDOUT_FILENO);
  ::dup2(log.get(), STDERR_FILENO);
  ::setenv(worker_folder_variable, folder.c_str(), 1);
  place_kernel_cache(folder, environment);
  command.push_back("--etc-dir=" + etc);
  if (is_wrapped(environment)) {
    // The shell only reads the user's words, and is replaced by the wrapper.
    command.insert(
        command.begin(),
        {"/bin/sh", "-c", text("exec {} \"$@\"", trim(value_of(environment, wrapper_variable))), "wrapper"});
  }
  return folder;
}

std::string prepare_coordinator(const Environment& environment) {
  std::string folder = text("{}/{}", value_of(environment, run_folder_variable), coordinator_folder_name);
  print_message(first_log_line("the coordinator", environment));
  create_with(text("{}/{}", folder, step_id_file_name), value_of(environment, "SLURM_STEP_ID") + '\n');
  reserve_coordinator_port(value_of(environment, coordinator_port_variable));
  // For a worker the plugin does these, so that its checks see the same limits and variables.
  raise_limits();
  for (const auto& [name, value] : env_file_variables(environment)) ::setenv(name.c_str(), value.c_str(), 1);
  return folder;
}

int become_server(const std::string& role, std::vector<std::string> command, const Environment& environment) {
  // Some Slurm releases start a task with SIGCHLD blocked, and a launcher's `wait` then never returns.
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  if (role != "coordinator") check_worker(role == "gpu-worker", environment);
  if (!value_of(environment, guarded_variable).empty()) expect_guarded_listeners();
  const std::string folder =
      role == "coordinator" ? prepare_coordinator(environment) : prepare_worker(command, environment);
  create_with(text("{}/{}", folder, pid_file_name), text("{}\n", ::getpid()));
  if (!env_file_variables(environment).contains("TMPDIR")) ::setenv("TMPDIR", (folder + "/tmp").c_str(), 1);
  if (environment.contains("SINGULARITY_CONTAINER")) {
    pass_on_stop_signal();
    create_with(text("{}/{}", folder, stop_signal_file_name), "");
  }

  ::execvp(command[0].c_str(), c_strings(command).data());
  const std::string why = describe_errno(errno);
  print_findings(
      {make_finding(Code::command_failed, text("cannot run {}: {}", command[0], why),
                    "Set PRESTO_LAUNCHER and PRESTO_NATIVE_SERVER to programs that every node has, "
                    "or the image if there is one.")});
  return exit_cannot_run;
}

void note_end_of_task(const Environment& environment) {
  if (value_of(environment, run_folder_variable).empty() || value_of(environment, "SLURM_PROCID").empty()) {
    throw Refusal(make_finding(Code::option_invalid, "presto-start is not meant to be run by hand",
                               "Use presto-slots cluster."));
  }
  const std::string& run_folder = environment.at(run_folder_variable);
  const std::string& id = environment.at("SLURM_PROCID");
  const Descriptor note = create_with(text("{}/{}/{}", run_folder, ended_folder_name, id), "");
  // Slurm would kill them without a word, or under proctrack/linuxproc lose them.
  const std::vector<std::string> killed =
      end_leftover_processes({text("{}={}/worker-{}", worker_folder_variable, run_folder, id),
                              "SLURM_STEP_ID=" + value_of(environment, "SLURM_STEP_ID")});
  write_all(note.get(), join(killed, ", "));
}

}  // namespace
}  // namespace presto

int main(int argc, char** argv) {
  const presto::Environment environment = presto::parse_environment(environ);
  try {
    if (argc > 2) return presto::become_server(argv[1], {argv + 2, argv + argc}, environment);
    presto::note_end_of_task(environment);
    return 0;
  } catch (...) {
    presto::Finding fault = presto::finding_of_current_exception();
    if (environment.contains("SLURMD_NODENAME")) fault.nodes = {environment.at("SLURMD_NODENAME")};
    presto::print_findings({fault});
    return 1;
  }
}
