// presto-slots fabric: the launch's proof between two hosts, with the same schedule, probes and judge.
#include <unistd.h>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/model/ports.hpp"
#include "common/placement/peer_routes.hpp"
#include "common/probing/proof_session.hpp"
#include "common/proof/judge.hpp"
#include "common/proof/schedule.hpp"
#include "common/system/files.hpp"
#include "common/system/messages_to_user.hpp"
#include "common/system/routes.hpp"
#include "helperd/cli/host_meeting.hpp"
#include "helperd/cli/node_trial.hpp"
#include "helperd/host/ports_free.hpp"

namespace presto {
namespace {

// Below the workers' ports.
constexpr int default_meeting_port = 9988;
constexpr int max_megabytes = 1 << 20;

// Both hosts run the same rounds and judge the same results, so neither has to decide for the other.
class TwoHostProof {
 public:
  TwoHostProof(NodeTrial& trial, CheckResult checked, LineChannel other, bool calls,
               std::chrono::seconds timeout)
      : trial_(trial),
        checked_(std::move(checked)),
        other_(std::move(other)),
        own_(calls ? 1 : 0),
        timeout_(timeout) {}

  // Adds to the trial's findings. Throws Refusal.
  void run(int megabytes);

  const Proof& proof() const { return proof_; }
  int own() const { return own_; }

 private:
  Json swap(const Json& ours) { return parse_json(swap_lines(other_, dump_json(ours), Deadline(timeout_))); }
  template <typename Value>
  std::vector<Value> of_both(const Value& ours) {
    std::vector<Value> both(2, ours);
    swap(ours).get_to(both[1 - own_]);
    return both;
  }
  Round agree_on_first_round(int megabytes);
  void choose_ports(bool shares_host);
  bool listen(const Round& round);

