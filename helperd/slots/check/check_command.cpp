#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "helperd/trial/node_trial.hpp"

namespace presto {
namespace {

std::string summary_of_check(const CheckRequest& request, const CheckResult& result) {
  if (request.fabric == Fabric::off) return "ok: no fabric, so nothing of UCX was checked\n";
  if (request.verbs_only) {
    return text("ok: the devices for {}: {}\n", title_of(request.fabric), join(rails_of(request), ", "));
  }
  const std::string subject = request.image_only
                                  ? text("the libraries for {}", title_of(request.fabric))
                                  : text("{} on {}", title_of(request.fabric), join(rails_of(request), ", "));
  return text("ok: {}{}, with UCX {} from {}\n", subject, has_gpu_workers(request) ? " and CUDA" : "",
              result.ucx_version, result.ucx_library);
}

int run_check(const Invocation& invocation) {
  const bool devices_only = invocation.has("devices");
  if (devices_only && invocation.has("image")) {
    refuse_usage("--devices and --image exclude each other", "Give neither to check both.");
  }
  // Below the 30 s after which NHC ends its checks without a reason.
  const std::chrono::seconds timeout(invocation.integer("timeout", 1, 3600).value_or(20));
  NodeTrial trial = invocation.has("image") ? plan_image_trial(invocation) : plan_trial(invocation);
  CheckResult result;
  if (!trial.request.slots.empty() && (!devices_only || is_rdma(trial.request.fabric))) {
    result =
        ProbeSession(open_probe_program(), trial.request, trial.environment).await_checks(Deadline(timeout));
  }

  const Json ucx = result.ucx_version.empty()
                       ? Json()
                       : Json{{"version", result.ucx_version}, {"library", result.ucx_library}};
  return report_trial(invocation, trial.findings += result.findings, summary_of_check(trial.request, result),
                      {{"fabric", trial.request.fabric}, {"rails", rails_of(trial.request)}, {"ucx", ucx}});
}

const CommandRegistration check_command({
    .name = "check",
    .summary = "Check this node's verbs devices and UCX as a launch would",
    .request_options = trial_request_options(),
    .arguments = trial_arguments({{"devices", "", "Check only the devices and not UCX, for a health check"},
                                  {"image", "", "Check only the libraries, for an image build"},
                                  {"timeout", "SECONDS",
                                   "When to give up on a probe that hangs; default 20"}}),
    .run = run_check,
});

}  // namespace
}  // namespace presto
