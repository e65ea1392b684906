#include "spank/submit/awaited_nodes.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <span>
#include <thread>
#include <utility>

#include "common/base/format.hpp"
#include "common/launch/signs.hpp"
#include "common/model/finding.hpp"
#include "common/system/messages_to_user.hpp"
#include "spank/host_list.hpp"
#include "spank/slurm_api.hpp"
#include "spank/submit/published_signs.hpp"

namespace presto {
namespace {

// From when the first node has its image. A node that lacks the plugin looks the same, so there is an end.
constexpr std::chrono::minutes longest_wait_for_images{20};

// In the step's order. srun's variables do not have them, or have an outer step's.
std::vector<std::string> nodes_of_step(const WatchedStep& step) {
#ifdef SLURM_STEP_ID_INITIALIZER
  slurm_step_id_t id = SLURM_STEP_ID_INITIALIZER;
#else
  slurm_step_id_t id{};
#endif
  id.job_id = step.job_id;
  id.step_id = step.step_id;
  id.step_het_comp = NO_VAL;
  const SlurmAnswer<slurm_step_layout_t> layout(slurm_job_step_layout_get(&id), slurm_job_step_layout_free);
  return expand_host_list(layout ? or_empty(layout->node_list) : "");
}

void tell_of_awaited(std::vector<std::string> nodes, std::string message) {
  Finding finding = make_finding(Code::nodes_awaited, std::move(message));
  finding.nodes = std::move(nodes);
  print_findings({finding});
}

}  // namespace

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
  TaskStarts starts{.is_known = true, .all_answered = true};
  for (const Process& task : std::span(*table, static_cast<std::size_t>(*size))) {
    if (task.pid != 0 && task.host_name != nullptr) starts.nodes.insert(task.host_name);
    starts.all_answered = starts.all_answered && task.pid != 0;
    starts.some_failed = starts.some_failed || task.pid < 0;
  }
  return starts;
}

void await_task_starts(const WatchedStep& step, void (*on_look)(const TaskStarts&)) {
  using namespace std::chrono_literals;
  const Deadline worth_a_word(5s);
  bool shown = false;
  bool told = false;
  // Often at first, so as to see the start of a step that is soon over.
  for (auto pause = 4ms;; pause = std::min(pause + 1ms, 250ms)) {
    std::this_thread::sleep_for(pause);
    const TaskStarts starts = read_task_starts();
    on_look(starts);
    if (starts.all_answered || is_shown(sign_step_abandoned) == true) break;
    if (!starts.nodes.empty() && !std::exchange(shown, true)) show_to_nodes(sign_nodes_awaited);
    if (!starts.is_known || !worth_a_word.passed() || std::exchange(told, true)) continue;
    std::vector<std::string> nodes = nodes_of_step(step);
    std::erase_if(nodes, [&](const std::string& node) { return starts.nodes.contains(node); });
    tell_of_awaited(std::move(nodes), "waiting for Slurm to start the tasks, as during a Prolog");
  }
  if (shown && !step.has_container) show_to_nodes(sign_all_begun);
}

ImageWait::ImageWait(const WatchedStep& step) : step_(step), is_over_(!step.has_container || step.nodes < 2) {
  if (!is_over_) show_to_nodes(sign_nodes_awaited);
}

std::vector<int> ImageWait::nodes_that_wait() const {
  std::vector<int> waiting;
  for (int node = 0; node < step_.nodes; ++node) {
    if (value_of_sign(name_of_presence(node)) == waiting_at_first_fence) waiting.push_back(node);
  }
  return waiting;
}

void ImageWait::look() {
  is_over_ = is_over_ || is_shown(sign_all_begun) == true;
  if (is_over_) return;
  if (!longest_) {
    if (nodes_that_wait().empty()) return;
    // By then every node that has its image now has said that it waits.
    worth_a_word_.emplace(std::chrono::milliseconds(step_.timeout) / 4);
    longest_.emplace(longest_wait_for_images);
  }
  if (worth_a_word_->passed() && !std::exchange(is_told_, true)) {
    std::vector<std::string> nodes = nodes_of_step(step_);
    nodes.resize(nodes.empty() ? 0 : static_cast<std::size_t>(step_.nodes));
    for (const int node : nodes.empty() ? std::vector<int>{} : nodes_that_wait()) nodes[node].clear();
    std::erase(nodes, "");
    tell_of_awaited(
        std::move(nodes),
        text("waiting up to {} minutes for the container to start, as while its image is unpacked",
             longest_wait_for_images.count()));
  }
  if (longest_->passed()) show_to_nodes(sign_all_begun);
}

}  // namespace presto
