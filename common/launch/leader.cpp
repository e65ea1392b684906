#include "common/launch/leader.hpp"

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/launch/decision.hpp"
#include "common/launch/node_attempt.hpp"
#include "common/launch/srun_link.hpp"
#include "common/proof/schedule.hpp"
#include "common/step/verdict.hpp"

namespace presto {
namespace {

using namespace std::chrono_literals;

// What a node puts into a round.
constexpr const char* addresses_topic = "addresses";
constexpr const char* readdress_topic = "could-readdress";
constexpr const char* report_topic = "report";
constexpr const char* contact_topic = "contact";
constexpr const char* result_topic = "result";

// Which rounds there are. The first node's choice holds for all.
constexpr const char* course_check = "check";
constexpr const char* course_prove = "prove";
constexpr const char* course_mesh = "mesh";

class Leader {
 public:
  Leader(const LaunchPlace& place, MessageLink& srun, TaskMail& mail, NodeServices& services)
      : place_(place),
        services_(services),
        tasks_(mail, place.slots),
        attempt_(place, tasks_, services),
        srun_(srun, place.request.timeout, [this] { tasks_.show_alive(); }) {
    const auto tell = [this](const std::string& preface, Findings findings) {
      tell_user(preface, std::move(findings));
    };
    if (place.node == 0) decision_.emplace(place.request, place.header, services, tell);
  }

  Outcome lead();

 private:
  Outcome agree_on_verdict();
  StepOrder::Kind try_to_launch(bool node_address);
  std::string own_course() const;
  std::optional<Round> check_nodes(bool node_address);
  std::vector<std::string> addresses_of_peers();
  ProofNode contact_of(int node);
  void prove(const Round& round);
  void check_tasks();
  StepOrder share_decision();
  void tell_user(const std::string& preface, Findings findings);
  void withdraw();
  Outcome give_up(const RelayLost& loss);
  std::chrono::milliseconds timeout() const { return place_.request.timeout; }

