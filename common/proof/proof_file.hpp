// proof.json: every leg of a step's proof, kept in the run folder.
#pragma once

#include <string>
#include <string_view>

#include "common/proof/legs.hpp"

namespace presto {

inline constexpr std::string_view proof_file_name = "proof.json";

// A leg stands once for each slot of the group that it was made for.
std::string render_proof_file(const Proof& proof);

}  // namespace presto
