#include "common/probing/gpu_surroundings.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/files.hpp"

namespace presto {
namespace {

// Linux shows only root the extended capabilities, and ACS is one of them.
bool redirects_peer_requests(const std::string& bridge_folder) {
  constexpr std::uint32_t first_extended = 0x100;
  constexpr std::uint32_t acs = 0x0d;
  constexpr std::uint32_t request_redirect = 1U << 18U;  // in the word that holds ACS's control register
  constexpr int most_capabilities = 64;
  const Descriptor config(::open((bridge_folder + "/config").c_str(), O_RDONLY | O_CLOEXEC));
  std::array<std::uint32_t, 2> words{};
  std::uint32_t at = first_extended;
  for (int count = 0; count < most_capabilities && at >= first_extended; ++count, at = words[0] >> 20U) {
    if (::pread(config.get(), words.data(), sizeof words, at) != sizeof words) break;
    if ((words[0] & 0xffffU) == acs) return (words[1] & request_redirect) != 0;
  }
  return false;
}

}  // namespace

std::string pci_device_folder(const std::string& pci) {
  return "/sys/bus/pci/devices/" + pci;
}

bool has_imex_channel() {
  const std::string folder = "/dev/nvidia-caps-imex-channels/";
  return std::ranges::any_of(list_folder(folder), [&](const std::string& name) {
    return static_cast<bool>(Descriptor(::open((folder + name).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)));
  });
}

std::string obstacle_to_peers(const std::string& pci) {
  std::vector<std::string> obstacles;
  std::string folder = real_path(pci_device_folder(pci));
  if (read_attribute(folder + "/iommu_group/type").starts_with("DMA"))
    obstacles.push_back("the IOMMU translates addresses for GPU " + pci);
  while (folder.find(':') != std::string::npos) {
    folder.resize(folder.rfind('/'));
    if (!redirects_peer_requests(folder)) continue;
    obstacles.push_back(text("ACS is on at bridge {}", folder.substr(folder.rfind('/') + 1)));
    break;
  }
  return join(obstacles, " and ");
}

}  // namespace presto
