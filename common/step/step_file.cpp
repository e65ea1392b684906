#include "common/step/step_file.hpp"

#include <chrono>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/product.hpp"
#include "common/base/strings.hpp"
#include "common/model/http_uri.hpp"
#include "common/model/ports.hpp"
#include "common/worker/worker_environment.hpp"

namespace presto {

PRESTO_JSON_FIELDS(NodeFacts, name, ucx_version, ucx_library, instance_type)

namespace {

constexpr int step_file_version = 1;

// gmtime_r may take a lock that another thread of slurmstepd held when this process was forked.
std::string utc_now() {
  using namespace std::chrono;
  const auto now = floor<seconds>(system_clock::now());
  const year_month_day date(floor<days>(now));
  const hh_mm_ss time(now - floor<days>(now));
  return text("{}-{:02}-{:02}T{:02}:{:02}:{:02}Z", int(date.year()), unsigned(date.month()),
              unsigned(date.day()), time.hours().count(), time.minutes().count(), time.seconds().count());
}

Json step_file_entry(const Worker& worker) {
  const Slot& slot = worker.slot;
  return {{"worker", worker.id},
          {"node", worker.node},
          {"slot", slot.index},
          {"node_id", worker.node_id},
          {"cpus", slot.cpus},
          {"numa_nodes", slot.numa_nodes.ids()},
          {"memory_gb", whole_gigabytes(slot.memory_bytes)},
          {"memory_bytes", slot.memory_bytes},
          {"gpu", slot.gpu ? Json{{"pci", slot.gpu->pci}} : Json()},
          {"rails", slot.rails},
          {"address", slot.address},
          {"http_port", slot.http_port},
          {"ucx_port", slot.http_port + ucx_port_offset}};
}

Worker worker_of_entry(const Json& entry) {
  Worker worker{.id = entry.at("worker"), .node = entry.at("node"), .node_id = entry.value("node_id", "")};
  Slot& slot = worker.slot;
  slot.index = entry.value("slot", 0);
  slot.cpus = entry.value("cpus", IdSet{});
  for (const int node : entry.value("numa_nodes", std::vector<int>{})) slot.numa_nodes.insert(node);
  slot.memory_bytes = entry.value("memory_bytes", std::uint64_t{0});
  if (const Json gpu = entry.value("gpu", Json()); !gpu.is_null()) slot.gpu = SlotGpu{.pci = gpu.at("pci")};
  slot.rails = entry.value("rails", std::vector<std::string>{});
  entry.at("address").get_to(slot.address);
  entry.at("http_port").get_to(slot.http_port);
  return worker;
}

StepRecord record_of_file(const Json& file) {
  if (file.at("version") != step_file_version) {
    throw std::invalid_argument(text("it has version {}, and this release reads version {}",
                                     dump_json(file.at("version")), step_file_version));
  }
  const Json versions = file.value("versions", Json::object());
  StepRecord record{.job_id = file.value("job_id", 0U),
                    .step_id = file.value("step_id", 0U),
                    .started = file.value("started", ""),
                    .fabric = file.at("fabric").get<Fabric>(),
                    .engine = file.value("engine", "") == "java" ? Engine::java : Engine::native,
                    .coordinator = file.value("coordinator", Json()).is_null() ? "" : file.at("coordinator"),
                    .product_version = versions.value("spank_presto", ""),
                    .slurm_version = versions.value("slurm", ""),
                    .nodes = file.value("nodes", std::vector<NodeFacts>{}),
                    .findings = file.value("findings", Findings{})};
  for (const Json& entry : file.at("slots")) {
    Worker& worker = record.workers.emplace_back(worker_of_entry(entry));
    worker.count = static_cast<int>(file.at("slots").size());
    worker.fabric = record.fabric;
  }
  return record;
}

}  // namespace

StepRecord record_step(StepRecord record, const Request& request, const std::vector<NodeReport>& reports) {
  record.started = utc_now();
  record.fabric = request.fabric;
  record.engine = request.engine;
  record.coordinator = request.coordinator;
  record.product_version = product_version();
  for (const NodeReport& report : reports) {
    record.nodes.push_back(report.node);
    record.workers.insert(record.workers.end(), report.workers.begin(), report.workers.end());
    if (!report.workers.empty()) record.fabric = report.fabric;
  }
  std::sort(record.workers.begin(), record.workers.end(),
            [](const Worker& left, const Worker& right) { return left.id < right.id; });
  return record;
}

std::string render_step_file(const StepRecord& record) {
  Json slots = Json::array();
  for (const Worker& worker : record.workers) slots.push_back(step_file_entry(worker));
  const Json file{
      {"version", step_file_version},
      {"job_id", record.job_id},
      {"step_id", record.step_id},
      {"started", record.started},
      {"fabric", record.fabric},
      {"engine", record.engine == Engine::java ? "java" : "native"},
      {"coordinator", record.coordinator.empty() ? Json() : Json(without_login(record.coordinator))},
      {"versions", {{"spank_presto", record.product_version}, {"slurm", record.slurm_version}}},
      {"nodes", record.nodes},
      {"slots", std::move(slots)},
      {"findings", record.findings}};
  return dump_json(file, 2) + '\n';
}

StepRecord parse_step_file(std::string_view bytes) {
  return record_of_file(parse_json(bytes));
}

}  // namespace presto
