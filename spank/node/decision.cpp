#include "spank/node/decision.hpp"

#include "common/judgement/judgement.hpp"
#include "common/placement/plan_table.hpp"
#include "common/run_folder/run_folder.hpp"
#include "common/step/verdict.hpp"
#include "common/system/messages_to_user.hpp"

namespace presto {

Decision::Decision(const Step& step, const std::vector<std::string>& records, std::vector<std::string> nodes)
    : step_(step), nodes_(std::move(nodes)) {
  for (std::size_t i = 0; i < records.size(); ++i) {
    try {
      reports_.push_back(decode_report(records[i]));
    } catch (...) {
      reports_.push_back({.node = {.name = nodes_.at(i)}, .findings = {finding_of_current_exception()}});
    }
  }
  findings_ = judge_step(step.request, reports_);
}

void Decision::add(Findings findings) {
  findings_ += std::move(findings);
}

void Decision::add_proofs(const std::vector<std::string>& records) {
  Findings ring;
  for (std::size_t i = 0; i < records.size(); ++i) ring += at_node(decode_findings(records[i]), nodes_.at(i));
  add(without_echoes(ring));
}

void Decision::publish() {
  const Request& request = step_.request;
  findings_ = merge_findings(std::move(findings_));
  if (request.run_folder.empty() && !request.verbose) return print_findings(abridge_findings(findings_));

  StepRecord record = record_step(request, reports_);
  record.job_id = step_.job_id;
  record.step_id = step_.step_id;
  record.slurm_version = step_.slurm_version;
  record.findings = findings_;
  try {
    if (!request.run_folder.empty()) publish_step(make_run_folder(request.run_folder), record);
  } catch (const Refusal& refusal) {
    if (!refuses()) findings_.insert(findings_.begin(), refusal.finding());
  }
  if (request.verbose && !record.workers.empty()) print_message(render_placement(record.workers));
  print_findings(abridge_findings(findings_));
}

}  // namespace presto
