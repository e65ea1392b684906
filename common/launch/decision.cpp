#include "common/launch/decision.hpp"

#include "common/base/format.hpp"
#include "common/base/host_range.hpp"
#include "common/base/json.hpp"
#include "common/placement/peer_routes.hpp"
#include "common/placement/plan_table.hpp"
#include "common/proof/judge.hpp"
#include "common/proof/schedule.hpp"
#include "common/step/verdict.hpp"

namespace presto {

Finding hung_file_system(const Request& request, double seconds) {
  return make_finding(Code::file_system_hung,
                      text("the file system of {}{} did not answer within {:.3g} s", request.run_folder,
                           request.etc_template.empty() ? "" : " or of " + request.etc_template, seconds),
                      "Ask the admin whether its server is up, or use a folder elsewhere. If it is only "
                      "slow, raise --presto-timeout.");
}

PRESTO_JSON_ROW(StepOrder, kind, round)

std::string encode_step_order(const StepOrder& order) {
  return dump_json(order);
}

StepOrder decode_step_order(const std::string& order) {
  return parse_json(order).get<StepOrder>();
}

void Decision::take_reports(const Records& records, const std::vector<std::string>& names, bool is_proven,
                            bool could_take_node_addresses) {
  reports_.clear();
  for (const std::string& record : records) {
    try {
      reports_.push_back(decode_report(record));
    } catch (...) {
      reports_.push_back(
          {.node = {.name = names.at(reports_.size())}, .findings = {finding_of_current_exception()}});
    }
  }
  findings_ = judge_step(request_, reports_, is_proven);
  could_take_node_addresses_ = could_take_node_addresses;
  proof_ = {.is_mesh = request_.verify == Verify::mesh};
  schedule_ = is_proven ? schedule(static_cast<int>(records.size()), proof_.is_mesh) : std::vector<Round>{};
  if (is_proven && proof_.is_mesh && records.size() > 1 && !has_error(findings_))
    tell_user_("", {announce_mesh(static_cast<int>(records.size()))});
}

void Decision::take_contacts(const Records& records) {
  if (has_error(findings_)) return;
  for (const std::string& record : records) proof_.nodes.push_back(parse_json(record).get<ProofNode>());
}

void Decision::take_results(const Round& round, const Records& records) {
  if (has_error(findings_)) return;
  RoundResult& results = proof_.rounds.emplace_back(RoundResult{round});
  for (const std::string& record : records) results.nodes.push_back(parse_json(record).get<NodeResult>());
}

std::optional<StepOrder> Decision::order_node_addresses(const Findings& causes) {
  if (!could_take_node_addresses_) return std::nullopt;
  const Finding& cause = *std::ranges::find(causes, Severity::error, &Finding::severity);
  from_first_attempt_ = {node_address_taken(
      cause.nodes.empty() ? cause.message : host_range(cause.nodes) + ": " + cause.message)};
  return StepOrder{StepOrder::Kind::take_node_addresses};
}

// Each node has only its own IMEX channel to go by, so `auto` may have tried NVLink in vain.
bool Decision::passes_over_nvlink(const Findings& causes) {
  const auto cause = std::ranges::find_if(causes, [](const Finding& finding) {
    return finding.code == Code::nvlink_unavailable || finding.code == Code::nvlink_domains_differ ||
           finding.code == Code::fabrics_differ || finding.code == Code::fabric_wrong_transport;
  });
  if (request_.fabric != Fabric::automatic || cause == causes.end() ||
      std::ranges::count(reports_, Fabric::nvlink, &NodeReport::fabric) == 0)
    return false;
  // A machine that is in no domain may have a channel all the same, and is sound.
  const bool has_domain = std::ranges::any_of(reports_, [](const NodeReport& report) {
    return report.fabric == Fabric::nvlink && !report.workers.empty() &&
           !report.workers[0].slot.gpu->nvlink_domain.empty();
  });
  about_nvlink_ = {make_finding(has_domain ? Code::nvlink_passed_over : Code::fabric_chosen,
                                "auto passes over NVLink: " + cause->message, has_domain ? cause->fix : "")};
  about_nvlink_[0].nodes = cause->nodes;
  return true;
}

StepOrder Decision::decide() {
  if (passes_over_nvlink(findings_)) return {StepOrder::Kind::pass_over_nvlink};
  const auto has_other_cause = [](const Finding& finding) {
    return finding.severity == Severity::error && finding.code != Code::address_unreachable &&
           finding.code != Code::address_duplicate && finding.code != Code::ucx_address_unusable;
  };
  if (has_error(findings_)) {
    const auto again =
        std::ranges::any_of(findings_, has_other_cause) ? std::nullopt : order_node_addresses(findings_);
    return again ? *again : conclude();
  }
  if (proof_.rounds.empty()) return conclude();
  ProofJudgement judgement = judge(proof_, schedule_);
  if (judgement.next) return {StepOrder::Kind::prove, *judgement.next};
  if (passes_over_nvlink(judgement.findings)) return {StepOrder::Kind::pass_over_nvlink};
  const bool has_crash = std::ranges::count(judgement.findings, Code::probe_crashed, &Finding::code) > 0;
  if (Findings unlike = has_crash ? compare_route_keeping(reports_) : Findings{}; !unlike.empty()) {
    judgement.findings = unlike += judgement.findings;
    judgement.blames_addresses = true;
  }
  if (const auto again = judgement.blames_addresses ? order_node_addresses(judgement.findings) : std::nullopt)
    return *again;
  findings_ += std::move(judgement.findings);
  return conclude();
}

StepOrder Decision::conclude() {
  // Where the node's own address fails too, the rails' addresses were not the cause.
  if (!has_error(findings_)) findings_ += from_first_attempt_;
  findings_ = merge_findings(findings_ += about_nvlink_);
  if (!request_.run_folder.empty() || request_.verbose)
    record_ = record_step(std::move(record_), request_, reports_);
  const bool is_hung = std::ranges::count(findings_, Code::file_system_hung, &Finding::code) > 0;
  if (!request_.run_folder.empty() && !is_hung) {
    record_.findings = findings_;
    const Deadline deadline(std::chrono::milliseconds(request_.timeout) / 2);
    const Findings faults = services_.write_run_folder(record_, proof_, deadline)
                                .value_or(Findings{hung_file_system(request_, deadline.allowed_seconds())});
    if (!has_error(findings_)) findings_ = merge_findings(findings_ += faults);
  }
  const bool shows_placement = request_.verbose && !record_.workers.empty();
  tell_user_(shows_placement ? render_placement(record_.workers) : "", abridge_findings(findings_));
  return {has_error(findings_) ? StepOrder::Kind::refuse : StepOrder::Kind::start};
}

double Decision::share_of_mesh_done() const {
  if (!proof_.is_mesh || schedule_.empty()) return 0;
  return std::min(1.0, static_cast<double>(proof_.rounds.size()) / static_cast<double>(schedule_.size()));
}

}  // namespace presto
