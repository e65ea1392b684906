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
  if (!request.run_folder.empty()) return refuse("--presto-dir");
  return {make_finding(Code::exchange_off,
                       "--mpi names a type other than pmi2, so each node checks only itself: shapes are not "
                       "compared, the fabric is not proven, and some nodes may start while another refuses",
                       "Leave out --mpi, which Presto does not use.")};
}

class Leader {
 public:
  Leader(const LaunchPlace& place, Exchange* exchange, TaskMail& mail, NodeServices& services)
      : place_(place),
        exchange_(exchange),
        services_(services),
        tasks_(mail, place.slots),
        attempt_(place, tasks_, services),
        nodes_(exchange, exchange != nullptr ? place.node : 0, exchange != nullptr ? place.nodes : 1,
               place.request.timeout, [&mail] { mail.show_alive(); }) {
    if (nodes_.decides()) decision_.emplace(place.request, place.header, services);
  }

  Outcome lead();

 private:
  Outcome agree_on_verdict();
  StepOrder::Kind try_to_launch(bool node_address);
  std::string own_course() const;
  std::optional<Round> check_nodes(bool node_address);
  void prove(const Round& round);
  StepOrder share_decision();
  Outcome give_up_on_other_nodes();
  void withdraw_tasks();

  Decision::Records records_of_all(int round, Topic topic);
  std::vector<std::string> addresses_of(int node);
  ProofNode contact_of(int node);
  void show(const std::string& sign, const std::string& value = "1");
  void show_refusal(Findings findings);

  const LaunchPlace& place_;
  Exchange* exchange_;
  NodeServices& services_;
  LocalTasks tasks_;
  NodeAttempt attempt_;
  NodeExchange nodes_;
  std::optional<Decision> decision_;
  std::optional<int> addresses_round_;
  int contacts_round_ = 0;
  bool is_mesh_ = false;
  int progress_shown_ = 0;
};

Decision::Records Leader::records_of_all(int round, Topic topic) {
  Decision::Records records;
  for (int node = 0; node < nodes_.size(); ++node) records.push_back(nodes_.get(round, topic, node));
  return records;
}

std::vector<std::string> Leader::addresses_of(int node) {
  return split(nodes_.get(*addresses_round_, Topic::addresses, node).value_or(""), ' ');
}

ProofNode Leader::contact_of(int node) {
  const std::optional<std::string> record =
      node < 0 ? std::nullopt : nodes_.get(contacts_round_, Topic::contact, node);
  return record ? parse_json(*record).get<ProofNode>() : ProofNode{};
}

// srun's watch does without a sign that does not reach it.
void Leader::show(const std::string& sign, const std::string& value) {
  try {
    if (exchange_ != nullptr) exchange_->publish(sign, value);
  } catch (const ExchangeBroken&) {  // NOLINT(bugprone-empty-catch)
  }
}

// For srun, which repeats it where the tasks' standard error is not on the terminal.
void Leader::show_refusal(Findings findings) {
  std::erase_if(findings, [](const Finding& finding) { return finding.severity != Severity::error; });
  show(sign_refusal, render_findings(findings).substr(0, max_sign_bytes));
}

