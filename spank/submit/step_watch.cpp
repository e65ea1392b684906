#include "spank/submit/step_watch.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>
#include <thread>

#include <cstdlib>
#include <set>
#include <span>
#include "common/base/deadline.hpp"
#include "common/base/environment.hpp"
#include "common/base/format.hpp"
#include "common/launch/signs.hpp"
#include "common/model/finding.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/messages_to_user.hpp"
#include "spank/host_list.hpp"

namespace presto {
namespace {

constexpr std::chrono::milliseconds watch_interval{250};

using NameLookup = char* (*)(const char*);
using NamePublish = int (*)(const char*, const char*);
std::atomic<void*> pmi_plugin = nullptr;
std::atomic<bool> absence_told = false;

// The published names are in Slurm's pmi2 plugin, which is kept loaded from here on. Null until srun has
// loaded it.
void* find_in_pmi_plugin(const char* symbol) {
  if (pmi_plugin == nullptr) {
    std::string path;
    ::dl_iterate_phdr(
        [](dl_phdr_info* object, std::size_t /*size*/, void* found) {
          if (!std::string_view(object->dlpi_name).ends_with("/mpi_pmi2.so")) return 0;
          *static_cast<std::string*>(found) = object->dlpi_name;
          return 1;
        },
        &path);
    if (!path.empty()) pmi_plugin = ::dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  }
  return pmi_plugin != nullptr ? ::dlsym(pmi_plugin, symbol) : nullptr;
}

NameLookup find_name_lookup() {
  return reinterpret_cast<NameLookup>(find_in_pmi_plugin("name_lookup_local"));
}

void show_to_nodes(const char* sign) {
  if (const auto publish = reinterpret_cast<NamePublish>(find_in_pmi_plugin("name_publish_local")))
    publish(sign, "1");
}

// Nothing where this Slurm does not tell. The few bytes of a found value are left to srun's exit.
std::optional<bool> is_shown(const char* sign) {
  const NameLookup lookup = find_name_lookup();
  return lookup != nullptr ? std::optional(lookup(sign) != nullptr) : std::nullopt;
}

// A node has not begun while it runs its Prolog, or while a plugin imports an image there.
struct TaskStarts {
  bool all = false;
  std::set<std::string> nodes;  // that have begun
};

// By the table that srun keeps for debuggers.
TaskStarts read_task_starts() {
  struct Process {
    char* host_name;
    char* executable_name;
    int pid;
  };
  const auto* table = static_cast<Process* const*>(::dlsym(RTLD_DEFAULT, "MPIR_proctable"));
  const auto* size = static_cast<const int*>(::dlsym(RTLD_DEFAULT, "MPIR_proctable_size"));
  if (table == nullptr || size == nullptr || *table == nullptr) return {};
  TaskStarts starts{.all = true};
  for (const Process& task : std::span(*table, static_cast<std::size_t>(*size))) {
    if (task.pid != 0 && task.host_name != nullptr) starts.nodes.insert(task.host_name);
    starts.all = starts.all && task.pid != 0;
  }
  return starts;
}

// srun takes this as the order to kill the step, and then waits no longer than Slurm's KillWait.
void end_step() {
  ::kill(::getpid(), SIGTERM);
}

Finding absence_finding(Severity severity, std::string message) {
  return {
      .code = Code::plugin_absent,
      .severity = severity,
      .message = std::move(message),
      .fix =
          "Any worker that ran was not placed or checked. Run presto-slots doctor on the nodes: they must "
          "list the plugin in their plugstack.conf too."};
}

Finding awaited_nodes(const std::string& step_nodes, const TaskStarts& starts) {
  Finding finding =
      make_finding(Code::nodes_awaited,
                   "waiting for Slurm to start the tasks, as during a Prolog or the import of an image");
  finding.nodes = expand_host_list(step_nodes);
  std::erase_if(finding.nodes, [&](const std::string& node) { return starts.nodes.contains(node); });
  return finding;
}

// The nodes that have begun would take the others for silent, so they are told to wait.
void watch_nodes_begin(const std::string& step_nodes) {
  const Deadline worth_a_word(std::chrono::seconds(5));
  bool shown = false;
  bool told = false;
  for (;;) {
    std::this_thread::sleep_for(watch_interval);
    const TaskStarts starts = read_task_starts();
    if (starts.all || is_shown(sign_step_abandoned) == true) break;
    if (starts.nodes.empty()) continue;
    if (!std::exchange(shown, true)) show_to_nodes(sign_nodes_awaited);
    if (worth_a_word.passed() && !std::exchange(told, true))
      print_findings({awaited_nodes(step_nodes, starts)});
  }
  if (shown) show_to_nodes(sign_all_begun);
}

// Moves on from `shown` twentieths of a mesh.
void show_progress(int& shown) {
  const int before = shown;
  for (int step = shown + 1; step <= progress_steps; ++step) {
    if (is_shown(sign_of_progress(step).c_str()) == true) shown = step;
  }
  if (shown == before) return;
  print_message(shown == progress_steps
                    ? "\r\033[K"
                    : text("presto: measuring [{:#<{}}{:<{}}]\r", "", shown, "", progress_steps - shown));
}

void keep_watch(const std::string& step_nodes, std::optional<std::chrono::seconds> patience) {
  watch_nodes_begin(step_nodes);
  const Deadline for_first_sign(patience.value_or(std::chrono::seconds(0)));
  const bool is_terminal = ::isatty(STDERR_FILENO) != 0;
  for (int progress = 0; is_shown(sign_step_abandoned) != true; std::this_thread::sleep_for(watch_interval)) {
    if (is_terminal) show_progress(progress);
    if (!patience || !for_first_sign.passed() || is_shown(sign_plugin_acts) != false) continue;
    if (absence_told.exchange(true)) return;
    print_findings({absence_finding(
        Severity::error, text("no word from the plugin on any node within {} s", patience->count()))});
    break;
  }
  end_step();
}

}  // namespace

void watch_step(std::optional<std::chrono::seconds> patience) {
  find_name_lookup();
  const std::string step_nodes = value_of(parse_environment(environ), "SLURM_STEP_NODELIST");
  std::thread([=] {
    try {
      keep_watch(step_nodes, patience);
    } catch (...) {  // NOLINT(bugprone-empty-catch): out of memory, and the step runs on without its watch
    }
  }).detach();
}

void repeat_refusal() {
  const NameLookup lookup = find_name_lookup();
  const char* sign = lookup != nullptr ? lookup(sign_refusal) : nullptr;
  if (sign == nullptr) return;
  std::string message = sign;
  std::replace(message.begin(), message.end(), semicolon_in_pmi, ';');
  write_all(STDERR_FILENO, message.ends_with('\n') ? message : message + "...\n");
}

int judge_ended_step(int status) {
  if (is_shown(sign_plugin_acts) != false) return status;
  // A step that failed may have done so before it reached the plugin.
  if (!absence_told.exchange(true)) {
    print_findings({absence_finding(status == 0 ? Severity::error : Severity::warning,
                                    "the step ended with no word from the plugin on any node")});
  }
  return status == 0 ? 1 : status;
}

}  // namespace presto
