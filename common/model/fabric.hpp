#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/id_set.hpp"
#include "common/base/json_fwd.hpp"

namespace presto {

// With `nvlink`, GPU memory crosses between nodes by cuda_ipc, and all else over TCP.
enum class Fabric { efa, ib, roce, tcp, nvlink, automatic, off };

constexpr bool is_rdma(Fabric fabric) {
  return fabric == Fabric::efa || fabric == Fabric::ib || fabric == Fabric::roce;
}

std::string_view name_of(Fabric fabric);   // as in --presto-ucx: "ib"
std::string_view title_of(Fabric fabric);  // as in a sentence: "InfiniBand"
std::optional<Fabric> parse_fabric(std::string_view name);

void to_json(Json& json, Fabric fabric);
void from_json(const Json& json, Fabric& fabric);

// `cards` are the values of NetworkCardIndex that need one.
std::string how_to_attach_efas(const IdSet& cards);

}  // namespace presto
