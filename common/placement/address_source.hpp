// Which network devices an internal address can come from.
#pragma once

#include <string>
#include <vector>

#include "common/model/own_addresses.hpp"
#include "common/placement/draft.hpp"

namespace presto {

// Up, not ignored, and with an address as far as the inventory can tell.
bool can_carry_address(const Draft& draft, const NetDevice& device);

// The node's own address if the device has that, else its first.
AddressSource preferred_address_of(const Draft& draft, const NetDevice& device);

// The node's own address and the interface that has it; failing that, the primary one's. May have no device.
AddressSource node_address_source(const Draft& draft);

// The device that traffic of the node's own address leaves by; failing that a card, any other device, or the
// loopback. May be null.
const NetDevice* primary_net_device(const Draft& draft);

// What --presto-address allows a slot; never empty. Throws Refusal.
std::vector<AddressSource> requested_address_sources(const Draft& draft, int slot);

}  // namespace presto