std::string Leader::own_course() const {
  const Request& request = place_.request;
  if (nodes_.size() == 1) return course_check;
  if (request.verify == Verify::mesh) return course_mesh;
  if (request.verify.value_or(Verify::fabric) == Verify::fabric) return course_prove;
  const bool needs_no_peers =
      request.fabric == Fabric::off && place_.slots * nodes_.size() <= most_workers_to_report_at_once;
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

  const std::string chosen = nodes_.get(*addresses_round_, Topic::course, 0).value_or(course_check);
  is_mesh_ = chosen == course_mesh;
  std::optional<Round> first_round;
  if (is_mesh_ || chosen == course_prove) first_round = schedule(nodes_.size(), is_mesh_).front();
  contacts_round_ = *addresses_round_;
  if (chosen != course_report_at_once) {
    attempt_.follow_routes([&] {
      std::vector<std::string> peers;
      for (int node = 0; node < nodes_.size(); ++node) {
        if (node != nodes_.node()) std::ranges::move(addresses_of(node), std::back_inserter(peers));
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
  if (!is_mesh_) services_.dismiss_probes();  // any further round has fresh ones
  if (!decision_) return;
  decision_->take_results(round, records_of_all(results_round, Topic::result));
  const auto progress = static_cast<int>(progress_steps * decision_->share_of_mesh_done());
  if (progress > progress_shown_) show(sign_of_progress(progress_shown_ = progress));
}

// The first node speaks to the user before this round ends, so that its words are out before any task has
// ended.
StepOrder Leader::share_decision() {
  if (decision_) {
    const StepOrder decided = decision_->decide();
    if (decided.kind == StepOrder::Kind::refuse) show_refusal(decision_->findings());
    nodes_.put(Topic::order, encode_step_order(decided));
  }
  const std::optional<std::string> decided = nodes_.get(nodes_.end_round(), Topic::order, 0);
  if (!decided) throw ExchangeBroken("the first node gave no order");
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
  tasks_.withdraw(Deadline(
      std::min<std::chrono::milliseconds>(std::chrono::milliseconds(place_.request.timeout) / 3, 3s)));
  services_.end_probes();
}

Outcome Leader::agree_on_verdict() {
  StepOrder::Kind verdict = try_to_launch(false);
  if (verdict == StepOrder::Kind::take_node_addresses) verdict = try_to_launch(true);
  if (verdict == StepOrder::Kind::start) {
    services_.end_probes();
    tasks_.start(attempt_.plan());
    return Outcome::start;
  }
  withdraw_tasks();
  bool all_have_ended =
      decision_ && std::ranges::count(decision_->findings(), Code::task_silent, &Finding::code) == 0;
  try {
    nodes_.end_round();  // so that srun kills no task that is still tidying up
  } catch (const ExchangeBroken&) {
    all_have_ended = false;  // the user has been told why, so there is no more to say
  }
  if (decision_ && !all_have_ended) show(sign_step_abandoned);
  return decision_ ? Outcome::fail : Outcome::withdraw;
}

Outcome Leader::give_up_on_other_nodes() {
  const Attendance attendance = nodes_.find_silent_nodes();
  withdraw_tasks();
  if (!attendance.must_tell) return Outcome::withdraw;
  const auto address_of = [&](int node) {
    const std::vector<std::string> known = addresses_round_ ? addresses_of(node) : std::vector<std::string>{};
    return known.empty() ? "" : known.front();
  };
  Findings findings = explain_lost_nodes(attendance, place_, services_, address_of);
  // The first node's own refusal has reached the user already.
  const bool is_told = decision_ && decision_->has_spoken();
  if (!is_told) findings += at_node(attempt_.report().findings, place_.node_name);
  services_.tell_user(render_findings(merge_findings(findings)));
  if (!attendance.srun_answers) return Outcome::fail;
  show(sign_plugin_acts);
  show_refusal(findings);
  show(sign_step_abandoned);
  return Outcome::fail;
}

Outcome Leader::lead() {
  const bool is_first = place_.node == 0;
  if (is_first) show(sign_plugin_acts);
  const Findings lost =
      nodes_.size() == place_.nodes ? Findings{} : findings_without_exchange(place_.request);
  if (is_first) services_.tell_user(render_findings(lost));
  Outcome outcome = is_first ? Outcome::fail : Outcome::withdraw;
  try {
    if (!has_error(lost)) outcome = agree_on_verdict();
  } catch (const ExchangeBroken&) {
    outcome = give_up_on_other_nodes();
  }
  if (outcome == Outcome::start) return outcome;
  withdraw_tasks();
  tasks_.kill_stuck_tasks();
  return outcome;
}

}  // namespace

Outcome lead_node(const LaunchPlace& place, Exchange* exchange, TaskMail& mail, NodeServices& services) {
  return Leader(place, exchange, mail, services).lead();
}

}  // namespace presto
