#include "common/preparation/prepare.hpp"

#include <algorithm>

#include "common/base/format.hpp"
#include "common/placement/link_health.hpp"
#include "common/placement/peer_routes.hpp"
#include "common/placement/planner.hpp"
#include "common/placement/slurm_context.hpp"
#include "common/worker/ucx_profile.hpp"
#include "common/worker/worker_environment.hpp"

namespace presto {
namespace {

bool is_ipv6(const std::string& address) {
  return address.find(':') != std::string::npos;
}

// Gives a slot the IPv4 address of its interface, unless the user has named another. False if one keeps IPv6.
bool prefer_ipv4(Plan& plan, const Request& request, const Inventory& inventory) {
  for (Slot& slot : plan.slots) {
    const auto device = std::ranges::find(inventory.net_devices, slot.address_device, &NetDevice::name);
    if (!is_ipv6(slot.address) || device == inventory.net_devices.end() ||
        std::ranges::any_of(request.addresses, is_ipv6))
      continue;
    const auto other = std::ranges::find_if_not(device->addresses, is_ipv6);
    if (other == device->addresses.end()) continue;
    slot.address = other->substr(0, other->find('/'));
    slot.prefix_length = std::stoi(other->substr(other->find('/') + 1));
  }
  return std::ranges::none_of(plan.slots, is_ipv6, &Slot::address);
}

// UCXX listens on IPv4 alone.
Plan plan_for_exchange(Request request, const Inventory& inventory, const Grant& grant, const Site& site) {
  Plan planned = plan(request, inventory, grant, site);
  if (planned.fabric == Fabric::off || request.engine == Engine::java ||
      prefer_ipv4(planned, request, inventory))
    return planned;
  const std::string cause =
      text("the address on {} is IPv6, and Presto's UCX exchange listens only on IPv4",
           std::ranges::find_if(planned.slots, is_ipv6, &Slot::address)->address_device);
  if (addresses_are_defaults(request, planned.fabric)) {
    request.node_address = true;
    Plan other = plan(request, inventory, grant, site);
    if (!other.slots.empty() && prefer_ipv4(other, request, inventory)) {
      other.findings += node_address_taken(cause);
      return other;
    }
  }
  planned.findings +=
      make_finding(Code::address_is_ipv6, cause,
                   "Name an interface or a network with IPv4 in --presto-address, or let the workers "
                   "exchange over HTTP with --presto-ucx=off.");
  return planned;
}

Findings check_gpus_are_there(const Request& request, const Inventory& inventory, const Environment& user) {
  const std::string given = value_of(user, in_srun_step(user) ? "SLURM_STEP_GPUS" : "SLURM_JOB_GPUS");
  if (given.empty() || !inventory.gpus.empty() || inventory.recorded || !request.gpus ||
      request.engine == Engine::java)
    return {};
  return {make_finding(
      Code::gpus_without_driver, "Slurm gave the job GPUs, but NVIDIA's driver has none on this node",
      "See with lspci -k whether nouveau or vfio-pci holds them, and load the nvidia module. For CPU "
      "workers, give --presto-gpus=off.")};
}

// With GPUs bound to each task, ConstrainDevices=yes lets a task open only its own.
void mark_hidden_gpus(Plan& plan, const Inventory& inventory, const Grant& grant) {
  const auto is_hidden = [&](const Slot& slot) {
    const auto gpu = std::ranges::find(inventory.gpus, slot.gpu->pci, &Gpu::pci) - inventory.gpus.begin();
    return std::ranges::any_of(
        grant.task_gpus, [&](const TaskGpus& task) { return !task.visible.contains(static_cast<int>(gpu)); });
  };
  if (plan.slots.size() < 2 || !plan.slots.front().gpu || std::ranges::none_of(plan.slots, is_hidden)) return;
  for (Slot& slot : plan.slots) slot.gpu->hidden = true;
  if (plan.fabric == Fabric::off) return;
  plan.findings +=
      make_finding(Code::gpus_hidden,
                   "Slurm hides the workers' GPUs from each other, so they cannot use cuda_ipc or NVLink, "
                   "and the checks cannot try them all",
                   "Use --gpus-per-node in place of --gpus-per-task, --ntasks-per-gpu or --gpu-bind.");
}

}  // namespace

Plan prepare(Request request, const Inventory& inventory, const Grant& grant, const Site& site,
             const Environment& user) {
  if (request.workers == 0) request.workers = natural_worker_count(request, inventory, grant, site);
  const bool is_nvlink = request.fabric == Fabric::nvlink;
  request.fabric = fabric_of_rails(request.fabric);
  Plan prepared = plan_for_exchange(request, inventory, grant, site);
  if (is_nvlink) {
    prepared.fabric = Fabric::nvlink;
    // The network cards carry no GPU memory then.
    std::erase_if(prepared.findings, [](const Finding& finding) { return finding.code == Code::rail_far; });
  }
  prepared.findings += check_gpus_are_there(request, inventory, user);
  mark_hidden_gpus(prepared, inventory, grant);
  if (is_nvlink && !has_error(prepared.findings) &&
      (!prepared.slots.front().gpu || prepared.slots.front().gpu->hidden)) {
    prepared.findings +=
        make_finding(Code::nvlink_unavailable, "NVLink needs GPU workers that can open each other's GPUs",
                     "Ask Slurm for GPUs with --gpus-per-node, or name another fabric in --presto-ucx.");
  }
  prepared.findings += check_grant_size(inventory, grant, request.workers, user);
  for (Slot& slot : prepared.slots) {
    const auto index = static_cast<std::size_t>(slot.index);
    if (!grant.http_ports.empty()) slot.http_port = grant.http_ports.at(index);
    if (!slot.partition_keys.empty())
      keep_to_named_partition(slot, slot_environment(prepared.fabric, slot, site, user), user);
    // Unbound workers keep the CPUs that Slurm, or whoever started them, has bound them to.
    if (request.bind == Bind::off && !grant.bound_cpus.empty())
      slot.cpus = grant.bound_cpus.at(grant.bound_cpus.size() == 1 ? 0 : index);
  }
  const auto widest =
      std::ranges::max_element(prepared.slots, {}, [](const Slot& slot) { return slot.rails.size(); });
  if (widest != prepared.slots.end())
    prepared.findings += check_user_environment(prepared.fabric, *widest, site, user);
  prepared.findings = merge_findings(std::move(prepared.findings));
  if (has_error(prepared.findings)) prepared.slots.clear();
  return prepared;
}

}  // namespace presto
