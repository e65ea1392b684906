// Which network devices an internal address can come from.
#pragma once

#include <string>
#include <vector>

#include "common/model/own_addresses.hpp"
#include "common/placement/partial_plan.hpp"

namespace presto {

// Up, not ignored, and with an address as far as the inventory can tell.
bool can_carry_address(const PartialPlan& partial, const NetDevice& device);

// The node's own address if the device has that, else its first.
AddressSource preferred_address_of(const PartialPlan& partial, const NetDevice& device);

// The node's own address and the interface that has it; failing that, the primary one's. May have no device.
AddressSource node_address_source(const PartialPlan& partial);

// The device that traffic of the node's own address leaves by; failing that a card, any other device, or the
// loopback. May be null.
const NetDevice* primary_net_device(const PartialPlan& partial);

// What --presto-address allows a slot; never empty. Throws Refusal.
std::vector<AddressSource> requested_address_sources(const PartialPlan& partial, int slot);

}  // namespace presto
