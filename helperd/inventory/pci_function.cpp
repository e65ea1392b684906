#include "helperd/inventory/pci_function.hpp"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/files.hpp"

namespace presto {
namespace {

constexpr unsigned amazon_vendor = 0x1d0f;
constexpr unsigned nvidia_vendor = 0x10de;

unsigned parse_hex(std::string_view digits) {
  if (digits.starts_with("0x")) digits.remove_prefix(2);
  unsigned value = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), value, 16);
  return value;
}

std::string last_component(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

bool is_pci_address(const std::string& name) {
  return ::fnmatch("[0-9a-f]*[0-9a-f]:[0-9a-f][0-9a-f]:[01][0-9a-f].[0-7]", name.c_str(), 0) == 0;
}

// "pci:v00001D0Fd0000EFA1sv00001D0Fsd0000EFA1bc02sc00i00"
void read_modalias(PciFunction& function, std::string_view alias) {
  if (!alias.starts_with("pci:v") || alias.size() < 22) return;
  function.vendor = parse_hex(alias.substr(5, 8));
  function.device = parse_hex(alias.substr(14, 8));
  if (alias.size() >= 50)
    function.device_class = parse_hex(alias.substr(44, 2)) << 8U | parse_hex(alias.substr(48, 2));
}

void read_uevent(PciFunction& function, const std::string& folder) {
  for (const std::string& line : split(read_attribute(folder + "/uevent"), '\n')) {
    const std::string value = line.substr(line.find('=') + 1);
    if (line.starts_with("DRIVER=")) function.driver = value;
    if (line.starts_with("PCI_SLOT_NAME=") && is_pci_address(value)) function.address = value;
    if (line.starts_with("PCI_CLASS=")) function.device_class = parse_hex(value) >> 8U;
    if (line.starts_with("MODALIAS=")) read_modalias(function, value);
    if (line.starts_with("PCI_ID=")) {
      function.vendor = parse_hex(value);
      function.device = parse_hex(value.substr(value.find(':') + 1));
    }
  }
}

}  // namespace

std::string PciFunction::id() const {
  return vendor == 0 ? "" : text("{:04x}:{:04x}", vendor, device);
}

bool PciFunction::is_efa() const {
  return (vendor == amazon_vendor && (device & 0xfff0U) == 0xefa0) || driver == "efa";
}

// NVSwitches and the audio functions of GPUs have the vendor but not the display class.
bool PciFunction::is_nvidia_gpu() const {
  return vendor == nvidia_vendor && (device_class >> 8U) == 0x03;
}

// By the classes of cards that compute and drive no screen.
bool PciFunction::is_accelerator() const {
  return device_class == 0x0302 || device_class == 0x0380 || device_class == 0x1200;
}

// Folders alternate between a link's lower end, which is the device or a switch's upstream port, and its
// upper end.
std::vector<PciLink> read_pci_path(const std::string& address) {
  // "16.0 GT/s PCIe" or "16"; "Unknown" gives 0.
  const auto number = [](const std::string& folder, const char* file) {
    return std::strtod(read_attribute(folder + '/' + file).c_str(), nullptr);
  };
  const auto parent = [](const std::string& folder) { return folder.substr(0, folder.rfind('/')); };
  std::vector<PciLink> path;
  for (std::string lower = real_path("/sys/bus/pci/devices/" + address);
       is_pci_address(last_component(lower)) && is_pci_address(last_component(parent(lower)));
       lower = parent(parent(lower))) {
    const auto best = [&](const char* file) {
      return std::min(number(lower, file), number(parent(lower), file));
    };
    path.push_back({.device = last_component(lower),
                    .lanes = static_cast<int>(number(lower, "current_link_width")),
                    .best_lanes = static_cast<int>(best("max_link_width")),
                    .gigatransfers = number(lower, "current_link_speed"),
                    .best_gigatransfers = best("max_link_speed")});
  }
  return path;
}

// The kernel tells the same in several files. A container's sysfs may have only some of them.
PciFunction read_pci_function(const std::string& folder) {
  PciFunction function;
  std::string path = real_path(folder);
  if (path.empty()) return function;
  for (std::string above = path; !above.empty(); above.erase(above.rfind('/'))) {
    if (!is_pci_address(last_component(above))) continue;
    function.address = last_component(above);
    path = above;
    break;
  }
  read_uevent(function, path);
  if (function.vendor == 0) read_modalias(function, read_attribute(path + "/modalias"));
  if (function.vendor == 0) {
    function.vendor = parse_hex(read_attribute(path + "/vendor"));
    function.device = parse_hex(read_attribute(path + "/device"));
  }
  if (function.device_class == 0) function.device_class = parse_hex(read_attribute(path + "/class")) >> 8U;
  if (function.driver.empty()) function.driver = last_component(real_path(path + "/driver"));
  function.numa_node = static_cast<int>(read_integer_attribute(path + "/numa_node").value_or(-1));
  return function;
}

}  // namespace presto
