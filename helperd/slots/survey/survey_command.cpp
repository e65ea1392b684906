// presto-slots survey: every node and link of a job, past all faults.
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "common/base/format.hpp"
#include "common/base/host_range.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/launch/survey.hpp"
#include "common/run_folder/run_folder.hpp"
#include "common/system/files.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/slots/cluster/child_process.hpp"
#include "helperd/slots/cluster/cluster_stop.hpp"
#include "helperd/slots/cluster/step_tries.hpp"
#include "helperd/slots/survey/node_rates.hpp"

namespace presto {
namespace {

constexpr std::chrono::hours longest_survey_step{3};  // srun's own deadlines, as for a Prolog, come first

std::string claim_survey_folder(const Invocation& invocation, const Environment& environment) {
  if (invocation.has("dir")) {
    std::string folder = make_run_folder(wanted_run_folder(invocation.values, environment));
    if (list_folder(folder).empty()) return folder;
    throw Refusal(
        make_finding(Code::run_folder_in_use, folder + " is not empty", "Give --dir a new folder."));
  }
  const std::string first = "presto-survey-" + job_name_for_slurm(environment);
  for (int number = 1;; ++number) {
    const std::string folder = number == 1 ? first : text("{}-{}", first, number);
    if (::mkdir(folder.c_str(), ACCESSPERMS) == 0) return real_path(folder);
    if (errno != EEXIST) refuse_unusable_run_folder(folder, errno);
  }
}

// The job's options for its workers count, but for those that need a cluster.
OptionValues survey_options(const Invocation& invocation, const Environment& environment,
                            const NodeNames& nodes) {
  OptionValues chosen = chosen_step_options(invocation, environment);
  for (const char* name : {"etc", "coordinator", "engine", "record", "verify"}) {
    if (!invocation.has(name)) chosen.erase(name);
  }
  chosen.erase("dir");
  const Request request = Invocation{chosen}.request();
  if (request.fabric != Fabric::off) chosen.try_emplace("verify", "mesh");
  if (request.workers == 0) {
    const NodeOutline outline = outline_of_nodes(nodes, environment);
    chosen["workers"] = std::to_string(request.gpus && outline.gpus > 0 ? outline.gpus : outline.numa_nodes);
  }
  return chosen;
}

NodeNames names_where(const Survey& survey, bool sound) {
  NodeNames names;
  for (const SurveyedNode& node : survey.nodes) {
    if (node.sound == sound) names.push_back(node.name);
  }
  return names;
}

NodeRates rates_of(const MeshRates& rates, const std::string& node) {
  return rates.nodes.contains(node) ? rates.nodes.at(node) : NodeRates{};
}

std::string survey_table(const Survey& survey, const MeshRates& rates, const std::string& folder) {
  const auto gbps = [](std::optional<double> rate) { return rate ? text("{:.1f}", *rate) : "-"; };
  const auto share = [](std::optional<double> part, std::optional<double> whole) {
    return part && whole > 0 ? text("{:.0f}%", 100 * *part / *whole) : "-";
  };
  std::vector<std::vector<std::string>> rows{
      {"NODE", "STATE", "OUT Gb/s", "IN Gb/s", "OF PEERS", "PORTS Gb/s", "OF PORTS", "FINDINGS"}};
  for (const SurveyedNode& node : survey.nodes) {
    const NodeRates own = rates_of(rates, node.name);
    std::vector<std::string> codes;
    for (const Finding& finding : node.findings) {
      if (std::ranges::count(codes, code_name(finding)) == 0) codes.push_back(code_name(finding));
    }
    rows.push_back({node.name, node.sound ? "sound" : (codes.empty() ? "unproven" : "faulty"), gbps(own.sent),
                    gbps(own.received), share(own.lower(), rates.usual), gbps(own.of_ports),
                    share(own.lower(), own.of_ports), codes.empty() ? "-" : join(codes, ",")});
  }
  const auto listed = [&](bool sound) {
    const NodeNames names = names_where(survey, sound);
    return names.empty() ? "none" : host_range(names);
  };
  return text("{}\n\nrun folder: {}\nnot sound:  {}\nsound:      {}\n", join(align_columns(rows), "\n"),
              folder, listed(false), listed(true));
}

std::string survey_json(const Survey& survey, const MeshRates& rates, const std::string& folder) {
  Json nodes = Json::array();
  for (const SurveyedNode& node : survey.nodes) {
    const NodeRates own = rates_of(rates, node.name);
    nodes.push_back({{"name", node.name},
                     {"sound", node.sound},
                     {"sent_gbps", own.sent},
                     {"received_gbps", own.received},
                     {"ports_gbps", own.of_ports},
                     {"findings", node.findings}});
  }
  const Json all{{"version", 1},
                 {"run_dir", folder},
                 {"sound_nodes", host_range(names_where(survey, true))},
                 {"usual_gbps", rates.usual},
                 {"nodes", nodes},
                 {"findings", survey.findings}};
  return dump_json(all, 2) + '\n';
}

int run_survey(const Invocation& invocation) {
  const Environment environment = parse_environment(environ);
  const NodeNames of_job = nodes_of_job(environment);
  const NodeNames nodes = nodes_without(of_job, excluded_nodes(invocation.get("exclude"), of_job));
  if (nodes.empty()) refuse_usage("--exclude leaves no node of the job", "Name fewer.");
  Findings lost = find_lost_nodes(nodes, environment);
  const OptionValues chosen =
      survey_options(invocation, environment, nodes_without(nodes, nodes_named_by(lost)));
  const std::string folder = claim_survey_folder(invocation, environment);
  hold_stop_signals();
  Survey survey = survey_nodes(nodes, [&](const NodeNames& rest) {
    if (!lost.empty()) return std::exchange(lost, {});
    set_try_aside(folder);
    print_message(text("presto: checking {}{}\n", counted(rest.size(), "node"),
                       rest == nodes ? "" : ", without " + host_range(nodes_without(nodes, rest))));
    return try_step(survey_step(chosen, folder, rest, environment), folder, Deadline(longest_survey_step));
  });

  const std::optional<StepRecord> step = workers_step_record({.folder = folder});
  const MeshRates rates = step ? read_mesh_rates(folder, *step) : MeshRates{};
  Findings of_survey = find_slow_fabric(rates);
  survey.findings += of_survey;
  add_to_step_file(folder, of_survey += as_left_out(survey.left_out));
  print_findings(survey.findings);
  print_output(invocation.has("json") ? survey_json(survey, rates, folder)
                                      : survey_table(survey, rates, folder));
  return names_where(survey, false).empty() ? exit_fine : exit_finding;
}

const CommandRegistration survey_registration({
    .name = "survey",
    .summary =
        "Check and measure every node and link of the job, past all faults. Exits 0 only if all are sound.",
    .request_options = all_request_options(),
    .arguments = {{"exclude", "LIST", "Leave these nodes out, such as gpu[17,203]."},
                  {"json", "", "Print JSON."}},
    .run = run_survey,
});

}  // namespace
}  // namespace presto
