#include "common/launch/leader.hpp"

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/launch/decision.hpp"
#include "common/launch/lost_nodes.hpp"
#include "common/launch/node_attempt.hpp"
#include "common/launch/signs.hpp"
#include "common/proof/schedule.hpp"
#include "common/step/verdict.hpp"

namespace presto {
namespace {

using namespace std::chrono_literals;

// What a node puts into the exchange.
enum Topic : char {
  addresses = 'a',
  course = 'w',
  could_readdress = 'f',
  report = 'r',
  contact = 'c',
  result = 'l',
  order = 'o'
};

// Which rounds there are. The first node's choice holds for all.
constexpr const char* course_report_at_once = "short";
constexpr const char* course_check = "check";
constexpr const char* course_prove = "prove";
constexpr const char* course_mesh = "mesh";

// Up to here the reports fit into the first round: see NodeExchange::await_first_fence().
constexpr int most_workers_to_report_at_once = 512;

// What a step of several nodes loses under another --mpi. Every node finds the same.
Findings findings_without_exchange(const Request& request) {
  const auto refuse = [](const char* option) {
    return Findings{
        make_finding(Code::exchange_needed,
                     text("{} needs the nodes to talk over PMI2, and --mpi names another type", option),
                     text("Leave out --mpi, which Presto does not use, or {}.", option))};
  };
  if (request.verify_is_typed && request.verify >= Verify::fabric)
    return refuse(request.verify == Verify::mesh ? "--presto-verify=mesh" : "--presto-verify=fabric");
  if (!request.run_folder.empty() && !request.run_folder_is_default) return refuse("--presto-dir");
  return {make_finding(Code::exchange_off,
                       "--mpi names a type other than pmi2, so each node checks only itself: shapes are not "
                       "compared, the fabric is not proven, no step.json is written, and some nodes may "
                       "start while another refuses",
                       "Leave out --mpi, which Presto does not use.")};
}

class Leader {
 public:
  Leader(const LaunchPlace& place, Exchange* exchange, TaskMail& mail, NodeServices& services)
      : place_(place),
        services_(services),
        tasks_(mail, place.slots),
        attempt_(place, tasks_, services),
        nodes_(exchange, exchange != nullptr ? place.node : 0, exchange != nullptr ? place.nodes : 1,
               place.workers, place.request.timeout, [&mail] { mail.show_alive(); }) {
    if (nodes_.decides())
      decision_.emplace(place.request, place.header, services, nodes_.size() == place.nodes);
  }

  Outcome lead();

 private:
  Outcome agree_on_verdict();
  StepOrder::Kind try_to_launch(bool node_address);
  std::string own_course() const;
  std::optional<Round> check_nodes(bool node_address);
  void prove(const Round& round);
  void check_tasks();
  StepOrder share_decision();
  Outcome withdraw_together();
  Outcome give_up_on_other_nodes();
  Outcome refuse_alone(Findings findings, bool srun_answers);
  void withdraw_tasks();

  Decision::Records records_of_all(int round, Topic topic);
  const std::vector<std::string>& addresses_of(int node);
  ProofNode contact_of(int node);
  void show_refusal(Findings findings);
  std::chrono::milliseconds timeout() const { return place_.request.timeout; }

