#include <cerrno>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"
#include "common/system/child_output.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/files.hpp"
#include "helperd/inventory/discovery.hpp"
#include "helperd/inventory/portable_xml.hpp"
#include "helperd/inventory/recorded_devices.hpp"

namespace presto {
namespace {

constexpr std::chrono::seconds parse_time_limit{15};

[[noreturn]] void refuse_topology(const std::string& path, std::string_view fault) {
  throw Refusal(make_finding(Code::topology_invalid, text("topology file {} {}", path, fault),
                             "Record one on the machine with: lstopo --whole-io --of xml FILE"));
}

std::string read_topology_xml(const std::string& path) {
  const std::optional<std::string> content = read_file(path, max_topology_bytes);
  if (!content && errno == EFBIG)
    refuse_topology(path, text("is larger than {} MiB", max_topology_bytes >> 20U));
  if (!content && errno == EINVAL) refuse_topology(path, "is not a regular file");
  if (!content) refuse_topology(path, "cannot be read: " + describe_errno(errno));
  if (trim(*content).empty()) refuse_topology(path, "is empty");
  if (content->find("<topology") == std::string::npos) refuse_topology(path, "is not hwloc XML");
  if (content->find("</topology>") == std::string::npos) refuse_topology(path, "is cut short");
  return portable_xml(*content);
}

// hwloc asserts, and can crash, on XML that is well formed but makes no sense as a machine.
std::optional<std::string> parse_in_child(const std::string& xml) {
  const auto parse = [&](int output) {
    std::optional<Topology> topology = Topology::from_xml(xml);
    return topology && write_all(output, dump_json(inventory_of_recording(*topology)));
  };
  const ChildOutput json = output_of_child(parse, Deadline(parse_time_limit));
  return json.succeeded && !json.bytes.empty() ? std::optional(json.bytes) : std::nullopt;
}

}  // namespace

Inventory load_inventory(const std::string& path) {
  const std::optional<std::string> json = parse_in_child(read_topology_xml(path));
  if (!json)
    refuse_topology(path, text("is damaged, or of a format that hwloc {} does not read", HWLOC_VERSION));
  Inventory inventory = parse_json(*json).get<Inventory>();
  if (inventory.cores.empty()) refuse_topology(path, "lists no CPUs");
  return inventory;
}

}  // namespace presto
