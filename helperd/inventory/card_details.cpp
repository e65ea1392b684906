#include "helperd/inventory/card_details.hpp"

#include <unistd.h>

#include <algorithm>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/card_models.hpp"
#include "common/system/child_output.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/files.hpp"
#include "common/system/installation.hpp"

namespace presto {
namespace {

constexpr std::chrono::seconds card_patience{2};

std::string vpd_path_of(const std::string& pci) {
  return text("/sys/bus/pci/devices/{}/vpd", pci);
}

std::string read_vpd(const std::string& pci) {
  constexpr std::size_t most_vpd_bytes = 32768;
  return read_file(vpd_path_of(pci), most_vpd_bytes).value_or("");
}

// Lines of "VERBS_DEVICE FACT", where a fact is "switches" or the sysfs path of the device's DMA function.
bool write_card_details(int output, const Inventory& inventory, const std::string& probe) {
  std::vector<std::string> serials;
  for (const DmaFunction& function : inventory.dma_functions)
    serials.push_back(vpd_field(read_vpd(function.pci), "V3"));
  for (const RdmaPort& port : inventory.rdma_ports) {
    const std::string vpd = read_vpd(port.pci);
    if (vpd.find("SW_MNG") != std::string::npos) write_all(output, text("{} switches\n", port.device));
    const auto same = std::ranges::find(serials, vpd_field(vpd, "V3"));
    if (same != serials.end() && !same->empty())
      write_all(output, text("{} /{}\n", port.device, inventory.dma_functions[same - serials.begin()].pci));
  }
  if (std::ranges::count(serials, "") == 0) return true;
  // Linux lets only root read vital product data. The driver tells the pairs to any user.
  ::dup2(output, STDOUT_FILENO);
  ::execl(probe.c_str(), probe.c_str(), "--data-direct", nullptr);
  return false;
}

}  // namespace

std::string vpd_field(std::string_view vpd, std::string_view keyword) {
  constexpr unsigned char large_resource = 0x80;
  constexpr unsigned char read_only_fields = 0x90;
  constexpr std::size_t head = 3;  // a tag and two bytes of length, or a keyword and one
  const auto byte = [](std::string_view bytes, std::size_t at) -> std::size_t {
    return static_cast<unsigned char>(bytes[at]);
  };
  while (vpd.size() >= head && byte(vpd, 0) >= large_resource) {
    const std::string_view resource = vpd.substr(head, byte(vpd, 1) | byte(vpd, 2) << 8U);
    for (std::string_view fields = resource; byte(vpd, 0) == read_only_fields && fields.size() >= head;) {
      const std::string_view value = fields.substr(head, byte(fields, 2));
      if (fields.starts_with(keyword)) return std::string(trim(value));
      fields.remove_prefix(head + value.size());
    }
    vpd.remove_prefix(head + resource.size());
  }
  return {};
}

void read_card_details(Inventory& inventory) {
  // Taken once: after an upgrade has replaced the daemon's file, it can no longer be derived.
  static const std::string probe = installed_probe_path();
  const bool may_manage_switches =
      !inventory.gpus.empty() && std::ranges::any_of(inventory.rdma_ports, [](const RdmaPort& port) {
        return card_model_of(port.pci_id).role == CardRole::switch_manager &&
               ::access(vpd_path_of(port.pci).c_str(), R_OK) == 0;
      });
  if (!may_manage_switches && inventory.dma_functions.empty()) return;
  const ChildOutput details = output_of_child(
      [&](int output) { return write_card_details(output, inventory, probe); }, Deadline(card_patience));
  for (const std::string& line : split(details.bytes, '\n')) {
    const std::string device = line.substr(0, line.find(' '));
    for (RdmaPort& port : inventory.rdma_ports) {
      if (port.device == device && line.ends_with(" switches")) port.manages_switches = true;
    }
    for (DmaFunction& function : inventory.dma_functions) {
      if (line.ends_with('/' + function.pci)) function.verbs_devices.push_back(device);
    }
  }
}

}  // namespace presto
