#include "spank/record/recording.hpp"

#include <filesystem>

#include "common/record/secrets.hpp"
#include "common/record/ucx_log.hpp"
#include "spank/node/spank_items.hpp"
#include "spank/record/enrolment.hpp"
#include "spank/record/job_user.hpp"

namespace presto {
namespace {

// Never freed: slurmstepd's threads may still run when static objects are destroyed.
const Recorder* started_recorder = nullptr;

}  // namespace

void start_recording(spank_t spank, Step& step) {
  if (!step.request.record || has_error(step.findings)) return;
  try {
    const NodeRecord start{.node_count = step.node_count,
                           .image = printable(without_credentials(container_image()), 1024)};
    started_recorder = new Recorder(start, step.slot_count(), [&] { return become_user(spank); });
  } catch (const std::exception&) {
    step.findings += finding_of_current_exception();
  }
}

void record_this_worker(spank_t spank, const Request& request, const Worker& worker,
                        const WorkerSetup& setup) {
  if (started_recorder == nullptr) return;
  started_recorder->exits().note_start(worker.slot.index);
  const std::string run_folder = std::filesystem::path(setup.claim.folder).parent_path();
  for (const auto& [name, value] :
       enrol_worker(started_recorder->channel(), request, worker, run_folder, task_environment(spank))) {
    expect_spank_success(spank_setenv(spank, name.c_str(), value.c_str(), 1), "set " + name);
  }
}

const Recorder* step_recorder() {
  return started_recorder;
}

}  // namespace presto
