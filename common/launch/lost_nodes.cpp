#include "common/launch/lost_nodes.hpp"

#include "common/base/format.hpp"

namespace presto {
namespace {

std::vector<int> nodes_without_slurmd(const LaunchPlace& place, NodeServices& services,
                                      const std::function<std::string(int)>& address_of) {
  std::vector<std::string> addresses(static_cast<std::size_t>(place.nodes));
  try {
    for (int node = 0; node < place.nodes; ++node) addresses[node] = address_of(node);
  } catch (const ExchangeBroken&) {  // NOLINT(bugprone-empty-catch): this node's own can still be tried
  }
  addresses[place.node] = "127.0.0.1";
  return services.find_absent_slurmds(addresses);
}

}  // namespace

Findings explain_lost_nodes(const Attendance& attendance, const LaunchPlace& place, NodeServices& services,
                            const std::function<std::string(int node)>& address_of) {
  const auto seconds = place.request.timeout.count();
  const auto at = [&](const std::vector<int>& nodes, Finding finding) {
    const std::vector<std::string> names = services.node_names();
    for (const int node : nodes) finding.nodes.push_back(names.at(static_cast<std::size_t>(node)));
    return Findings{finding};
  };
  if (!attendance.silent.empty()) {
    return at(attendance.silent,
              make_finding(Code::node_silent, text("no word from the plugin within {} s", seconds),
                           "The node is down or hung, does not load the plugin, or has an earlier plugin "
                           "that holds up all its tasks: run "
                           "presto-slots doctor there. If it is only slow, raise --presto-timeout."));
  }
  const std::vector<int> away =
      attendance.behind.empty() ? nodes_without_slurmd(place, services, address_of) : attendance.behind;
  if (!away.empty()) {
    return at(away,
              make_finding(Code::slurmd_away,
                           text("slurmd did not pass on the other nodes' messages within {} s", seconds),
                           "See whether it runs there (systemctl status slurmd), and start the step again."));
  }
  if (!attendance.srun_answers) {
    return {make_finding(Code::srun_silent,
                         text("srun did not pass on the nodes' messages within {} s", seconds),
                         "It is stopped, or waits for a node whose slurmd does not answer. See sinfo -R, and "
                         "start the step again.")};
  }
  return {
      make_finding(Code::node_silent, text("the nodes did not all answer within {} s", seconds),
                   "A node or the network was too slow. Start the step again, or raise --presto-timeout.")};
}

}  // namespace presto
