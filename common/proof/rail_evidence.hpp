// What the rails' own counters say of a proof whose legs have all passed.
#pragma once

#include <optional>

#include "common/proof/legs.hpp"

namespace presto {

// UCX may leave one of a slot's several rails unused. This is the round that tries the first such rail alone.
std::optional<Round> round_for_unused_rail(const Proof& proof);

// Names rails whose counters never showed a payload, and ports that run below those of other nodes.
Findings judge_rail_readings(const Proof& proof);

// For rails that went down or counted many errors in any round, which may be why a leg failed.
Findings judge_rail_errors(const Proof& proof);

}  // namespace presto