  const LaunchPlace& place_;
  NodeServices& services_;
  LocalTasks tasks_;
  NodeAttempt attempt_;
  NodeExchange nodes_;
  std::optional<Decision> decision_;
  std::optional<int> addresses_round_;
  std::map<int, std::vector<std::string>> addresses_;
  int contacts_round_ = 0;
  bool is_mesh_ = false;
  int planned_rounds_left_ = 0;      // of the proof
  bool order_may_be_start_ = false;  // in the round that is under way
  int progress_shown_ = 0;
};

Decision::Records Leader::records_of_all(int round, Topic topic) {
  Decision::Records records;
  for (int node = 0; node < nodes_.size(); ++node) records.push_back(nodes_.get(round, topic, node));
  return records;
}

// Kept, as they cannot be read while slurmstepd waits for srun, which is when a lost node is looked for.
const std::vector<std::string>& Leader::addresses_of(int node) {
  if (!addresses_.contains(node))
    addresses_[node] = split(nodes_.get(*addresses_round_, Topic::addresses, node).value_or(""), ' ');
  return addresses_[node];
}

ProofNode Leader::contact_of(int node) {
  const std::optional<std::string> record =
      node < 0 ? std::nullopt : nodes_.get(contacts_round_, Topic::contact, node);
  return record ? parse_json(*record).get<ProofNode>() : ProofNode{};
}

// For srun, which repeats it where the tasks' standard error is not on the terminal.
void Leader::show_refusal(Findings findings) {
  std::erase_if(findings, [](const Finding& finding) { return finding.severity != Severity::error; });
  nodes_.show(sign_refusal, render_findings(findings).substr(0, max_sign_bytes));
}

std::string Leader::own_course() const {
  const Request& request = place_.request;
  if (nodes_.size() == 1) return course_check;
  if (request.verify == Verify::mesh) return course_mesh;
  if (request.verify.value_or(Verify::fabric) == Verify::fabric) return course_prove;
  const bool needs_no_peers =
      request.fabric == Fabric::off && place_.workers <= most_workers_to_report_at_once;
  return needs_no_peers ? course_report_at_once : course_check;
}

// Two rounds: the addresses, which cross while the checks run, and the reports. Gives the proof's first
// round.
std::optional<Round> Leader::check_nodes(bool node_address) {
  const std::string wished = own_course();
  attempt_.begin(node_address, wished == course_prove || wished == course_mesh);
  if (wished == course_report_at_once) attempt_.finish(std::nullopt);
  if (wished == course_report_at_once || attempt_.has_fault())
    nodes_.put(Topic::report, encode_report(attempt_.report()));
  nodes_.put(Topic::addresses, join(distinct_addresses(attempt_.plan().slots), " "));
  if (attempt_.could_take_node_address()) nodes_.put(Topic::could_readdress, "yes");
  if (nodes_.decides()) nodes_.put(Topic::course, attempt_.has_fault() ? course_check : wished);
  addresses_round_ = nodes_.end_round();
  addresses_.clear();

  const std::string chosen = nodes_.get(*addresses_round_, Topic::course, 0).value_or(course_check);
  is_mesh_ = chosen == course_mesh;
  const std::vector<Round> planned =
      is_mesh_ || chosen == course_prove ? schedule(nodes_.size(), is_mesh_) : std::vector<Round>{};
  planned_rounds_left_ = static_cast<int>(planned.size());
  std::optional<Round> first_round;
  if (!planned.empty()) first_round = planned.front();
  contacts_round_ = *addresses_round_;
  if (chosen != course_report_at_once) {
    attempt_.follow_routes([&] {
      std::vector<std::string> peers;
      for (int node = 0; node < nodes_.size(); ++node) {
        if (node != nodes_.node()) std::ranges::copy(addresses_of(node), std::back_inserter(peers));
      }
      return peers;
    });
    attempt_.finish(first_round);
    nodes_.put(Topic::report, encode_report(attempt_.report()));
    if (first_round) nodes_.put(Topic::contact, dump_json(attempt_.contact()));
    contacts_round_ = nodes_.end_round();
  }
  if (decision_) {
    const Decision::Records could = records_of_all(*addresses_round_, Topic::could_readdress);
    decision_->take_reports(
        records_of_all(contacts_round_, Topic::report), first_round.has_value(),
        std::ranges::any_of(could, [](const auto& record) { return record.has_value(); }));
    if (first_round) decision_->take_contacts(records_of_all(contacts_round_, Topic::contact));
  }
  return first_round;
}

void Leader::prove(const Round& round) {
  if (round.fresh_probes) {
    attempt_.listen_anew(round);
    nodes_.put(Topic::contact, dump_json(attempt_.contact()));
    contacts_round_ = nodes_.end_round();
  }
  const ProofNode target = contact_of(round.target_of(nodes_.node(), nodes_.size()));
  const ProofNode source = contact_of(round.source_of(nodes_.node(), nodes_.size()));
  nodes_.put(Topic::result, dump_json(attempt_.try_legs(round, target, source)));
  const int results_round = nodes_.end_round();
  --planned_rounds_left_;
  if (!is_mesh_) services_.dismiss_probes();  // any further round has fresh ones
  if (!decision_) return;
  decision_->take_results(round, records_of_all(results_round, Topic::result));
  const auto progress = static_cast<int>(progress_steps * decision_->share_of_mesh_done());
  if (progress > progress_shown_) nodes_.show(sign_of_progress(progress_shown_ = progress));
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

// The first node speaks to the user before this round ends, so that its words are out before any task has
// ended.
StepOrder Leader::share_decision() {
  order_may_be_start_ = planned_rounds_left_ <= 0 && !attempt_.has_fault();
  if (order_may_be_start_) check_tasks();
  if (decision_) {
    const StepOrder decided = decision_->decide();
    if (decided.kind == StepOrder::Kind::refuse) show_refusal(decision_->findings());
    nodes_.put(Topic::order, encode_step_order(decided));
  }
  const std::optional<std::string> decided = nodes_.get(nodes_.end_round(), Topic::order, 0);
  if (!decided) throw ExchangeBroken("the first node gave no order");
  order_may_be_start_ = false;
  return decode_step_order(*decided);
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

void Leader::withdraw_tasks() {
  tasks_.withdraw(std::min<std::chrono::milliseconds>(timeout() / 3, 3s));
  services_.end_probes();
}

// The user has been told why, so a further fault needs no words.
Outcome Leader::withdraw_together() {
  withdraw_tasks();
  bool all_will_end = !tasks_.has_stuck_tasks();
  try {
    nodes_.end_round();  // so that srun kills no task that is still tidying up
  } catch (const ExchangeBroken&) {
    all_will_end = false;
  }
  if (!all_will_end) nodes_.show(sign_step_abandoned);
  tasks_.kill_stuck_tasks();
  return decision_ ? Outcome::fail : Outcome::withdraw;
}

Outcome Leader::agree_on_verdict() {
  StepOrder::Kind verdict = try_to_launch(false);
  if (verdict == StepOrder::Kind::take_node_addresses) verdict = try_to_launch(true);
  if (verdict != StepOrder::Kind::start) return withdraw_together();
  services_.end_probes();
  tasks_.start(attempt_.plan(), timeout() / 2);
  return Outcome::start;
}

// Tells the user without a verdict, and has srun end the step.
Outcome Leader::refuse_alone(Findings findings, bool srun_answers) {
  findings = merge_findings(std::move(findings));
  services_.tell_user(render_findings(findings));
  withdraw_tasks();
  if (srun_answers) {
    nodes_.show(sign_plugin_acts);
    show_refusal(findings);
    nodes_.show(sign_step_abandoned);
  }
  tasks_.kill_stuck_tasks();
  return Outcome::fail;
}

// A node that does not tell kills no task, since srun would then end the one that does.
Outcome Leader::give_up_on_other_nodes() {
  const auto address_of = [&](int node) {
    const std::vector<std::string> known = addresses_round_ ? addresses_of(node) : std::vector<std::string>{};
    return known.empty() ? "" : known.front();
  };
  const Explanation why = explain_failed_round({order_may_be_start_, address_of}, nodes_, place_, services_);
  if (!why.cause) {
    withdraw_tasks();
    return order_may_be_start_ && !why.srun_answers ? Outcome::fail : Outcome::withdraw;
  }
  Findings findings{*why.cause};
  // The first node's own refusal has reached the user already.
  const bool is_told = decision_ && decision_->has_spoken();
  if (attempt_.has_fault() && !is_told) {
    // Its own fault says better why this node was late.
    if (why.cause->code == Code::node_silent && why.cause->nodes == std::vector{place_.node_name})
      findings.clear();
    findings += at_node(attempt_.report().findings, place_.node_name);
  }
  return refuse_alone(std::move(findings), why.srun_answers);
}

Outcome Leader::lead() {
  const bool is_first = place_.node == 0;
  if (is_first) nodes_.show(sign_plugin_acts);
  const Findings lost =
      nodes_.size() == place_.nodes ? Findings{} : findings_without_exchange(place_.request);
  if (is_first) services_.tell_user(render_findings(lost));
  if (has_error(lost)) {
    withdraw_tasks();
    return is_first ? Outcome::fail : Outcome::withdraw;
  }
  try {
    return agree_on_verdict();
  } catch (const ExchangeBroken&) {
    return give_up_on_other_nodes();
  } catch (...) {
    return refuse_alone(at_node({finding_of_current_exception()}, place_.node_name), true);
  }
}

}  // namespace

Outcome lead_node(const LaunchPlace& place, Exchange* exchange, TaskMail& mail, NodeServices& services) {
  return Leader(place, exchange, mail, services).lead();
}

}  // namespace presto
