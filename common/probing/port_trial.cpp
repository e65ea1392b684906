#include "common/probing/port_trial.hpp"

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/ports.hpp"
#include "common/system/tcp_sockets.hpp"

namespace presto {

PortTrial::PortTrial(const ProofNode& target, const std::vector<Leg>& legs, const Deadline& deadline)
    : target_(target) {
  std::vector<Place> places;
  for (const Leg& leg : legs)
    places.emplace_back(target.slots[leg.to_slot].address, target.slots[leg.to_slot].http_port);
  try_places(places, deadline);
}

void PortTrial::try_spare_port(const Deadline& deadline) {
  std::vector<Place> places;
  for (const auto& [place, failure] : failures_) places.emplace_back(place.first, target_.spare_port);
  try_places(places, deadline);
  // A first answer may be lost on the way, and explain() has more patience.
  for (const Place& place : places) {
    if (failure_at(place) != 0) blocks_spare_port_.insert(place.first);
  }
  for (const std::string& address : blocks_spare_port_) failures_.erase({address, target_.spare_port});
}

void PortTrial::try_places(const std::vector<Place>& places, const Deadline& deadline) {
  std::vector<Endpoint> endpoints;
  for (const Place& place : places) {
    if (failures_.try_emplace(place).second) endpoints.push_back({place.first, place.second});
  }
  const std::vector<int> failures = try_connections(endpoints, deadline);
  for (std::size_t i = 0; i < endpoints.size(); ++i)
    failures_[{endpoints[i].address, endpoints[i].port}] = failures[i];
}

int PortTrial::failure_at(const Place& place) const {
  const auto found = failures_.find(place);
  return found == failures_.end() ? 0 : found->second;
}

void PortTrial::explain(std::vector<LegResult>& legs, bool ucx_listens_on_tcp, const Deadline& deadline) {
  std::vector<Place> places;
  for (const LegResult& leg : legs) {
    const ProofSlot& slot = target_.slots.at(leg.to_slot);
    const bool never_connected = leg.outcome == LegOutcome::silent || leg.outcome == LegOutcome::setup_failed;
    if (never_connected && ucx_listens_on_tcp)
      places.emplace_back(slot.address, slot.http_port + ucx_port_offset);
    if (never_connected || failure_at({slot.address, slot.http_port}) != 0)
      places.emplace_back(slot.address, target_.spare_port);
  }
  try_places(places, deadline);
  for (LegResult& leg : legs) {
    const ProofSlot& slot = target_.slots[leg.to_slot];
    leg.spare_port_blocked =
        blocks_spare_port_.contains(slot.address) && failure_at({slot.address, slot.http_port}) == 0;
    for (const int port : {slot.http_port, slot.http_port + ucx_port_offset}) {
      const int failure = failure_at({slot.address, port});
      if (failure == 0) continue;
      const bool another_is_open = failure_at({slot.address, target_.spare_port}) == 0 ||
                                   failure_at({slot.address, slot.http_port}) == 0;
      leg.outcome = another_is_open ? LegOutcome::port_blocked : LegOutcome::host_unreachable;
      leg.error = text("port {}: {}", port, describe_errno(failure));
      break;
    }
  }
}

}  // namespace presto
