#include "common/model/fabric.hpp"

#include <array>
#include <stdexcept>

#include "common/base/format.hpp"
#include "common/base/json.hpp"

namespace presto {
namespace {

struct FabricWords {
  std::string_view name;
  std::string_view title;
};

// In the order of the enumeration.
constexpr std::array<FabricWords, 7> fabric_words{{{"efa", "EFA"},
                                                   {"ib", "InfiniBand"},
                                                   {"roce", "RoCE"},
                                                   {"tcp", "TCP"},
                                                   {"nvlink", "NVLink"},
                                                   {"auto", "auto"},
                                                   {"off", "no fabric"}}};

}  // namespace

std::string_view name_of(Fabric fabric) {
  return fabric_words.at(static_cast<std::size_t>(fabric)).name;
}

std::string_view title_of(Fabric fabric) {
  return fabric_words.at(static_cast<std::size_t>(fabric)).title;
}

std::optional<Fabric> parse_fabric(std::string_view name) {
  for (std::size_t i = 0; i < fabric_words.size(); ++i) {
    if (fabric_words[i].name == name) return static_cast<Fabric>(i);
  }
  return std::nullopt;
}

void to_json(Json& json, Fabric fabric) {
  json = name_of(fabric);
}

void from_json(const Json& json, Fabric& fabric) {
  const auto parsed = parse_fabric(json.get_ref<const std::string&>());
  if (!parsed) throw std::invalid_argument("unknown fabric");
  fabric = *parsed;
}

std::string how_to_attach_efas(const IdSet& cards) {
  return text(
      "EFA attaches only at launch. Replace these nodes with an EFA interface on {}NetworkCardIndex {}.",
      cards.size() > 1 ? "each " : "", cards.str());
}

}  // namespace presto
