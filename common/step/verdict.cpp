#include "common/step/verdict.hpp"

#include <set>
#include <unordered_map>

#include "common/base/format.hpp"
#include "common/base/ip_address.hpp"
#include "common/base/strings.hpp"
#include "common/step/node_groups.hpp"
#include "common/step/partitions.hpp"
#include "common/step/shape_comparison.hpp"

namespace presto {
namespace {

using Reports = std::vector<const NodeReport*>;

// For each group of nodes whose value is not the most common one, the finding that `describe` makes of the
// words "ODD, where the other nodes have USUAL".
template <typename ValueOf, typename Describe>
Findings find_odd_nodes(const Reports& reports, ValueOf value_of_node, Describe describe) {
  auto groups = group_nodes(reports, value_of_node);
  // In a tie it is the nodes on TCP that lack something.
  if (groups.size() > 1 && groups[0].key == title_of(Fabric::tcp) &&
      groups[0].nodes.size() == groups[1].nodes.size())
    std::swap(groups[0], groups[1]);
  Findings findings;
  for (std::size_t i = 1; i < groups.size(); ++i) {
    findings += describe(text("{}, where {} {}", groups[i].key,
                              others_have(groups[0].nodes, groups.size() == 2), groups[0].key));
    findings.back().nodes = groups[i].nodes;
  }
  return findings;
}

Findings compare_fabrics(const Reports& reports) {
  return find_odd_nodes(
      reports, [](const NodeReport& report) { return title_of(report.fabric); },
      [](const std::string& difference) {
        return make_finding(Code::fabrics_differ, "the best fabric here is " + difference,
                            "Name the fabric with --presto-ucx, to learn what these nodes lack or to use "
                            "tcp on all.");
      });
}

Findings compare_ucx_versions(Reports reports) {
  std::erase_if(reports, [](const NodeReport* report) { return report->node.ucx_version.empty(); });
  return find_odd_nodes(
      reports, [](const NodeReport& report) { return report.node.ucx_version; },
      [](const std::string& difference) {
        return make_finding(Code::ucx_versions_differ, "UCX " + difference,
                            "Give all workers one UCX installation or image.");
      });
}

std::string subnet_of(const Slot& slot) {
  const std::optional<IpAddress> address = parse_ip_address(slot.address);
  return address ? Subnet{*address, slot.prefix_length}.str() : slot.address;
}

Findings compare_efa_subnets(Reports reports) {
  std::erase_if(reports, [](const NodeReport* report) { return report->fabric != Fabric::efa; });
  return find_odd_nodes(
      reports, [](const NodeReport& report) { return subnet_of(report.workers[0].slot); },
      [](const std::string& difference) {
        return make_finding(Code::efa_subnets_differ, "subnet " + difference,
                            "EFA does not cross availability zones, and without the fabric proof nothing "
                            "shows that these subnets are in "
                            "one. Use --presto-verify=fabric, leave these nodes out with --exclude, or "
                            "accept them with --presto-allow-mixed.");
      });
}

// The checks tell of a node that is in none.
Findings compare_nvlink_domains(const Reports& reports) {
  std::map<std::string, std::vector<std::string>> nodes_in;
  for (const NodeReport* report : reports) {
    const std::optional<SlotGpu>& gpu = report->workers.front().slot.gpu;
    if (gpu && !gpu->nvlink_domain.empty()) nodes_in[gpu->nvlink_domain].push_back(report->node.name);
  }
  if (nodes_in.size() < 2) return {};
  Finding finding = make_finding(
      Code::nvlink_domains_differ, "the GPUs here are in another NVLink domain than the other nodes'",
      "Keep the job within one rack, as Slurm's topology/block does with --segment, or name "
      "another fabric in --presto-ucx.");
  nodes_in.erase(
      std::ranges::max_element(nodes_in, {}, [](const auto& domain) { return domain.second.size(); }));
  for (const auto& [domain, nodes] : nodes_in)
    finding.nodes.insert(finding.nodes.end(), nodes.begin(), nodes.end());
  return {finding};
}

Findings find_duplicate_addresses(const Reports& reports) {
  std::unordered_map<std::string_view, const NodeReport*> first_owner;
  std::map<std::string_view, std::set<std::string>> shared;
  for (const NodeReport* report : reports) {
    for (const Worker& worker : report->workers) {
      const NodeReport* owner = first_owner.try_emplace(worker.slot.address, report).first->second;
      if (owner != report) shared[worker.slot.address].insert({owner->node.name, report->node.name});
    }
  }
  Findings findings;
  for (const auto& [address, nodes] : shared) {
    findings += make_finding(Code::address_duplicate,
                             text("workers on several nodes would advertise the same address, {}", address),
                             "Choose an interface that reaches the other nodes with --presto-address, or "
                             "have the address mended.");
    findings.back().nodes.assign(nodes.begin(), nodes.end());
  }
  return findings;
}

}  // namespace

Findings judge_step(const Request& request, const std::vector<NodeReport>& reports, bool is_proven) {
  Findings findings;
  Reports planned;
  for (const NodeReport& report : reports) {
    findings += at_node(report.findings, report.node.name);
    if (!report.workers.empty()) planned.push_back(&report);
  }
  std::size_t workers = 0;
  for (const NodeReport* report : planned) workers += report->workers.size();
  if (workers > 1) refuse_unreachable_addresses(findings, planned[0]->fabric, reports.size() > 1, is_proven);
  const Findings fabrics = compare_fabrics(planned);
  findings += fabrics;
  // Rails of different fabrics are not alike, so their numbers tell nothing.
  if (fabrics.empty() && !request.allow_mixed) findings += compare_shapes(planned);
  findings += compare_nvlink_domains(planned);
  findings += find_duplicate_addresses(planned);
  if (!is_proven && !request.allow_mixed) findings += compare_efa_subnets(planned);
  findings += compare_ucx_versions(planned);
  findings += compare_partitions(planned);
  return merge_findings(std::move(findings));
}

void refuse_unreachable_addresses(Findings& findings, Fabric fabric, bool has_other_nodes, bool is_proven) {
  // The proof tries a later address for real, and can go on with the node's own. Within a node, RDMA may do
  // without it.
  const bool needs_first = has_other_nodes ? !is_proven : fabric == Fabric::tcp;
  for (Finding& finding : findings) {
    if ((finding.code == Code::address_loopback && has_other_nodes) ||
        (finding.code == Code::address_not_first && needs_first))
      finding.severity = Severity::error;
  }
}

Findings compare_route_keeping(const std::vector<NodeReport>& reports) {
  Finding finding = make_finding(Code::ucx_cards_differ,
                                 "the cards or routes here call for UCX_CM_USE_ALL_DEVICES=n and the other "
                                 "nodes' do not, and UCX before "
                                 "1.14 crashes unless both ends have it",
                                 "Export UCX_CM_USE_ALL_DEVICES=n, or use a newer UCX.");
  for (const NodeReport& report : reports) {
    if (report.workers.at(0).slot.keeps_to_route) finding.nodes.push_back(report.node.name);
  }
  return finding.nodes.empty() || finding.nodes.size() == reports.size() ? Findings{} : Findings{finding};
}

Findings at_node(Findings findings, const std::string& node) {
  for (Finding& finding : findings) finding.nodes = {node};
  return findings;
}

Findings abridge_findings(Findings merged) {
  if (merged.size() <= max_findings_shown) return merged;
  const std::size_t left_out = merged.size() - (max_findings_shown - 1);
  merged.resize(max_findings_shown - 1);
  merged += make_finding(Code::findings_abridged, text("and {} more findings", left_out),
                         "With --presto-dir, all of them are in the run folder.");
  return merged;
}

}  // namespace presto
