#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "common/model/inventory.hpp"

namespace presto {

// What identifies a device. Any field may be unknown, and all are for a virtual device.
struct PciFunction {
  std::string address;  // "0000:10:1c.0"
  unsigned vendor = 0;
  unsigned device = 0;
  unsigned device_class = 0;  // class and subclass: 0x0302
  std::string driver;
  int numa_node = -1;

  std::string id() const;  // "1d0f:ec20"
  bool is_efa() const;
  bool is_nvidia_gpu() const;
  bool is_accelerator() const;  // of any vendor
};

// The PCI function that a sysfs device folder is, or lies below (as a virtio device does).
PciFunction read_pci_function(const std::string& folder);

// The links between a function and its root port, as they run now. None where sysfs shows no bridge above it.
std::vector<PciLink> read_pci_path(const std::string& address);

// Domains above ffff have more digits, so PCI order is not the order of the text.
inline auto pci_order(const std::string& address) {
  return std::tuple<std::size_t, const std::string&>(address.size(), address);
}

}  // namespace presto
