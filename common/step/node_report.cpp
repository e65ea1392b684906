#include "common/step/node_report.hpp"

#include <set>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/worker/worker_environment.hpp"

namespace presto {
namespace {

constexpr int record_version = 1;
constexpr std::size_t max_record_words_bytes = 2000;
constexpr unsigned megabyte_bits = 20;

// A semicolon can only stand inside a JSON string, where its escape means the same.
std::string dump_record(const Json& record) {
  return join(split(dump_json(record), ';'), "\\u003b");
}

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

Json worker_row(const Worker& worker) {
  const Slot& slot = worker.slot;
  return Json::array({worker.id, slot.cpus, slot.numa_nodes, slot.memory_bytes >> megabyte_bits,
                      slot.gpu ? slot.gpu->pci : "", join(slot.rails, ","), slot.address, slot.prefix_length,
                      slot.http_port, slot.why});
}

Worker worker_of_row(const Json& row, const NodeReport& report) {
  Worker worker{.id = row.at(0).get<int>(), .node = report.node.name, .fabric = report.fabric};
  Slot& slot = worker.slot;
  slot.index = static_cast<int>(report.workers.size());
  row.at(1).get_to(slot.cpus);
  row.at(2).get_to(slot.numa_nodes);
  slot.memory_bytes = row.at(3).get<std::uint64_t>() << megabyte_bits;
  if (const auto& pci = row.at(4).get_ref<const std::string&>(); !pci.empty()) slot.gpu = SlotGpu{.pci = pci};
  slot.rails = split(row.at(5).get_ref<const std::string&>(), ',');
  row.at(6).get_to(slot.address);
  row.at(7).get_to(slot.prefix_length);
  row.at(8).get_to(slot.http_port);
  row.at(9).get_to(slot.why);
  worker.node_id = presto_node_id(worker.node, slot.http_port);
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
  for (const Worker& worker : report.workers) workers.push_back(worker_row(worker));
  return dump_record(Json::array(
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
  return dump_record(Json::array({record_version, finding_rows(findings)}));
}

Findings decode_findings(std::string_view record) {
  return parse_record(record).at(1).get<Findings>();
}

}  // namespace presto
