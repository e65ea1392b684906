#pragma once

#include <optional>
#include <string_view>

#include "common/base/id_set.hpp"

namespace presto {

// The network cards of an EC2 instance type that need an EFA for its full bandwidth.
struct EfaCards {
  int count = 1;
  int first_index = 0;  // NetworkCardIndex
  int stride = 1;
  bool is_advice = false;  // AWS prescribes no one layout, so fewer than `count` are only a warning

  // Where to attach that many.
  IdSet indexes(int efas) const;
};

// Nothing for a type that the table lacks.
std::optional<EfaCards> efa_cards_of(std::string_view instance_type);

// The G family has GPUs on PCIe alone. False for a type that is not known.
inline bool lacks_nvlink(std::string_view instance_type) {
  return instance_type.starts_with('g');
}

}  // namespace presto