  const LaunchPlace& place_;
  NodeServices& services_;
  LocalTasks tasks_;
  NodeAttempt attempt_;
  SrunLink srun_;
  std::optional<Decision> decision_;
  bool is_mesh_ = false;
  int planned_rounds_left_ = 0;  // of the proof
};

// srun prints it, so that it gets out even if this node's slurmstepd hangs.
void Leader::tell_user(const std::string& preface, Findings findings) {
  const std::string lines = preface + render_findings(findings);
  if (place_.is_redirected) services_.tell_user(lines);
  std::erase_if(findings, [](const Finding& finding) { return finding.severity != Severity::error; });
  if (!lines.empty()) srun_.send({to_srun::tell, lines, render_findings(findings)});
}

std::string Leader::own_course() const {
  const Request& request = place_.request;
  if (place_.nodes == 1 && (place_.slots == 1 || request.fabric == Fabric::off)) return course_check;
  if (request.verify == Verify::mesh) return course_mesh;
  return request.verify.value_or(Verify::fabric) == Verify::fabric ? course_prove : course_check;
}

std::vector<std::string> Leader::addresses_of_peers() {
  Message of_nodes = srun_.get_all(addresses_topic);
  of_nodes.at(static_cast<std::size_t>(place_.node)).clear();
  std::vector<std::string> peers;
  for (const std::string& of_node : of_nodes)
    std::ranges::move(split(of_node, ' '), std::back_inserter(peers));
  return peers;
}

ProofNode Leader::contact_of(int node) {
  return node < 0 ? ProofNode{} : parse_json(srun_.get(contact_topic, node)).get<ProofNode>();
}

// Two rounds: the addresses, which cross while the checks run, and the reports. Gives the proof's first
// round.
std::optional<Round> Leader::check_nodes(bool node_address) {
  const std::string wished = own_course();
  attempt_.begin(node_address, wished != course_check);
  srun_.put(addresses_topic, join(distinct_addresses(attempt_.plan().slots), " "));
  if (decision_) srun_.put(word_topic, attempt_.has_fault() ? course_check : wished);
  const std::string chosen = srun_.end_round();

  is_mesh_ = chosen == course_mesh;
  const std::vector<Round> planned =
      chosen != course_check ? schedule(place_.nodes, is_mesh_) : std::vector<Round>{};
  planned_rounds_left_ = static_cast<int>(planned.size());
  std::optional<Round> first_round;
  if (!planned.empty()) first_round = planned.front();
  attempt_.follow_routes([this] { return addresses_of_peers(); });
  attempt_.finish(first_round);
  srun_.put(report_topic, encode_report(attempt_.report()));
  srun_.put(readdress_topic, attempt_.could_take_node_address() ? "yes" : "");
  if (first_round) srun_.put(contact_topic, dump_json(attempt_.contact()));
  srun_.end_round();
  if (decision_) {
    decision_->take_reports(srun_.get_all(report_topic), srun_.get_all(name_topic), first_round.has_value(),
                            std::ranges::count(srun_.get_all(readdress_topic), "yes") > 0);
    if (first_round) decision_->take_contacts(srun_.get_all(contact_topic));
  }
  return first_round;
}

void Leader::prove(const Round& round) {
  if (round.fresh_probes) {
    attempt_.listen_anew(round);
    srun_.put(contact_topic, dump_json(attempt_.contact()));
    srun_.end_round();
  }
  const ProofNode target = contact_of(round.target_of(place_.node, place_.nodes));
  const ProofNode source = contact_of(round.source_of(place_.node, place_.nodes));
  srun_.put(result_topic, dump_json(attempt_.try_legs(round, target, source)));
  srun_.end_round();
  --planned_rounds_left_;
  if (!is_mesh_) services_.dismiss_probes();  // any further round has fresh ones
  if (!decision_) return;
  decision_->take_results(round, srun_.get_all(result_topic));
  constexpr int bar = 20;
  const auto done = static_cast<int>(bar * decision_->share_of_mesh_done());
  if (done == 0) return;
  srun_.send(
      {to_srun::progress,
       done == bar ? "\r\033[K" : text("presto: measuring [{:#<{}}{:<{}}]\r", "", done, "", bar - done)});
}

// The last moment at which a task that has stopped can still keep all workers from starting. Only the first
// node can still put that into the verdict.
void Leader::check_tasks() {
  try {
    tasks_.expect_all_alive(timeout() / 2);
  } catch (const Refusal& refusal) {
    if (!decision_) throw;
    decision_->add(at_node({refusal.finding()}, place_.node_name).front());
  }
}

StepOrder Leader::share_decision() {
  if (planned_rounds_left_ <= 0 && !attempt_.has_fault()) check_tasks();
  if (decision_) {
    const StepOrder decided = decision_->decide();
    if (decided.kind == StepOrder::Kind::start)
      srun_.send({to_srun::start, pack_findings(decision_->findings())});
    if (decided.kind == StepOrder::Kind::refuse)
      srun_.send({to_srun::refuse, pack_findings(decision_->findings())});
    srun_.put(word_topic, encode_step_order(decided));
  }
  return decode_step_order(srun_.end_round());
}

StepOrder::Kind Leader::try_to_launch(bool node_address) {
  std::optional<Round> round = check_nodes(node_address);
  const Request& request = place_.request;
  const bool asks_for_wire =
      request.verify ? request.verify >= Verify::fabric : is_rdma(attempt_.plan().fabric);
  if (place_.nodes == 1 && asks_for_wire && !attempt_.has_fault())
    decision_->add(make_finding(Code::wire_untested, "the step has one node, so the wire was not tested"));
  for (;;) {
    if (round) prove(*round);
    const StepOrder decided = share_decision();
    if (decided.kind != StepOrder::Kind::prove) return decided.kind;
    round = decided.round;
  }
}

// The folders go first, since srun may exit as soon as the tasks have.
void Leader::withdraw() {
  const auto patience = std::min<std::chrono::milliseconds>(timeout() / 3, 1500ms);
  const bool is_tidy = services_.undo_set_up(Deadline(patience));
  tasks_.withdraw(patience);
  services_.end_probes();
  if (!is_tidy || tasks_.has_stuck_tasks()) srun_.send({to_srun::stuck});
}

Outcome Leader::agree_on_verdict() {
  StepOrder::Kind verdict = try_to_launch(false);
  if (verdict == StepOrder::Kind::pass_over_nvlink) {
    services_.pass_over_nvlink();
    verdict = try_to_launch(false);
  }
  if (verdict == StepOrder::Kind::take_node_addresses) verdict = try_to_launch(true);
  if (verdict == StepOrder::Kind::start) {
    services_.end_probes();
    tasks_.start(services_.release_workers(attempt_.plan()), timeout() / 2);
    return Outcome::start;
  }
  withdraw();
  srun_.end_round();  // so that srun kills no node that is still tidying up
  return decision_ ? Outcome::fail : Outcome::withdraw;
}

// A srun that was stopped reads what it is left when it wakes, and tells it once.
Outcome Leader::give_up(const RelayLost& loss) {
  const auto about_srun = [](std::string message) {
    return Findings{make_finding(Code::srun_silent, std::move(message),
                                 "It was stopped or killed, or its host is slow. Start the step again, or "
                                 "raise --presto-timeout.")};
  };
  if (loss.cause == RelayLost::Cause::silent) {
    srun_.send(
        {to_srun::fail, pack_findings(about_srun(text("srun did not pass on the nodes' messages within {} s",
                                                      place_.request.timeout.count())))});
  }
  const bool is_gone = loss.cause == RelayLost::Cause::gone;
  if (is_gone && decision_)
    services_.tell_user(render_findings(about_srun("srun has ended before the verdict")));
  withdraw();
  return is_gone ? Outcome::fail : Outcome::withdraw;
}

Outcome Leader::lead() {
  try {
    return agree_on_verdict();
  } catch (const RelayLost& loss) {
    return give_up(loss);
  } catch (...) {
    srun_.send({to_srun::fail, pack_findings(at_node({finding_of_current_exception()}, place_.node_name))});
    withdraw();
    return Outcome::withdraw;
  }
}

}  // namespace

Outcome lead_node(const LaunchPlace& place, MessageLink& srun, TaskMail& mail, NodeServices& services) {
  return Leader(place, srun, mail, services).lead();
}

}  // namespace presto
