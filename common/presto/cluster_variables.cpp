#include "common/presto/cluster_variables.hpp"

#include <algorithm>
#include <filesystem>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/presto/main_files.hpp"
#include "common/system/files.hpp"

namespace presto {
namespace {

// Enough for a heap of 31 GB, the largest with which the JVM still compresses its pointers.
constexpr std::uint64_t most_default_coordinator_bytes = std::uint64_t{39} << 30U;

bool is_coordinators(const std::string& node, const Environment& environment) {
  return !node.empty() && node == value_of(environment, coordinator_node_variable);
}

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
  if (!is_coordinators(node, environment)) return 0;
  double total = 0;
  for (const Slot& slot : plan.slots) total += static_cast<double>(slot.memory_bytes);
  if (total == 0) return 0;
  const std::int64_t asked_mb = parse_integer(value_of(environment, coordinator_memory_variable)).value_or(0);
  const double taken =
      asked_mb > 0 ? static_cast<double>(asked_mb) * (1U << 20U)
                   : static_cast<double>(default_coordinator_bytes(static_cast<std::uint64_t>(total)));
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

std::uint64_t default_coordinator_bytes(std::uint64_t node_bytes) {
  return std::min(node_bytes / 4, most_default_coordinator_bytes);
}

void write_coordinator_note(const std::string& node, CoordinatorNote note, const std::string& etc,
                            const Environment& environment) {
  if (!is_coordinators(node, environment)) return;
  const std::string config = read_file(text("{}/{}", etc, config_file), max_template_bytes).value_or("");
  note.cudf_exchange = parse_properties(config, Engine::native, "").get("cudf.exchange") == "true";
  write_private_file(value_of(environment, coordinator_note_variable),
                     text("{} {} {:d}", note.workers, note.node_bytes, note.cudf_exchange));
}

std::optional<CoordinatorNote> read_coordinator_note(const std::string& path) {
  const std::filesystem::path file = path;
  if (!holds_file(file.parent_path(), file.filename().string())) return std::nullopt;
  const std::vector<std::string> words = split(read_attribute(path), ' ');
  if (words.size() != 3) return std::nullopt;
  return CoordinatorNote{parse_integer(words[0]).value_or(0),
                         static_cast<std::uint64_t>(parse_integer(words[1]).value_or(0)), words[2] == "1"};
}

}  // namespace presto
