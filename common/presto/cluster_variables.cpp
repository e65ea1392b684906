#include "common/presto/cluster_variables.hpp"

#include <algorithm>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"

namespace presto {
namespace {

// Enough for a heap of 31 GB, the largest with which the JVM still compresses its pointers.
constexpr std::uint64_t most_default_coordinator_bytes = std::uint64_t{39} << 30U;

}  // namespace

Environment env_file_variables(const Environment& environment) {
  Environment variables;
  for (const auto& [name, value] : environment) {
    if (name.starts_with(env_file_prefix))
      variables[name.substr(std::string_view(env_file_prefix).size())] = value;
  }
  variables.erase("");
  return variables;
}

std::uint64_t set_aside_coordinator_memory(Plan& plan, const std::string& node,
                                           const Environment& environment) {
  if (node.empty() || node != value_of(environment, coordinator_node_variable)) return 0;
  double total = 0;
  for (const Slot& slot : plan.slots) total += static_cast<double>(slot.memory_bytes);
  if (total == 0) return 0;
  const std::int64_t asked_mb = parse_integer(value_of(environment, coordinator_memory_variable)).value_or(0);
  const double taken = asked_mb > 0
                           ? static_cast<double>(asked_mb) * (1U << 20U)
                           : std::min(total / 4, static_cast<double>(most_default_coordinator_bytes));
  if (taken > total * 3 / 4) {
    plan.findings += make_finding(
        Code::coordinator_memory_large, error_unless(taken < total),
        text("the coordinator takes {} MB of the {:.0f} MB here, which leaves {} for the workers", asked_mb,
             total / (1U << 20U), taken < total ? "little" : "nothing"),
        "Give the coordinator a smaller heap with --coordinator-heap, or remove -Xmx from its jvm.config.");
    if (taken >= total) return 0;
  }
  for (Slot& slot : plan.slots) {
    slot.memory_bytes -= static_cast<std::uint64_t>(static_cast<double>(slot.memory_bytes) * (taken / total));
  }
  return static_cast<std::uint64_t>(taken);
}

std::uint64_t default_coordinator_bytes(std::uint64_t kept_bytes) {
  return std::min(kept_bytes / 3, most_default_coordinator_bytes);
}

}  // namespace presto
