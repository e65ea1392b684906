// Names that srun keeps for a step. Its watch and the nodes look for them.
#pragma once

#include <cstddef>
#include <string>

namespace presto {

// From the nodes.
inline constexpr const char* sign_plugin_acts = "presto-acts";  // some node has the plugin
inline constexpr const char* sign_step_abandoned =
    "presto-abandon";                                          // a task will not end: do not wait for it
inline constexpr const char* sign_refusal = "presto-refusal";  // its value is the start of the message

// A mesh has come this many twentieths of its way.
inline constexpr int progress_steps = 20;
inline std::string sign_of_progress(int step) {
  return "presto-progress" + std::to_string(step);
}

// A node is there. Its value is the round at whose fence it gave up, or this while it waits at the first.
inline std::string name_of_presence(int node) {
  return "presto-present" + std::to_string(node);
}
inline constexpr const char* waiting_at_first_fence = "first";

// From srun: some nodes may not have begun. Then, from srun or a node that has waited: they have.
inline constexpr const char* sign_nodes_awaited = "presto-awaited";
inline constexpr const char* sign_all_begun = "presto-begun";

inline constexpr std::size_t max_sign_bytes = 1000;

// PMI2 ends a value at a semicolon, so this stands in its place. No record or message has it.
inline constexpr char semicolon_in_pmi = '\x1f';

}  // namespace presto
