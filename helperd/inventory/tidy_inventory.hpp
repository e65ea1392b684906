// The last touches that live and recorded inventories share.
#pragma once

#include <string>

#include "common/model/inventory.hpp"

namespace presto {

// Puts devices in PCI order, and forgets GPU UUIDs that are masked, zeroed or repeated.
void tidy_inventory(Inventory& inventory);

// The prefix of an InfiniBand port's first GID; empty while the port has none.
std::string subnet_prefix_of(const std::string& gid);

// From DMI's system vendor and product name; empty outside EC2.
std::string ec2_instance_type(const std::string& vendor, const std::string& product);

}  // namespace presto
