#include "common/messaging/step_description.hpp"

namespace presto {
namespace {

// Visits the fields in the order in which they are packed, so that both directions have one list.
void visit_step(auto& step, auto&& visit) {
  visit(step.job_id, step.step_id, step.node, step.nodes, step.workers, step.memory_megabytes, step.node_name,
        step.slurm_version, step.core_list, step.container_image, step.host_root, step.host_mounts,
        step.probe_path, step.daemon_answer, step.worker_ids, step.plugin_arguments, step.options,
        step.submitted, step.findings, step.vsize_percent, step.has_task_prolog, step.command);
}

void visit_task(auto& task, auto&& visit) {
  auto& limits = task.limits;
  visit(task.process, task.command, task.environment, limits.bound_cpus, limits.allowed_cpus,
        limits.allowed_memory_nodes, limits.memory_limit_bytes, limits.gpu_files, limits.usable_gpu_files);
}

struct FieldWriter {
  Message fields;

  void add(std::int64_t number) { fields.push_back(std::to_string(number)); }
  void add(const std::string& bytes) { fields.push_back(bytes); }
  void add(const IdSet& ids) { fields.push_back(ids.str()); }
  void add(const Message& list) { fields.push_back(pack(list)); }
  void add(const Environment& variables) { fields.push_back(pack_environment(variables)); }
  void add(const Findings& findings) { fields.push_back(pack_findings(findings)); }
  void operator()(const auto&... values) { (add(values), ...); }
};

struct FieldReader {
  Message fields;
  std::size_t taken = 0;

  const std::string& next() { return fields.at(taken++); }
  void take(std::int64_t& number) { number = number_in(next()); }
  void take(std::string& bytes) { bytes = next(); }
  void take(IdSet& ids) { ids = ids_in(next()); }
  void take(Message& list) { list = unpack(next()); }
  void take(Environment& variables) { variables = unpack_environment(next()); }
  void take(Findings& findings) { findings = unpack_findings(next()); }
  void operator()(auto&... values) { (take(values), ...); }
};

}  // namespace

std::string pack_step(const StepDescription& step) {
  FieldWriter writer;
  visit_step(step, writer);
  return pack(writer.fields);
}

std::string pack_task(const TaskDescription& task) {
  FieldWriter writer;
  visit_task(task, writer);
  return pack(writer.fields);
}

StepDescription unpack_step(std::string_view bytes) {
  StepDescription step;
  visit_step(step, FieldReader{unpack(bytes)});
  return step;
}

TaskDescription unpack_task(std::string_view bytes) {
  TaskDescription task;
  visit_task(task, FieldReader{unpack(bytes)});
  return task;
}

}  // namespace presto
