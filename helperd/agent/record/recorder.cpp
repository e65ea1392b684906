#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/record/secrets.hpp"
#include "common/record/ucx_log.hpp"
#include "common/record_files/record_files.hpp"
#include "common/system/counter_files.hpp"
#include "helperd/agent/background.hpp"
#include "helperd/agent/record/cpu_budget.hpp"
#include "helperd/agent/record/node_sampler.hpp"
#include "helperd/agent/roles.hpp"

namespace presto {
namespace {

constexpr std::chrono::milliseconds shortest_sample_pause{200};
constexpr std::chrono::milliseconds usual_sample_pause{3000};
constexpr std::chrono::seconds longest_save_pause{15};

// For the agent that concludes, which thus needs neither the recorder nor the run folder to be alive.
void keep_in_memory(const NodeRecord& latest) {
  const int file = descriptor_of(AgentDescriptor::record);
  ::lseek(file, 0, SEEK_SET);
  write_all(file, as_frame({render_node_record(latest)}));
}

class Recorder {
 public:
  Recorder(const StepDescription& step, LogListener& listener, NodeSampler& sampler)
      : step_(step), listener_(listener), sampler_(sampler) {}

  void run();

 private:
  template <typename Work>
  void charged_to(CpuBudget& budget, Work work) {
    const std::uint64_t before = cpu_microseconds(RUSAGE_SELF);
    work();
    budget.charge(std::chrono::microseconds(cpu_microseconds(RUSAGE_SELF) - before), Deadline::Clock::now(),
                  sampler_.age());
  }
  bool notes_lost_rail();
  NodeRecord latest_record() const;
  void save(int run_folder);

  const StepDescription& step_;
  LogListener& listener_;
  NodeSampler& sampler_;
  std::map<std::string, std::uint64_t> lost_rails_;
  std::future<void> saving_;
  Deadline save_due_{{}};
};

// True if one has gone down since the last look.
bool Recorder::notes_lost_rail() {
  Findings news;
  for (const DeviceTraffic& device : sampler_.record().traffic.devices) {
    if (!device.is_rail || lost_rails_.contains(device.device) || is_rail_up(device.device)) continue;
    lost_rails_[device.device] = sampler_.record().traffic.milliseconds.back();
    news += lost_rail(step_.node_name, device.device, "went down under the workers");
  }
  tell_daemon(step_, news);
  return !news.empty();
}

NodeRecord Recorder::latest_record() const {
  NodeRecord latest = sampler_.record();
  latest.lost_rails = lost_rails_;
  return latest;
}

// A failure leaves the last file as it was, and is told at the end if it lasts.
void Recorder::save(int run_folder) {
  NodeRecord current = latest_record();
  keep_in_memory(current);
  if (saving_.valid() && !ends_by(saving_, Deadline({}))) return;
  saving_ = in_background([run_folder, latest = std::move(current)] {
    save_node_record(open_record_folder(run_folder).get(), latest);
  });
  ends_by(saving_, Deadline(shortest_sample_pause));
  save_due_ = Deadline(std::chrono::duration_cast<std::chrono::milliseconds>(
      std::min<Deadline::Clock::duration>(sampler_.age() / 2, longest_save_pause)));
}

// The two budgets together stay under half a percent of one core, however large the node and its workers.
void Recorder::run() {
  using Clock = Deadline::Clock;
  CpuBudget sampling(0.002);
  CpuBudget page_walks(0.0025);
  for (Clock::time_point earliest = Clock::now();;) {
    // Often at first, so that a short run is seen too.
    const auto pause =
        std::clamp<Clock::duration>(sampler_.age() / 2, shortest_sample_pause, usual_sample_pause);
    const Heard heard = listener_.await(earliest, std::max(earliest, Clock::now() + pause));
    charged_to(sampling, [&] {
      sampler_.sample(heard);
      if (notes_lost_rail()) save_due_ = Deadline({});
    });
    if (heard.finished) break;
    // The counters start with the first worker, so that one is not kept waiting for.
    if (heard.workers.empty()) continue;
    if (page_walks.free_at() <= Clock::now())
      charged_to(page_walks, [&] { sampler_.measure_numa_placement(); });
    if (heard.has_news || save_due_.passed()) charged_to(sampling, [&] { save(heard.folder); });
    earliest = std::max(Clock::now() + shortest_sample_pause, sampling.free_at());
  }
  NodeRecord whole = latest_record();
  whole.ended = !whole.workers.empty();
  keep_in_memory(whole);
  if (saving_.valid()) ends_by(saving_, Deadline(std::chrono::seconds(1)));
}

}  // namespace

void record(const StepDescription& step) {
  utsname system{};
  ::uname(&system);
  const WorkerExits exits(descriptor_of(AgentDescriptor::exits), step.slot_count());
  LogListener listener(descriptor_of(AgentDescriptor::recorder), step.slot_count());
  NodeSampler sampler({.node = step.node_name,
                       .node_count = static_cast<int>(step.nodes),
                       .image = printable(without_credentials(step.container_image), 1024),
                       .kernel = system.release},
                      exits, step.probe_path);
  std::thread([&] {
    try {
      listener.listen();
    } catch (...) {
      ::_exit(1);
    }
  }).detach();
  try {
    Recorder(step, listener, sampler).run();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the last record that was kept stands, and is not whole
  }
  finish_role();
}

}  // namespace presto
