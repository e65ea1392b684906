#include "helperd/inventory/tidy_inventory.hpp"

#include <algorithm>
#include <map>

#include "helperd/inventory/pci_function.hpp"

namespace presto {
namespace {

bool is_real_uuid(const std::string& uuid) {
  return uuid.starts_with("GPU-") && uuid.find_first_not_of("0123456789abcdef-", 4) == std::string::npos &&
         uuid.find_first_not_of("0-", 4) != std::string::npos;
}

}  // namespace

void tidy_inventory(Inventory& inventory) {
  const auto sort_by = [](auto& devices, auto key) {
    std::sort(devices.begin(), devices.end(),
              [&](const auto& one, const auto& other) { return key(one) < key(other); });
  };
  // Shorter names first puts efa_2 before efa_10, and an interface before its VLANs.
  sort_by(inventory.gpus, [](const Gpu& gpu) { return pci_order(gpu.pci); });
  sort_by(inventory.rdma_ports, [](const RdmaPort& port) {
    return std::tuple(pci_order(port.pci), port.device.size(), std::string_view(port.device), port.port);
  });
  sort_by(inventory.net_devices, [](const NetDevice& device) {
    return std::tuple(pci_order(device.pci), device.name.size(), std::string_view(device.name));
  });

  std::map<std::string, int> uses;
  for (const Gpu& gpu : inventory.gpus) ++uses[gpu.uuid];
  for (Gpu& gpu : inventory.gpus) {
    if (!is_real_uuid(gpu.uuid) || uses[gpu.uuid] > 1) gpu.uuid.clear();
  }
}

std::string subnet_prefix_of(const std::string& gid) {
  constexpr std::string_view none = "0000:0000:0000:0000";
  return gid.starts_with(none) ? "" : gid.substr(0, none.size());
}

std::string ec2_instance_type(const std::string& vendor, const std::string& product) {
  const bool looks_like_type =
      product.find('.') != std::string::npos && product.find(' ') == std::string::npos;
  return looks_like_type && (vendor.empty() || vendor.starts_with("Amazon")) ? product : "";
}

}  // namespace presto
