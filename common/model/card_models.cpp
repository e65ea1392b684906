#include "common/model/card_models.hpp"

#include <algorithm>

namespace presto {
namespace {

// The ids are those of Linux's drivers.
constexpr CardModel known_card_models[] = {
    {"14e4:16d7", "BCM57414", 50},
    {"14e4:1750", "BCM57508", 200},
    {"14e4:1760", "BCM57608", 400},
    {"15b3:1003", "ConnectX-3", 56},
    {"15b3:1004", "ConnectX-3 VF", 56, CardRole::virtual_function},
    {"15b3:1007", "ConnectX-3 Pro", 56},
    {"15b3:1011", "Connect-IB", 100},
    {"15b3:1012", "Connect-IB VF", 100, CardRole::virtual_function},
    {"15b3:1013", "ConnectX-4", 100},
    {"15b3:1014", "ConnectX-4 VF", 100, CardRole::virtual_function},
    {"15b3:1015", "ConnectX-4 Lx", 50},
    {"15b3:1016", "ConnectX-4 Lx VF", 50, CardRole::virtual_function},
    {"15b3:1017", "ConnectX-5", 100},
    {"15b3:1018", "ConnectX-5 VF", 100, CardRole::virtual_function},
    {"15b3:1019", "ConnectX-5 Ex", 200},
    {"15b3:101a", "ConnectX-5 Ex VF", 100, CardRole::virtual_function},
    {"15b3:101b", "ConnectX-6", 200},
    {"15b3:101c", "ConnectX-6 VF", 200, CardRole::virtual_function},
    {"15b3:101d", "ConnectX-6 Dx", 200},
    {"15b3:101e", "ConnectX VF", 0, CardRole::virtual_function},  // of every later model
    {"15b3:101f", "ConnectX-6 Lx", 50},
    {"15b3:1021", "ConnectX-7", 400, CardRole::switch_manager},
    {"15b3:1023", "ConnectX-8", 800},
    {"15b3:1025", "ConnectX-9", 800},
    {"15b3:2100", "ConnectX-8 DMA function", 0, CardRole::dma_function},
    {"15b3:a2d2", "BlueField", 100, CardRole::dpu},
    {"15b3:a2d3", "BlueField VF", 100, CardRole::virtual_function},
    {"15b3:a2d6", "BlueField-2", 200, CardRole::dpu},
    {"15b3:a2dc", "BlueField-3", 400, CardRole::dpu},
    {"15b3:a2df", "BlueField-4", 800, CardRole::dpu},
    {"8086:1592", "E810-C", 100},
    {"8086:159b", "E810-XXV", 50},
    {"8086:24f0", "Omni-Path 100", 100},
    {"8086:37d2", "X722", 20},
};

}  // namespace

std::span<const CardModel> card_models() {
  return known_card_models;
}

const CardModel& card_model_of(std::string_view pci_id) {
  static constexpr CardModel unknown;
  const auto* found = std::ranges::find(known_card_models, pci_id, &CardModel::pci_id);
  return found != std::end(known_card_models) ? *found : unknown;
}

}  // namespace presto
