#include "helperd/slots/survey/node_rates.hpp"

#include <algorithm>
#include <fstream>
#include <vector>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/proof/proof_file.hpp"

namespace presto {
namespace {

std::optional<double> middle_rate(std::vector<double> rates) {
  if (rates.empty()) return std::nullopt;
  std::ranges::nth_element(rates, rates.begin() + std::ssize(rates) / 2);
  return rates[rates.size() / 2];
}

}  // namespace

// Each entry of the file has a line, and a large mesh has too many to hold at once.
MeshRates read_mesh_rates(const std::string& folder, const StepRecord& step) {
  std::map<std::string, std::vector<double>> sent;
  std::map<std::string, std::vector<double>> received;
  std::map<std::string, std::map<std::string, double>> port_rates;
  std::ifstream file(text("{}/{}", folder, proof_file_name));
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(R"({"from":)") && !line.starts_with(R"({"node":)")) continue;
    const Json entry = parse_json(std::string_view(line).substr(0, line.rfind('}') + 1));
    if (entry.contains("rail")) {
      port_rates[entry.at("node")][entry.at("rail")] = entry.value("rate_gbps", 0.0);
    } else if (entry.at("gbps").is_number() && entry.at("from").at("node") != entry.at("to").at("node")) {
      sent[entry["from"]["node"]].push_back(entry["gbps"]);
      received[entry["to"]["node"]].push_back(entry["gbps"]);
    }
  }
  std::map<std::string, std::vector<double>> of_slots;
  for (const Worker& worker : step.workers) {
    double sum = 0;
    for (const std::string& rail : worker.slot.rails) sum += port_rates[worker.node][rail];
    if (sum > 0) of_slots[worker.node].push_back(sum);
  }
  MeshRates rates;
  std::vector<double> lower;
  for (const NodeFacts& node : step.nodes) {
    const NodeRates own{middle_rate(sent[node.name]), middle_rate(received[node.name]),
                        middle_rate(of_slots[node.name])};
    rates.nodes[node.name] = own;
    if (const auto rate = own.lower()) lower.push_back(*rate);
  }
  rates.usual = middle_rate(lower);
  return rates;
}

Findings find_slow_fabric(const MeshRates& rates) {
  std::vector<double> shares;
  for (const auto& [name, node] : rates.nodes) {
    if (const auto rate = node.lower(); rate && node.of_ports) shares.push_back(*rate / *node.of_ports);
  }
  const double usual_share = middle_rate(shares).value_or(1);
  if (usual_share >= 0.5) return {};
  return {make_finding(
      Code::fabric_slow, text("the usual node carries {:.0f}% of its ports' rate", 100 * usual_share),
      "Look for what all nodes share: oversubscribed switches, PCIe ACS or the IOMMU, a small MTU, "
      "or other jobs' traffic.")};
}

}  // namespace presto
