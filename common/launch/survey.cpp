#include "common/launch/survey.hpp"

#include <map>
#include <utility>

namespace presto {
namespace {

// A slow node would set the pace of every query. One slow pair says too little of either end.
bool counts_against_nodes(const Finding& finding) {
  return finding.severity == Severity::error ||
         (finding.severity == Severity::warning && is_fault_of_machine(finding.code) &&
          !is_about_link(finding));
}

}  // namespace

Survey survey_nodes(const NodeNames& nodes, const std::function<Findings(const NodeNames&)>& launch) {
  Survey survey;
  Findings last;
  for (NodeNames rest = nodes;;) {
    last = launch(rest);
    const Findings errors = errors_of_some_nodes(last, rest);
    if (errors.empty()) break;
    rest = nodes_without(rest, nodes_named_by(errors));
    survey.left_out += errors;
    std::erase_if(last, [](const Finding& finding) { return finding.severity != Severity::error; });
    survey.findings += last;
  }
  survey.findings = merge_findings(survey.findings += last);

  std::map<std::string, std::size_t> places;
  for (const std::string& name : nodes) {
    places[name] = survey.nodes.size();
    survey.nodes.push_back({name, !has_error(last)});
  }
  for (Finding finding : survey.findings) {
    const bool counts = counts_against_nodes(finding);
    for (const std::string& name : std::exchange(finding.nodes, {})) {
      if (!places.contains(name) || finding.severity == Severity::note) continue;
      SurveyedNode& node = survey.nodes[places[name]];
      node.findings += finding;
      node.sound = node.sound && !counts;
    }
  }
  return survey;
}

}  // namespace presto
