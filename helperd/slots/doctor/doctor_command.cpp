#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "helperd/command/command.hpp"
#include "helperd/slots/doctor/node_checkups.hpp"
#include "helperd/slots/doctor/slurm_checkups.hpp"

namespace presto {
namespace {

std::string result_of(const Checkup& checkup) {
  if (checkup.skipped) return "skipped";
  if (checkup.findings.empty()) return "ok";
  return has_error(checkup.findings) ? "error" : "warning";
}

std::string checkups_as_text(const Checkups& checkups) {
  std::string lines;
  std::map<std::string, std::size_t> tally;
  for (const Checkup& checkup : checkups) {
    ++tally[result_of(checkup)];
    lines += checkup.findings.empty() ? text("presto: {}: {}\n", result_of(checkup), checkup.seen)
                                      : render_findings(checkup.findings);
  }
  return lines + text("presto: {}: {} ok, {} with errors, {} with warnings, {} skipped\n",
                      counted(checkups.size(), "check"), tally["ok"], tally["error"], tally["warning"],
                      tally["skipped"]);
}

std::string checkups_as_json(const Checkups& checkups, const Findings& findings) {
  Json checks = Json::array();
  for (const Checkup& checkup : checkups) {
    checks.push_back({{"name", checkup.name},
                      {"result", result_of(checkup)},
                      {"message", checkup.findings.empty() ? checkup.seen : checkup.findings[0].message}});
  }
  return dump_json({{"version", 1}, {"checks", checks}, {"findings", findings}}, 2) + '\n';
}

int run_doctor(const Invocation& invocation) {
  if (invocation.has("login") && (invocation.has("socket") || invocation.has("config"))) {
    refuse_usage("--login leaves out the checks that --socket and --config are for",
                 "Drop one or the other.");
  }
  SlurmExamination slurm = examine_slurm();
  Checkups checkups = std::move(slurm.checkups);
  if (!invocation.has("login")) {
    const Checkups of_node = examine_node({.socket = invocation.get("socket", slurm.settings.socket),
                                           .config = invocation.get("config"),
                                           .srun_port_range = slurm.srun_port_range});
    checkups.insert(checkups.end(), of_node.begin(), of_node.end());
  }
  Findings findings;
  for (const Checkup& checkup : checkups) findings += checkup.findings;
  print_output(invocation.has("json") ? checkups_as_json(checkups, findings) : checkups_as_text(checkups));
  return has_error(findings) || (invocation.has("strict") && !findings.empty()) ? exit_finding : exit_fine;
}

const CommandRegistration doctor_command({
    .name = "doctor",
    .summary = "Check how the plugin and the daemon are installed on this host.",
    .arguments = {{"login", "", "This host runs no workers: check only what srun needs."},
                  {"socket", "PATH", "The daemon's socket (default: the one that plugstack.conf names)."},
                  {"config", "FILE", "The helperd.toml to check (default: the one that the daemon reads)."},
                  {"strict", "", "Exit with 1 on a warning too."},
                  {"json", "", "Print JSON."}},
    .run = run_doctor,
});

}  // namespace
}  // namespace presto
