#include "common/messaging/node_blame.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "common/base/format.hpp"
#include "common/base/host_range.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding_table.hpp"

namespace presto {

bool is_fault_of_request(Code code) {
  using enum Code;
  if (code == of_later_release || code == template_unreadable) return false;
  constexpr std::array others{run_folder_in_use, slot_memory_small, srun_unreachable,
                              srun_silent,       ucx_cards_differ,  gate_unreachable};
  const FindingRow& row = row_of(code);
  return row.section == row_of(option_invalid).section || row.name.starts_with("template-") ||
         row.name.starts_with("coordinator-") || std::ranges::count(others, code) > 0;
}

bool is_fault_of_machine(Code code) {
  using enum Code;
  constexpr std::array codes{rails_missing,
                             rail_down,
                             rail_slow,
                             rail_silent,
                             rail_lost,
                             fabric_ports_down,
                             port_slow,
                             port_unstable,
                             pcie_link_degraded,
                             link_slow,
                             verbs_port_down,
                             verbs_open_failed,
                             verbs_device_absent,
                             verbs_node_unusable,
                             efa_security_group,
                             fabric_transfer_stalled,
                             fabric_payload_corrupt,
                             daemon_hung,
                             probe_hung,
                             gpu_lost,
                             gpu_memory_errors,
                             gpu_fabric_manager_down,
                             gpus_without_driver,
                             gpu_unusable,
                             gpu_payload_stalled,
                             gpu_payload_corrupt,
                             nvlink_down};
  return std::ranges::count(codes, code) > 0;
}

bool is_about_link(const Finding& finding) {
  const std::vector<std::string> words = split(finding.message, ' ');
  return finding.nodes.size() == 2 && std::ranges::all_of(finding.nodes, [&](const std::string& node) {
           return std::ranges::any_of(words, [&](const std::string& word) {
             return word.substr(0, word.find_first_of(",:")) == node;
           });
         });
}

Findings findings_in_lines(const std::string& lines,
                           const std::function<NodeNames(const std::string&)>& names_in_list) {
  constexpr std::string_view fix_start = "presto:   fix: ";
  Findings findings;
  bool follows_finding = false;
  for (const std::string& line : split(lines, '\n')) {
    if (std::exchange(follows_finding, false) && line.starts_with(fix_start))
      findings.back().fix = line.substr(fix_start.size());
    const Severity severity = line.starts_with("presto: error: ") ? Severity::error : Severity::warning;
    const std::string start = text("presto: {}: ", name_of(severity));
    const std::size_t bracket = line.rfind(" [");
    if (!line.starts_with(start) || !line.ends_with(']') || bracket == std::string::npos ||
        bracket < start.size())
      continue;
    const std::optional<Code> code = parse_code(line.substr(bracket + 2, line.size() - bracket - 3));
    const std::string words = line.substr(start.size(), bracket - start.size());
    const std::size_t colon = words.find(": ");
    const bool has_nodes = colon < words.find(' ');
    findings += make_finding(code.value_or(Code::internal_error), severity,
                             has_nodes ? words.substr(colon + 2) : words, "");
    if (has_nodes) findings.back().nodes = names_in_list(words.substr(0, colon));
    follows_finding = true;
  }
  return findings;
}

NodeNames nodes_named_by(const Findings& findings) {
  NodeNames names;
  for (const Finding& finding : findings)
    names.insert(names.end(), finding.nodes.begin(), finding.nodes.end());
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

NodeNames nodes_without(NodeNames nodes, NodeNames others) {
  std::ranges::sort(others);
  std::erase_if(nodes, [&](const std::string& node) { return std::ranges::binary_search(others, node); });
  return nodes;
}

Findings errors_of_some_nodes(const Findings& findings, const NodeNames& nodes) {
  Findings errors;
  for (const Finding& finding : findings) {
    if (finding.severity != Severity::error) continue;
    if (finding.nodes.empty() || is_fault_of_request(finding.code)) return {};
    errors += finding;
  }
  const NodeNames named = nodes_named_by(errors);
  if (nodes_without(nodes, named).empty() || !nodes_without(named, nodes).empty()) return {};
  for (Finding& error : errors) {
    if (is_about_link(error)) error.nodes.erase(error.nodes.begin());
  }
  return errors;
}

bool is_evidence_against_nodes(const Finding& finding, std::size_t nodes_of_step) {
  return finding.severity != Severity::note && !is_fault_of_request(finding.code) &&
         (finding.nodes.size() < nodes_of_step || is_fault_of_machine(finding.code));
}

Finding way_past_nodes(const NodeNames& blamed, std::size_t others, const std::string& command,
                       const std::string& options) {
  return make_finding(
      Code::sound_nodes_remain,
      text("the refusal is for {}, and leaves {}", counted(blamed.size(), "node"), counted(others, "other")),
      text("To go on without {}, give {} {}", host_range(blamed), command, options));
}

}  // namespace presto
