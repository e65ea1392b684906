#include "spank/submit/step_watch.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>
#include <thread>

#include "common/base/deadline.hpp"
#include "common/base/format.hpp"
#include "common/model/finding.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/messages_to_user.hpp"
#include "spank/step_signs.hpp"

namespace presto {
namespace {

constexpr std::chrono::milliseconds watch_interval{250};

using NameLookup = char* (*)(const char*);
std::atomic<NameLookup> name_lookup = nullptr;
std::atomic<bool> absence_told = false;

// The published names are in Slurm's pmi2 plugin, which is kept loaded from here on. Null until srun has
// loaded it.
NameLookup find_name_lookup() {
  if (name_lookup != nullptr) return name_lookup;
  std::string path;
  ::dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* found) {
        if (!std::string_view(object->dlpi_name).ends_with("/mpi_pmi2.so")) return 0;
        *static_cast<std::string*>(found) = object->dlpi_name;
        return 1;
      },
      &path);
  void* plugin = path.empty() ? nullptr : ::dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (plugin != nullptr) name_lookup = reinterpret_cast<NameLookup>(::dlsym(plugin, "name_lookup_local"));
  return name_lookup;
}

// Nothing where this Slurm does not tell. The few bytes of a found value are left to srun's exit.
std::optional<bool> is_shown(const char* sign) {
  const NameLookup lookup = find_name_lookup();
  return lookup != nullptr ? std::optional(lookup(sign) != nullptr) : std::nullopt;
}

// By the table that srun keeps for debuggers. Until then a node may be busy with its Prolog.
bool first_task_was_started() {
  struct Process {
    char* host_name;
    char* executable_name;
    int pid;
  };
  const auto* table = static_cast<Process* const*>(::dlsym(RTLD_DEFAULT, "MPIR_proctable"));
  const Process* first = table != nullptr ? *table : nullptr;
  return first != nullptr && first->pid != 0;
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

void keep_watch(std::optional<std::chrono::seconds> patience, std::chrono::seconds longest_exchange) {
  std::optional<Deadline> for_first_sign;
  while (is_shown(sign_plugin_acts) != true) {
    if (patience && !for_first_sign && first_task_was_started()) for_first_sign.emplace(*patience);
    if (for_first_sign && for_first_sign->passed()) {
      if (!is_shown(sign_plugin_acts).has_value() || absence_told.exchange(true)) return;
      print_findings({absence_finding(
          Severity::error, text("no word from the plugin on any node within {} s", patience->count()))});
      return end_step();
    }
    std::this_thread::sleep_for(watch_interval);
  }
  for (const Deadline exchange(longest_exchange); !exchange.passed();
       std::this_thread::sleep_for(watch_interval)) {
    if (is_shown(sign_step_abandoned) == true) return end_step();
  }
}

}  // namespace

void watch_step(std::optional<std::chrono::seconds> patience, std::chrono::seconds longest_exchange) {
  find_name_lookup();
  std::thread([=] {
    try {
      keep_watch(patience, longest_exchange);
    } catch (...) {  // NOLINT(bugprone-empty-catch): out of memory, and the step runs on without its watch
    }
  }).detach();
}

void repeat_refusal() {
  const NameLookup lookup = find_name_lookup();
  const char* sign = lookup != nullptr ? lookup(sign_refusal) : nullptr;
  if (sign == nullptr) return;
  std::string message = sign;
  std::replace(message.begin(), message.end(), semicolon_in_sign, ';');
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
