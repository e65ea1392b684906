// What is known of RDMA cards by their PCI id. A card that the table lacks is judged by its links alone.
#pragma once

#include <span>
#include <string_view>

namespace presto {

enum class CardRole {
  adapter,
  switch_manager,    // an adapter of which HGX boards also carry one, to manage their NVSwitches
  dpu,               // usually the front end, unless it sits beside GPUs
  virtual_function,  // of SR-IOV
  dma_function,      // has no port; see DmaFunction
};

struct CardModel {
  std::string_view pci_id;
  std::string_view name;
  double gbps = 0;  // the most that all ports of one card carry together; 0 if unknown
  CardRole role = CardRole::adapter;
};

std::span<const CardModel> card_models();

// An adapter with neither name nor rate, if the table lacks it.
const CardModel& card_model_of(std::string_view pci_id);

}  // namespace presto
