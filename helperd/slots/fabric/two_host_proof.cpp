#include "helperd/slots/fabric/two_host_proof.hpp"

#include <unistd.h>

#include "common/base/format.hpp"
#include "common/model/ports.hpp"
#include "common/placement/peer_routes.hpp"
#include "common/proof/judge.hpp"
#include "common/proof/schedule.hpp"
#include "common/system/counter_files.hpp"
#include "common/system/files.hpp"
#include "common/system/routes.hpp"
#include "helperd/host/ports_free.hpp"

namespace presto {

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
  // An old UCX crashes unless both ends do alike.
  const int keeps_to_route = std::ranges::max(of_both(plan.slots.front().keeps_to_route ? 1 : 0));
  for (Slot& slot : plan.slots) slot.keeps_to_route = keeps_to_route > 0;
  trial_.request.slots = plan.slots;
  trial_.findings += plan.findings;

  Round round = schedule(2, true).front();
  round.within_nodes = false;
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

// A launch reads no counters of TCP cards, as UCX is free to leave one unused.
NodeResult TwoHostProof::try_legs(const Round& round) {
  std::map<std::string, RailCounters> counted;
  for (const std::string& card :
       is_rdma(trial_.request.fabric) ? std::vector<std::string>{} : rails_of(trial_.request))
    counted[card] = read_interface_counters(card);
  const ProofNode& other = proof_.nodes[1 - own_];
  NodeResult result = session_->try_legs(round, other, other, timeout_);
  for (auto& [card, counters] : counted) counters = read_interface_counters(card) - counters;
  for (const RailReading& reading : result.rails) counted[reading.rail] = reading.counted;
  if (proof_.rounds.empty()) counted_ = std::move(counted);
  return result;
}

RailCounters TwoHostProof::counted_on(const std::string& rail) const {
  return counted_.contains(rail) ? counted_.at(rail) : RailCounters{};
}

// True, on both hosts, if it failed in a way that other addresses might mend.
bool TwoHostProof::attempt(int megabytes) {
  proof_ = {};
  const std::vector<Round> planned{agree_on_first_round(megabytes)};
  const int lacks_route =
      std::ranges::count(trial_.findings, Code::address_unreachable, &Finding::code) > 0 ? 1 : 0;
  if (std::ranges::max(of_both(lacks_route)) > 0) {
    if (lacks_route == 0) {
      trial_.findings +=
          make_finding(Code::address_unreachable, "the other host has no route to this one's addresses",
                       "Add a route there, or choose a network that both share with --address.");
    }
    return true;
  }
  if (has_error(trial_.findings) || !listen(planned.front())) return false;
  for (ProofJudgement judgement{.next = planned.front()};;) {
    const Round round = *judgement.next;
    if (round.fresh_probes && !listen(round)) return false;
    proof_.rounds.push_back({round, of_both(try_legs(round))});
    judgement = judge(proof_, planned);
    if (judgement.next) continue;
    trial_.findings += std::move(judgement.findings);
    return judgement.blames_addresses;
  }
}

void TwoHostProof::run(int megabytes) {
  const Findings before = trial_.findings;
  if (!attempt(megabytes) || std::ranges::max(of_both(trial_.on_node_address.size())) == 0) return;
  const Finding taken =
      node_address_taken(std::ranges::find(trial_.findings, Severity::error, &Finding::severity)->message);
  session_.reset();
  trial_.findings = before;
  if (!trial_.on_node_address.empty()) trial_.request.slots = trial_.on_node_address;
  attempt(megabytes);
  if (!has_error(trial_.findings)) trial_.findings += taken;
}

}  // namespace presto
