#include "common/launch/lost_nodes.hpp"

#include <cerrno>

#include "common/base/format.hpp"

namespace presto {
namespace {

// Before it tries a slurmd again.
constexpr std::chrono::seconds longest_sleep_of_srun{8};
constexpr int tries_of_srun_in_last_round = 3;

// It sends a silent srun one request more than the first node does.
constexpr std::chrono::seconds longest_lag_of_second_node{8};

// Nothing that this node prints gets out meanwhile, and the others will most often have ended the step.
constexpr std::chrono::seconds longest_wait_for_slurmstepd{60};

// srun answers nobody while it tries to reach a slurmd, so only the nodes can see which one that is.
struct SlurmdTrial {
  std::vector<int> away;           // the host refuses the connection, or slurmd is stuck
  std::vector<int> host_down;      // nothing comes back
  bool second_node_tells = false;  // as the first may be down or frozen
};

std::vector<std::string> read_addresses(const FailedRound& round, int nodes) {
  std::vector<std::string> addresses(static_cast<std::size_t>(nodes));
  try {
    for (int node = 0; node < nodes; ++node) addresses[node] = round.address_of(node);
  } catch (const ExchangeBroken&) {  // NOLINT(bugprone-empty-catch): this node's own can still be tried
  }
  return addresses;
}

SlurmdTrial try_slurmds(const std::vector<std::string>& addresses, const LaunchPlace& place,
                        NodeServices& services) {
  std::vector<int> nodes{place.node};
  std::vector<std::string> known{"127.0.0.1"};
  for (int node = 0; node < std::ssize(addresses); ++node) {
    if (node == place.node || addresses[node].empty()) continue;
    nodes.push_back(node);
    known.push_back(addresses[node]);
  }
  const std::vector<int> failures = services.connect_to_slurmds(known);
  const auto accepted = std::ranges::count(failures, 0);
  // If no other node's accepts, a firewall is likelier, or that slurmd listens on other addresses than these.
  const bool is_telling = accepted > (failures.at(0) == 0 ? 1 : 0);
  SlurmdTrial trial;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const bool is_refused = failures.at(i) == ECONNREFUSED;
    const bool is_unanswered = failures[i] == ETIMEDOUT || failures[i] == EHOSTUNREACH;
    const bool is_stuck = failures[i] == EBUSY;
    if (is_stuck) trial.away.push_back(nodes[i]);
    if (is_refused && (is_telling || nodes.size() == 1 || (nodes.size() == 2 && accepted == 1)))
      trial.away.push_back(nodes[i]);
    if (is_unanswered && is_telling) trial.host_down.push_back(nodes[i]);
    if (nodes[i] == 0)
      trial.second_node_tells = is_stuck || (is_unanswered && (is_telling || nodes.size() == 2));
  }
  return trial;
}

// For a first node whose slurmd is stuck. If that passes before the second node tries it, the second counts
// on the first. If it passes afterwards, the second has failed, and srun ends this node during the last
// pause.
bool second_node_stays_silent(const std::vector<std::string>& addresses, NodeExchange& nodes,
                              const LaunchPlace& place, NodeServices& services) {
  nodes.pause_until(Deadline(longest_lag_of_second_node));
  if (try_slurmds(addresses, place, services).second_node_tells) return false;
  nodes.pause_until(Deadline(longest_sleep_of_srun * 2));
  return true;
}

Finding at_nodes(Finding finding, const std::vector<int>& nodes, NodeServices& services) {
  const std::vector<std::string> names = services.node_names();
  for (const int node : nodes) finding.nodes.push_back(names.at(static_cast<std::size_t>(node)));
  return finding;
}

Finding likeliest_cause(const Attendance& attendance, const SlurmdTrial& trial, const LaunchPlace& place,
                        NodeServices& services) {
  const auto seconds = place.request.timeout.count();
  // In a large step a slurmd also passes on other nodes' messages, and those nodes then seem silent.
  const std::vector<int>& away =
      trial.away.empty() && attendance.silent.empty() ? attendance.behind : trial.away;
  if (!away.empty()) {
    return at_nodes(
        make_finding(Code::slurmd_away,
                     text("slurmd did not pass on the other nodes' messages within {} s", seconds),
                     "See whether it runs there (systemctl status slurmd), and start the step again."),
        away, services);
  }
  const std::vector<int>& silent = attendance.silent.empty() ? trial.host_down : attendance.silent;
  if (!silent.empty()) {
    return at_nodes(
        make_finding(
            Code::node_silent, text("no word from the plugin within {} s", seconds),
            "The node is down or hung, does not load the plugin, or has an earlier plugin that holds "
            "up all its tasks: run presto-slots doctor there. If it is only slow, raise "
            "--presto-timeout."),
        silent, services);
  }
  return make_finding(Code::srun_silent,
                      text("srun did not pass on the nodes' messages within {} s", seconds),
                      "It is stopped or slow, or waits for a node that does not answer. See sinfo -R, and "
                      "start the step again or raise --presto-timeout.");
}

Finding hung_slurmstepd(const LaunchPlace& place, NodeServices& services) {
  return at_nodes(
      make_finding(Code::node_silent,
                   text("slurmstepd did not pass on the messages within {} s", place.request.timeout.count()),
                   "Run presto-slots doctor there. If the node is only slow, raise --presto-timeout."),
      {place.node}, services);
}

}  // namespace

Explanation explain_failed_round(const FailedRound& round, NodeExchange& nodes, const LaunchPlace& place,
                                 NodeServices& services) {
  const bool stepd_has_stalled = !nodes.slurmstepd_answers(Deadline(std::chrono::seconds(0)));
  if (stepd_has_stalled && !nodes.slurmstepd_answers(Deadline(longest_wait_for_slurmstepd)))
    return {hung_slurmstepd(place, services), false};
  // Without srun, one of the first two nodes tells.
  const bool may_stand_in = place.node <= 1;
  const std::vector<std::string> addresses = read_addresses(round, may_stand_in ? nodes.size() : 0);
  Attendance attendance = nodes.find_silent_nodes();
  if (!attendance.srun_answers && (may_stand_in || round.may_be_last)) {
    const SlurmdTrial trial = try_slurmds(addresses, place, services);
    const bool is_cut_off = round.may_be_last && std::ranges::count(trial.away, place.node) > 0;
    if (place.node == (trial.second_node_tells ? 1 : 0) || is_cut_off)
      return {likeliest_cause(attendance, trial, place, services), false};
    if (place.node == 0 && second_node_stays_silent(addresses, nodes, place, services))
      return {likeliest_cause(attendance, trial, place, services), false};
  }
  for (int tries = 1; round.may_be_last && !attendance.srun_answers && tries < tries_of_srun_in_last_round;
       ++tries)
    attendance = nodes.find_silent_nodes();
  if (!attendance.must_tell) return {.srun_answers = attendance.srun_answers};
  if (stepd_has_stalled) return {hung_slurmstepd(place, services)};
  const SlurmdTrial trial =
      try_slurmds(may_stand_in ? addresses : read_addresses(round, nodes.size()), place, services);
  return {likeliest_cause(attendance, trial, place, services)};
}

}  // namespace presto
