// What a node's interfaces say about an address or a route.
#pragma once

#include <optional>
#include <string>

#include "common/base/ip_address.hpp"
#include "common/model/inventory.hpp"
#include "common/model/route.hpp"

namespace presto {

struct AddressSource {
  const NetDevice* device = nullptr;
  std::string address;  // "10.0.0.5/24"; empty in a recorded topology
};

const NetDevice* find_net_device(const Inventory& inventory, std::string_view name);

// The interface that is up and has `address`, which is given without a prefix length.
std::optional<AddressSource> holder_of(const Inventory& inventory, const std::string& address);

// 127.0.0.0/8 and ::1, with or without a prefix length.
bool is_loopback_address(const std::string& address);

// The address that this node has toward `host`, to which the kernel gave `route`. Nothing where that tells no
// more than the default route does. `host` may be the node itself.
std::optional<NodeAddress> address_toward(const Inventory& inventory, const std::string& host,
                                          const Route& route);

// One of the node's own addresses, with the interface that its traffic leaves by.
NodeAddress as_node_address(const Inventory& inventory, const AddressSource& source);

}  // namespace presto
