#include "common/step/node_report.hpp"

#include <set>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/worker/worker_environment.hpp"

namespace presto {
namespace {

constexpr int record_version = 2;
constexpr std::size_t max_record_words_bytes = 2000;

Json parse_record(std::string_view bytes) {
  Json record = parse_json(bytes);
  if (record.at(0) == record_version) return record;
  throw Refusal(make_finding(Code::plugin_versions_differ,
                             "the plugin here is of a release that cannot talk to the first node's",
                             "Ask the admin to install one release of spank-presto on all nodes."));
}

Json finding_rows(const Findings& findings) {
  Findings kept = merge_findings(findings);
  if (kept.size() > max_findings_per_record) kept.resize(max_findings_per_record);
  for (Finding& finding : kept) {
    finding.message = finding.message.substr(0, max_record_words_bytes);
    finding.fix = finding.fix.substr(0, max_record_words_bytes);
  }
  return kept;
}

Worker worker_of_row(const Json& row, const NodeReport& report) {
  Worker worker{.id = row.at(0).get<int>(),
                .node = report.node.name,
                .fabric = report.fabric,
                .slot = row.at(1).get<Slot>()};
  worker.node_id = presto_node_id(worker.node, worker.slot.http_port);
  return worker;
}

}  // namespace

NodeShape shape_of(const std::vector<Slot>& slots, const Inventory& inventory) {
  NodeShape shape{.workers = static_cast<int>(slots.size())};
  IdSet cpus;
  IdSet numa_nodes;
  std::set<std::string> rails;
  for (const Slot& slot : slots) {
    cpus |= slot.cpus;
    numa_nodes |= slot.numa_nodes;
    rails.insert(slot.rails.begin(), slot.rails.end());
    shape.gpus += slot.gpu ? 1 : 0;
    shape.memory_bytes += slot.memory_bytes;
  }
  for (const Core& core : inventory.cores) shape.cores += core.cpus.intersects(cpus) ? 1 : 0;
  shape.numa_nodes = static_cast<int>(numa_nodes.size());
  shape.rails = static_cast<int>(rails.size());
  return shape;
}

std::string encode_report(const NodeReport& report) {
  const NodeFacts& node = report.node;
  const NodeShape& shape = report.shape;
  Json workers = Json::array();
  for (const Worker& worker : report.workers) workers.push_back(Json::array({worker.id, worker.slot}));
  return dump_json(Json::array(
      {record_version, Json::array({node.name, node.ucx_version, node.ucx_library, node.instance_type}),
       report.fabric,
       Json::array(
           {shape.workers, shape.numa_nodes, shape.cores, shape.gpus, shape.rails, shape.memory_bytes}),
       workers, finding_rows(report.findings)}));
}

NodeReport decode_report(std::string_view record) {
  const Json fields = parse_record(record);
  const Json& node = fields.at(1);
  const Json& shape = fields.at(3);
  NodeReport report{.node = {node.at(0), node.at(1), node.at(2), node.at(3)},
                    .fabric = fields.at(2).get<Fabric>(),
                    .shape = {shape.at(0), shape.at(1), shape.at(2), shape.at(3), shape.at(4), shape.at(5)},
                    .findings = fields.at(5).get<Findings>()};
  report.workers.reserve(fields.at(4).size());
  for (const Json& row : fields.at(4)) report.workers.push_back(worker_of_row(row, report));
  return report;
}

std::string encode_findings(const Findings& findings) {
  return dump_json(Json::array({record_version, finding_rows(findings)}));
}

Findings decode_findings(std::string_view record) {
  return parse_record(record).at(1).get<Findings>();
}

}  // namespace presto