  NodeTrial& trial_;
  CheckResult checked_;
  LineChannel other_;
  int own_;
  std::chrono::seconds timeout_;
  std::optional<ProofSession> session_;
  Proof proof_;
};

// The workers' own ports, which a firewall may treat apart. Two ends on one host take turns.
void TwoHostProof::choose_ports(bool shares_host) {
  const int stride = shares_host ? 2 * port_stride : port_stride;
  int port = trial_.site.first_port + (shares_host ? own_ * port_stride : 0);
  for (Slot& slot : trial_.request.slots) {
    slot.http_port = first_free_block(port, trial_.site.last_port, stride);
    port = slot.http_port + stride;
  }
}

Round TwoHostProof::agree_on_first_round(int megabytes) {
  const Fabric fabric = trial_.request.fabric;
  // Two hosts may have one name, but not one boot id.
  const std::string host =
      read_attribute("/proc/sys/kernel/hostname") + ' ' + read_attribute("/proc/sys/kernel/random/boot_id");
  std::vector<std::string> addresses = distinct_addresses(trial_.request.slots);
  const Json theirs =
      swap({{"fabric", fabric}, {"host", host}, {"addresses", addresses}, {"megabytes", megabytes}});
  if (theirs.at("fabric").get<Fabric>() != fabric) {
    throw Refusal(make_finding(Code::fabrics_differ,
                               text("this host uses {}, and the other {}", title_of(fabric),
                                    title_of(theirs.at("fabric").get<Fabric>())),
                               "Name one fabric with --ucx on both."));
  }
  const bool shares_host = theirs.at("host") == host;
  if (shares_host) {
    trial_.findings +=
        make_finding(Code::fabric_same_host, error_unless(!is_rdma(fabric)),
                     "both ends are on this host, so nothing crosses the wire",
                     "Run `presto-slots fabric` on one host and `presto-slots fabric THAT-HOST` on another.");
  }
  choose_ports(shares_host);
  for (const Json& address : theirs.at("addresses")) addresses.push_back(address);
  Plan plan{.fabric = fabric, .slots = trial_.request.slots};
  follow_routes(plan, routes_to(addresses), trial_.inventory);
  for (Slot& slot : plan.slots) learn_from_checks(slot, checked_);
  trial_.request.slots = plan.slots;
  trial_.findings += plan.findings;

  Round round = schedule(2, true).front();
  round.timed_megabytes = std::max(megabytes, theirs.at("megabytes").get<int>());
  round.timed_milliseconds = static_cast<int>(std::chrono::milliseconds(timeout_).count() / 4);
  return round;
}

bool TwoHostProof::listen(const Round& round) {
  Environment user = parse_environment(environ);
  if (!trial_.request.worker_command.empty()) user.erase("PRESTO_WORKER_PROGRAM");
  session_.emplace(open_probe_program(),
                   ProofRequest{.node = read_attribute("/proc/sys/kernel/hostname"),
                                .fabric = trial_.request.fabric,
                                .slots = trial_.request.slots,
                                .site = trial_.site,
                                .inherited = user,
                                .users = user,
                                .worker_command = trial_.request.worker_command,
                                .bind = true},
                   round);
  const ProofNode own = session_->await_listening(Deadline(timeout_ / 2), trial_.findings);
  if (!own.slots.empty()) proof_.nodes = of_both(own);
  return !own.slots.empty();
}

void TwoHostProof::run(int megabytes) {
  const std::vector<Round> planned{agree_on_first_round(megabytes)};
  if (has_error(trial_.findings) || !listen(planned.front())) return;
  for (ProofJudgement judgement{.next = planned.front()};;) {
    const Round round = *judgement.next;
    if (round.fresh_probes && !listen(round)) return;
    const ProofNode& other = proof_.nodes[1 - own_];
    proof_.rounds.push_back({round, of_both(session_->try_legs(round, other, other, timeout_))});
    judgement = judge(proof_, planned);
    if (judgement.next) continue;
    trial_.findings += std::move(judgement.findings);
    return;
  }
}

// What came to this host on one of its rails.
struct RailTraffic {
  bool arrived = true;
  double gbps = 0;  // its even share of its slots'
  RailCounters counted;
};

RailTraffic traffic_on(const std::string& rail, const TwoHostProof& run) {
  const RoundResult& first = run.proof().rounds.front();
  RailTraffic traffic;
  for (const LegResult& leg : first.nodes[1 - run.own()].legs) {
    const std::vector<std::string>& rails = run.proof().nodes[run.own()].slots.at(leg.to_slot).rails;
    if (std::ranges::count(rails, rail) == 0) continue;
    traffic.arrived = traffic.arrived && leg.outcome == LegOutcome::passed;
    traffic.gbps += leg.gbps / static_cast<double>(rails.size());
  }
  traffic.arrived = traffic.arrived && !first.nodes[1 - run.own()].legs.empty();
  for (const RailReading& reading : first.nodes[run.own()].rails) {
    if (reading.rail == rail) traffic.counted = reading.counted;
  }
  return traffic;
}

std::string counter_words(const RailCounters& counted) {
  if (counted.received_bytes) return text("{} bytes", *counted.received_bytes);
  return counted.received_packets ? text("{} packets", *counted.received_packets) : "-";
}

int report_fabric(const Invocation& invocation, const NodeTrial& trial,
                  const std::optional<TwoHostProof>& run) {
  std::vector<std::vector<std::string>> rows{{"RAIL", "RECEIVED", "COUNTED"}};
  Json rails = Json::array();
  for (const std::string& rail :
       run && !run->proof().rounds.empty() ? rails_of(trial.request) : std::vector<std::string>{}) {
    const RailTraffic traffic = traffic_on(rail, *run);
    rows.push_back({rail, traffic.arrived ? text("{:.3f} Gb/s", traffic.gbps) : "nothing",
                    counter_words(traffic.counted)});
    rails.push_back({{"rail", rail},
                     {"arrived", traffic.arrived},
                     {"received_gbps", traffic.gbps},
                     {"counters", traffic.counted}});
  }
  if (!rails.empty() && !invocation.has("json")) print_output(join(align_columns(rows), "\n") + '\n');
  return report_trial(invocation, trial.findings,
                      text("ok: {} carried the payload both ways on {}\n", title_of(trial.request.fabric),
                           counted(rails.size(), "rail")),
                      {{"fabric", trial.request.fabric}, {"rails", rails}});
}

int run_fabric(const Invocation& invocation) {
  if (invocation.operands.size() > 1)
    refuse_usage("fabric takes one host at most", "See presto-slots fabric --help.");
  if (invocation.request().fabric == Fabric::off)
    refuse_usage("--ucx=off leaves no fabric to prove", "Name a fabric.");
  const int port = invocation.integer("port", 1, 65535).value_or(default_meeting_port);
  const int megabytes = invocation.integer("megabytes", 1, max_megabytes).value_or(256);
  const std::chrono::seconds timeout(invocation.integer("timeout", 1, 86400).value_or(120));
  const bool calls = !invocation.operands.empty();
  const std::vector<std::string> addresses =
      calls ? addresses_of_host(invocation.operands[0]) : std::vector<std::string>{};

  NodeTrial trial = plan_trial(invocation);
  std::optional<TwoHostProof> run;
  trial.request.offer_proof = true;
  if (has_error(trial.findings)) return report_fabric(invocation, trial, run);
  const CheckResult checked =
      ProbeSession(open_probe_program(), trial.request, trial.environment).await_checks(Deadline(timeout));
  trial.findings += checked.findings;
  if (has_error(trial.findings)) return report_fabric(invocation, trial, run);
  try {
    if (!calls && !invocation.has("json"))
      print_message(
          text("presto: waiting on port {} for `presto-slots fabric THIS-HOST` on another host\n", port));
    const Deadline patience(timeout);
    run.emplace(trial, checked,
                calls ? call_other_host(addresses, port, patience) : await_other_host(port, patience), calls,
                timeout);
    run->run(megabytes);
  } catch (const Refusal& refusal) {
    trial.findings += refusal.finding();
  }
  return report_fabric(invocation, trial, run);
}

const CommandRegistration fabric_command({
    .name = "fabric",
    .summary = "Prove that every rail carries traffic between two hosts, and measure it",
    .request_options = trial_request_options(),
    .arguments = trial_arguments({{"port", "PORT", "Where the two hosts meet; default 9988"},
                                  {"megabytes", "N", "How much to send on each rail; default 256"},
                                  {"timeout", "SECONDS",
                                   "How long to wait for the other host, and for the proof; default 120"}}),
    .operands = Argument{"host", "HOST", "The host that waits; without it, this one does"},
    .run = run_fabric,
});

}  // namespace
}  // namespace presto
