// What an ordinary user can read of a GPU's ways to other devices, without CUDA.
#pragma once

#include <string>

namespace presto {

std::string pci_device_folder(const std::string& pci);

// Whether the caller can open a channel of IMEX, through which GPUs of several nodes share memory.
bool has_imex_channel();

// "the IOMMU translates addresses for GPU 0000:10:00.0", or the like of ACS. Either can keep a network card
// or another GPU from its memory. Empty if neither shows.
std::string obstacle_to_peers(const std::string& pci);

}  // namespace presto
