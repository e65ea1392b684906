// presto-slots fabric: proves the fabric between two hosts, and shows what each rail carried.
#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/slots/fabric/peer_connection.hpp"
#include "helperd/slots/fabric/two_host_proof.hpp"

namespace presto {
namespace {

// Below the workers' ports.
constexpr int default_meeting_port = 9988;
constexpr int max_megabytes = 1 << 20;

// What came to this host on one of its rails.
struct RailTraffic {
  bool arrived = true;
  bool is_unused = false;  // UCX took the slot's other TCP cards
  double gbps = 0;
  RailCounters counted;
};

// By the counters, and without any an even one.
double share_of_rail(const std::string& rail, const std::vector<std::string>& rails,
                     const TwoHostProof& run) {
  const auto received = [&](const std::string& one) {
    const RailCounters counted = run.counted_on(one);
    return static_cast<double>(counted.received_bytes.value_or(counted.received_packets.value_or(0)));
  };
  double total = 0;
  for (const std::string& one : rails) total += received(one);
  return total > 0 ? received(rail) / total : 1 / static_cast<double>(rails.size());
}

RailTraffic traffic_on(const std::string& rail, const TwoHostProof& run) {
  constexpr double least_share = 0.02;
  const ProofNode& own = run.proof().nodes[run.own()];
  const std::vector<LegResult>& incoming = run.proof().rounds.front().nodes[1 - run.own()].legs;
  RailTraffic traffic{
      .arrived = !incoming.empty(), .is_unused = !is_rdma(own.fabric), .counted = run.counted_on(rail)};
  for (const LegResult& leg : incoming) {
    const std::vector<std::string>& rails = own.slots.at(leg.to_slot).rails;
    if (std::ranges::count(rails, rail) == 0) continue;
    const double share = share_of_rail(rail, rails, run);
    traffic.arrived = traffic.arrived && leg.outcome == LegOutcome::passed;
    traffic.is_unused = traffic.is_unused && share < least_share;
    traffic.gbps += leg.gbps * share;
  }
  traffic.is_unused = traffic.is_unused && traffic.arrived;
  traffic.arrived = traffic.arrived && !traffic.is_unused;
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
  Findings findings = trial.findings;
  std::size_t proven = 0;
  for (const std::string& rail :
       run && !run->proof().rounds.empty() ? rails_of(trial.request) : std::vector<std::string>{}) {
    const RailTraffic traffic = traffic_on(rail, *run);
    if (traffic.arrived) ++proven;
    if (traffic.is_unused) {
      findings += make_finding(
          Code::rail_idle, text("rail {} is not proven: UCX sent over the slot's other cards", rail),
          text("Try it alone, with --rails={} on this host and its like on the other.", rail));
    }
    rows.push_back({rail, traffic.arrived ? text("{:.3f} Gb/s", traffic.gbps) : "nothing",
                    counter_words(traffic.counted)});
    rails.push_back({{"rail", rail},
                     {"arrived", traffic.arrived},
                     {"received_gbps", traffic.gbps},
                     {"counters", traffic.counted}});
  }
  if (!rails.empty() && !invocation.has("json")) print_output(join(align_columns(rows), "\n") + '\n');
  return report_trial(invocation, findings,
                      text("ok: {} carried the payload both ways on {}\n", title_of(trial.request.fabric),
                           counted(proven, "rail")),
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
