#include "helperd/slots/status/status_views.hpp"

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/model/ports.hpp"
#include "common/placement/fabric_ports.hpp"
#include "common/placement/ignored_devices.hpp"
#include "common/placement/link_health.hpp"
#include "common/placement/plan_table.hpp"
#include "common/placement/planner.hpp"

namespace presto {
namespace {

using StatusRows = std::vector<std::vector<std::string>>;

std::string age_in_words(std::int64_t seconds) {
  constexpr std::int64_t minute = 60;
  constexpr std::int64_t hour = 60 * minute;
  constexpr std::int64_t day = 24 * hour;
  if (seconds < 2 * minute) return text("{} s", std::max<std::int64_t>(seconds, 0));
  if (seconds < 2 * hour) return text("{} min", seconds / minute);
  return seconds < 2 * day ? text("{} h", seconds / hour) : text("{} days", seconds / day);
}

// A table of headings alone is left out.
std::string status_table(StatusRows rows) {
  if (rows.size() == 1) return {};
  for (auto& row : rows) std::replace(row.begin(), row.end(), std::string(), std::string("-"));
  return '\n' + join(align_columns(rows), "\n") + '\n';
}

std::string status_summary(const StatusAnswer& status, std::int64_t now) {
  const Inventory& node = status.inventory;
  std::string health = "being checked";
  if (status.checked) {
    health = status.health.empty() ? "no RDMA rail to check"
                                   : text("{} checked {} ago", counted(status.health.size(), "rail"),
                                          age_in_words(now - *status.checked));
  }
  const StatusRows rows{
      {"daemon", text("presto-helperd {}, up for {}", status.version, age_in_words(now - status.started))},
      {"node", text("{}{}, {}, {}", node.instance_type.empty() ? "" : node.instance_type + ", ",
                    counted(node.cores.size(), "core"), counted(node.numa_nodes.size(), "NUMA node"),
                    counted(node.gpus.size(), "GPU"))},
      {"address", node.node_address.address.empty()
                      ? "unknown"
                      : text("{} through {}: {}", node.node_address.address, node.node_address.device,
                             node.node_address.reason)},
      {"health", health},
      {"ports", text("{}-{}, {} leased", status.site.first_port, status.site.last_port,
                     counted(leased_block_count(status), "block"))}};
  return join(align_columns(rows), "\n") + '\n';
}

std::vector<LeftOutPort> left_out_by_default(const StatusAnswer& status) {
  return ports_left_out(status.inventory,
                        choose_fabric_ports(status.inventory, status.site, Fabric::automatic));
}

std::string hardware_tables(const StatusAnswer& status) {
  StatusRows memory{{"NUMA", "SOCKET", "CPUS", "MEMORY", "HUGE PAGES"}};
  for (const NumaNode& node : status.inventory.numa_nodes) {
    memory.push_back({std::to_string(node.id), std::to_string(node.socket), node.cpus.str(),
                      text("{:.1f} GB", static_cast<double>(node.memory_bytes) / (1U << 30U)),
                      node.huge_page_bytes > 0
                          ? text("{:.1f} GB", static_cast<double>(node.huge_page_bytes) / (1U << 30U))
                          : ""});
  }
  StatusRows gpus{{"GPU", "NUMA", "UUID"}};
  for (const Gpu& gpu : status.inventory.gpus)
    gpus.push_back({gpu.pci, gpu.locality.numa_nodes.str(), gpu.uuid});
  StatusRows rails{{"RAIL", "FABRIC", "PCI", "NUMA", "RATE", "INTERFACE", "CONDITION"}};
  for (const RdmaPort& port : status.inventory.rdma_ports) {
    rails.push_back({port.name(), std::string(is_rdma(port.fabric) ? name_of(port.fabric) : "other"),
                     port.pci, port.locality.numa_nodes.str(),
                     port.rate_gbps > 0 ? text("{:g} Gb/s", port.rate_gbps) : "", join(port.net_devices, ","),
                     std::string(rail_condition(status, port))});
  }
  StatusRows interfaces{{"INTERFACE", "STATE", "ADDRESSES"}};
  for (const NetDevice& device : status.inventory.net_devices) {
    interfaces.push_back({device.name,
                          text("{}{}", device.down ? "down" : "up", device.primary ? ", primary" : ""),
                          join(device.addresses, " ")});
  }
  return status_table(memory) + status_table(gpus) + status_table(rails) +
         render_left_out(left_out_by_default(status)) + status_table(interfaces);
}

std::string lease_table(const StatusAnswer& status, std::int64_t now) {
  StatusRows rows{{"STEP", "UID", "AGE", "WORKERS", "PORTS"}};
  for (const auto& [blocks, holder] : status.leases) {
    IdSet ports;
    for (const int block : blocks) {
      if (block < 0 || block > highest_port) continue;
      for (int port = block; port < block + port_stride; ++port) ports.insert(port);
    }
    std::vector<std::string> row{"others", "", "", std::to_string(blocks.size()), ports.str()};
    if (holder) {
      row[0] = text("{}.{}", holder->job_id, holder->step_id);
      row[1] = std::to_string(holder->user_id);
      row[2] = age_in_words(now - holder->since);
    }
    rows.push_back(std::move(row));
  }
  return status_table(std::move(rows));
}

std::string history_table(const StatusAnswer& status, std::int64_t now) {
  constexpr std::size_t most_shown = 10;
  StatusRows rows{{"BLAMED", "STEP", "UID", "SEVERITY", "CODE", "SEEN"}};
  for (auto entry = status.history.rbegin(); entry != status.history.rend() && rows.size() <= most_shown;
       ++entry) {
    rows.push_back({age_in_words(now - entry->time) + " ago",
                    entry->job_id ? text("{}.{}", *entry->job_id, entry->step_id.value_or(0)) : "others",
                    entry->user_id ? std::to_string(*entry->user_id) : "", entry->severity, entry->code,
                    entry->message.value_or("")});
  }
  const std::size_t more = status.history.size() - (rows.size() - 1);
  return status_table(std::move(rows)) + (more > 0 ? text("--json has {} more.\n", more) : "");
}

}  // namespace

Findings status_findings(const StatusAnswer& status) {
  Findings findings = status.findings;
  findings += missing_rails(status.inventory, status.site);
  findings += choose_fabric_ports(status.inventory, status.site, Fabric::automatic).findings;
  findings += judge_links_of_node(status.inventory, status.site);
  return merge_findings(findings += findings_of(status.health));
}

std::string_view rail_condition(const StatusAnswer& status, const RdmaPort& port) {
  if (site_ignores(status.site, {port.name(), port.device, port.pci})) return "ignored";
  if (!is_rdma(port.fabric)) return "unusable";
  if (port.down) return "down";
  for (const RailHealth& health : status.health) {
    if (health.rail == port.name()) return has_error(health.findings) ? "faulty" : "sound";
  }
  return "unchecked";
}

std::size_t leased_block_count(const StatusAnswer& status) {
  std::size_t count = 0;
  for (const LeaseStatus& lease : status.leases) count += lease.http_ports.size();
  return count;
}

std::string status_as_text(const StatusAnswer& status, std::int64_t now) {
  return status_summary(status, now) + hardware_tables(status) + lease_table(status, now) +
         history_table(status, now);
}

std::string status_as_json(const std::optional<StatusAnswer>& status, const Findings& findings) {
  Json output{{"version", 1}, {"daemon", nullptr}};
  if (status) {
    const Json all = *status;
    for (const char* key : {"version", "started", "config", "counters"}) output["daemon"][key] = all.at(key);
    for (const char* key : {"inventory", "site", "checked", "health", "leases", "history"})
      output[key] = all.at(key);
    output["left_out"] = left_out_by_default(*status);
  }
  output["findings"] = findings;
  return dump_json(output, 2) + '\n';
}

}  // namespace presto
