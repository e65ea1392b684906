// What only the cards themselves, or their driver, can tell. Both can hang, so a child with a deadline asks.
#pragma once

#include <string>
#include <string_view>

#include "common/model/inventory.hpp"

namespace presto {

// Marks the ports that manage NVSwitches, and fills in the verbs devices of each DMA function.
void read_card_details(Inventory& inventory);

// A read-only field, such as "V3", of a function's vital product data; empty if they lack it.
std::string vpd_field(std::string_view vpd, std::string_view keyword);

}  // namespace presto
