#include <algorithm>
#include <ctime>

#include "common/base/format.hpp"
#include "common/base/product.hpp"
#include "common/base/strings.hpp"
#include "common/placement/fabric_ports.hpp"
#include "common/placement/planner.hpp"
#include "common/protocol/helper_client.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/command/command.hpp"
#include "helperd/inventory/discovery.hpp"
#include "helperd/site/site_file.hpp"
#include "helperd/slots/status/status_views.hpp"

namespace presto {
namespace {

constexpr std::chrono::seconds status_patience{3};
// A probe that hangs may have to be given up before the one that was asked for can run, and hang too.
constexpr std::chrono::seconds recheck_patience{15};

// The node offers a fabric only if the planner would take it, so that a job which asks for the feature is
// not sent to a node that then refuses it. Nodes are listed in slurm.conf before the daemon first runs.
int print_slurm_features(const Site& site) {
  const Inventory inventory = discover_inventory();
  std::vector<std::string> features{"presto"};
  Findings left_out;
  for (const Fabric fabric : {Fabric::efa, Fabric::ib, Fabric::roce}) {
    const FabricPorts ports = choose_fabric_ports(inventory, site, fabric);
    int present = 0;
    int usable = 0;
    for (std::size_t index = 0; index < ports.uses.size(); ++index) {
      const PortUse& use = ports.uses[index];
      if (inventory.rdma_ports[index].fabric != fabric) continue;
      present += use.fault != PortFault::ignored && use.fault != PortFault::switch_management ? 1 : 0;
      usable += use.reason.empty() ? 1 : 0;
    }
    if (present == 0) continue;
    const Plan trial =
        plan({.workers = 1, .fabric = fabric, .gpus = false}, inventory, whole_node(inventory), site);
    const auto error = std::find_if(trial.findings.begin(), trial.findings.end(), [](const Finding& finding) {
      return finding.severity == Severity::error;
    });
    if (error == trial.findings.end()) {
      features.emplace_back(name_of(fabric));
      features.push_back(text("{}_x{}", name_of(fabric), usable));
    } else {
      left_out += make_finding(Code::fabric_unusable, Severity::warning,
                               text("{} is left out: {}", title_of(fabric), error->message), error->fix);
    }
  }
  print_output(text("Features={}\n", join(features, ",")));
  print_findings(left_out);
  return exit_fine;
}

void refuse_status_conflicts(const Invocation& invocation) {
  const auto given = [&](const char* name) { return invocation.has(name); };
  if (std::ranges::count_if(std::array{"json", "prometheus", "slurm"}, given) > 1) {
    refuse_usage("status prints one format at a time", "Give only one of --json, --prometheus and --slurm.");
  }
  if (given("slurm") ? given("socket") || given("recheck") : given("config")) {
    refuse_usage("--slurm looks at the node by itself, and the other formats ask the daemon",
                 "Give --config only with --slurm, and --socket and --recheck only without.");
  }
}

int run_status(const Invocation& invocation) {
  refuse_status_conflicts(invocation);
  if (invocation.has("slurm")) return print_slurm_features(load_site(invocation.get("config")));

  const StatusQuery query{.recheck = invocation.has("recheck")};
  std::optional<StatusAnswer> status;
  Findings findings;
  try {
    status = ask_for_status(invocation.get("socket", default_socket_path),
                            Deadline(query.recheck ? recheck_patience : status_patience), query);
    findings = status_findings(*status);
  } catch (const Refusal& refusal) {
    findings += refusal.finding();
  }
  if (invocation.has("json")) {
    print_output(status_as_json(status, findings));
  } else if (invocation.has("prometheus")) {
    print_output(status_as_metrics(status, findings));
  } else if (status) {
    print_output(status_as_text(*status, std::time(nullptr)));
  }
  if (!status || !(invocation.has("json") || invocation.has("prometheus"))) print_findings(findings);
  return has_error(findings) ? exit_finding : exit_fine;
}

const CommandRegistration status_registration({
    .name = "status",
    .summary = "Show this node's inventory, rail health, port leases and what steps have blamed on it.",
    .arguments = {{"json", "", "Print JSON."},
                  {"prometheus", "", "Print metrics in Prometheus' text format."},
                  {"slurm", "", "Print the node's Features for slurm.conf; needs no daemon."},
                  {"recheck", "", "Have the daemon probe the rails first."},
                  {"socket", "PATH", text("The daemon's socket (default: {}).", default_socket_path)},
                  {"config", "FILE",
                   text("With --slurm: the site's settings (default: {}).", default_site_file)}},
    .run = run_status,
});

}  // namespace
}  // namespace presto
