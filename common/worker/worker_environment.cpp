#include "common/worker/worker_environment.hpp"

#include <strings.h>

#include <algorithm>
#include <cctype>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/ports.hpp"
#include "common/worker/ucx_profile.hpp"

namespace presto {
namespace {

constexpr const char* setup_priority = "UCX_SOCKADDR_TLS_PRIORITY";

// What a worker finds in a variable, and who can change that.
struct UcxSetting {
  std::string name;
  std::string value;
  bool is_users = false;

  UcxSetting(const std::string& variable, const Environment& ours, const Environment& user)
      : name(variable), value(value_of(user, variable)), is_users(!value.empty()) {
    if (!is_users) value = value_of(ours, variable);
  }

  std::string fix() const {
    return is_users ? text("Unset {} to get the fabric's profile, or correct it.", name)
                    : text("Ask the admin to correct {} in the UCX profile in helperd.toml.", name);
  }

  bool leaves_out_tcp() const { return !value.empty() && !transports_admit(value, Fabric::tcp); }

  bool is_off() const {
    return std::ranges::any_of(std::initializer_list<const char*>{"n", "no", "off", "0"},
                               [&](const char* word) { return ::strcasecmp(value.c_str(), word) == 0; });
  }
};

// UCX sets up a connection over the interface of the kernel's route to the peer, and refuses one that this
// list lacks.
std::string net_devices_of(const Slot& slot) {
  std::vector<std::string> devices = slot.rails;
  const auto add = [&](const std::string& device) {
    if (!device.empty() && std::ranges::count(devices, device) == 0) devices.push_back(device);
  };
  add(slot.address_device);
  std::ranges::for_each(slot.route_devices, add);
  return join(devices, ",");
}

Environment ucx_environment(Fabric fabric, const Slot& slot, const Site& site, const Environment& user) {
  if (fabric == Fabric::off) return {};
  Environment variables = ucx_profile(fabric, slot, site);
  std::erase_if(variables, [](const auto& variable) { return variable.second.empty(); });
  // Without the transport tcp only rdmacm can set up a connection, and the profile must not take it away.
  if (!sets_up_over_tcp_alone({}, fabric) && UcxSetting("UCX_TLS", variables, user).leaves_out_tcp() &&
      value_of(user, setup_priority).empty() && value_of(variables, setup_priority) == "tcp") {
    variables.erase(setup_priority);
  }
  for (auto& [name, value] : variables) {
    if (const std::string own = value_of(user, name); !own.empty()) value = own;
  }
  if (const std::string devices = net_devices_of(slot); !devices.empty())
    variables["UCX_NET_DEVICES"] = devices;
  if (!slot.gpu && slot.http_port != 0) {
    variables["VELOX_UCX_CPU_PORT"] = std::to_string(slot.http_port + ucx_port_offset);
  }
  return variables;
}

Findings check_transports(Fabric fabric, const UcxSetting& transports, const UcxSetting& priority) {
  if (!transports.value.empty() && !transports_admit(transports.value, fabric)) {
    const char* needed = fabric == Fabric::nvlink ? "cuda_ipc" : "tcp";
    if (is_rdma(fabric)) needed = fabric == Fabric::efa ? "srd" : "rc";
    return {make_finding(
        Code::ucx_tls_conflict,
        text("UCX_TLS={} shuts out {}, whose transport is {}", transports.value, title_of(fabric), needed),
        transports.fix())};
  }
  if (!transports.leaves_out_tcp()) return {};
  if (sets_up_over_tcp_alone(priority.value, fabric)) {
    return {make_finding(
        Code::ucx_tls_conflict,
        text("UCX_TLS={} leaves out tcp, the only way to set up a connection {}", transports.value,
             sets_up_over_tcp_alone({}, fabric) ? text("on {}", title_of(fabric))
                                                : text("with {}={}", priority.name, priority.value)),
        transports.fix())};
  }
  return {make_finding(
      Code::ucx_tls_no_tcp,
      text(
          "UCX_TLS={} leaves out tcp, so workers must connect through rdmacm: that reaches a peer only if "
          "the "
          "route to it takes one of the slot's own rails, and `presto-slots wait` may not find its listeners",
          transports.value),
      transports.fix())};
}

}  // namespace

std::uint64_t whole_gigabytes(std::uint64_t bytes) {
  return bytes >> 30U;
}

std::string presto_node_id(const std::string& node, int http_port) {
  std::string id = text("{}-{}", node, http_port);
  std::replace_if(
      id.begin(), id.end(), [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  return id;
}

Environment slot_environment(Fabric fabric, const Slot& slot, const Site& site, const Environment& user) {
  Environment variables = ucx_environment(fabric, slot, site, user);
  variables["PRESTO_LOCAL_WORKER_ID"] = std::to_string(slot.index);
  variables["PRESTO_NUMA_NODES"] = slot.numa_nodes.str();
  variables["PRESTO_CPUS"] = slot.cpus.str();
  variables["PRESTO_MEMORY_GB"] = std::to_string(whole_gigabytes(slot.memory_bytes));
  if (!slot.address.empty()) variables["PRESTO_INTERNAL_ADDRESS"] = slot.address;
  if (slot.http_port != 0) {
    variables["PRESTO_HTTP_PORT"] = std::to_string(slot.http_port);
    variables["PRESTO_UCX_PORT"] = std::to_string(slot.http_port + ucx_port_offset);
  }
  if (slot.gpu) {
    variables["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
    variables["CUDA_VISIBLE_DEVICES"] = slot.gpu->cuda_id;
  }
  return variables;
}

Environment worker_environment(const Worker& worker, const std::string& etc_folder, const Site& site,
                               const Environment& user) {
  Environment variables = slot_environment(worker.fabric, worker.slot, site, user);
  variables["PRESTO_WORKER_ID"] = std::to_string(worker.id);
  variables["PRESTO_NUM_WORKERS"] = std::to_string(worker.count);
  variables["PRESTO_NODE_ID"] = worker.node_id;
  if (!etc_folder.empty()) variables["PRESTO_ETC_DIR"] = etc_folder;
  return variables;
}

Findings check_user_environment(Fabric fabric, const Slot& slot, const Site& site, const Environment& user) {
  if (fabric == Fabric::off) return {};
  const Environment ours = ucx_environment(fabric, slot, site, user);
  const UcxSetting priority(setup_priority, ours, user);
  Findings findings = check_transports(fabric, {"UCX_TLS", ours, user}, priority);
  if (const std::string devices = value_of(user, "UCX_NET_DEVICES"); !devices.empty()) {
    findings += make_finding(Code::ucx_devices_replaced,
                             text("UCX_NET_DEVICES={} is replaced by each slot's own rails", devices),
                             "Unset UCX_NET_DEVICES. To choose rails by hand, use --presto-rails.");
  }
  const UcxSetting all_devices("UCX_CM_USE_ALL_DEVICES", ours, user);
  if (is_rdma(fabric) && all_devices.is_off() && sets_up_over_tcp_alone(priority.value, fabric)) {
    findings += make_finding(Code::ucx_setting_harmful,
                             text("with {}={}, UCX keeps to the address's device and sends over TCP, not {}",
                                  all_devices.name, all_devices.value, title_of(fabric)),
                             all_devices.fix());
  }
  const UcxSetting limit(ucx_device_limit, ours, user);
  if (is_rdma(fabric) &&
      parse_integer(limit.value).value_or(std::ssize(slot.rails)) < std::ssize(slot.rails)) {
    findings += make_finding(Code::ucx_setting_harmful,
                             text("with {}={}, UCX leaves out some of a worker's {} rails", limit.name,
                                  limit.value, slot.rails.size()),
                             limit.fix());
  }
  return findings;
}

std::string setting_against_host_staging(Fabric fabric, Slot slot, const Site& site,
                                         const Environment& user) {
  slot.host_staging = true;
  const UcxSetting types(ucx_staging_types, ucx_environment(fabric, slot, site, user), user);
  if (types.value.empty() || std::ranges::count(split(types.value, ','), "host") > 0) return {};
  return text("{}={} in {}", types.name, types.value, types.is_users ? "your environment" : "helperd.toml");
}

}  // namespace presto
