#include "common/setup/worker_setup.hpp"

#include "common/presto/worker_config.hpp"
#include "common/run_folder/run_folder.hpp"
#include "common/setup/worker_limits.hpp"
#include "common/worker/worker_environment.hpp"

namespace presto {

WorkerSetup set_up_worker(const Request& request, const Site& site, const Worker& worker,
                          const Environment& user) {
  WorkerSetup setup;
  try {
    if (!request.run_folder.empty()) {
      setup.claim = claim_worker_folder(make_run_folder(request.run_folder), worker.id, worker.count, user);
    }
    const bool has_config = !request.etc_template.empty();
    if (has_config) {
      ConfigOverrides overrides = overrides_in(user);
      if (request.engine == Engine::native && !fits_mmap_allocator(observe_worker_limits(), worker.slot))
        overrides.insert(overrides.begin(), {"config.properties", "use-mmap-allocator", "false"});
      setup.findings += render_worker_config(request, site, worker, setup.claim.folder, overrides, user);
    }
    setup.variables = worker_environment(worker, has_config ? setup.claim.folder + "/etc" : "", site, user);
  } catch (...) {
    setup.findings += finding_of_current_exception();
  }
  return setup;
}

void undo_setup(const WorkerSetup& setup) {
  give_up_claim(setup.claim);
}

}  // namespace presto
