#include "common/placement/instance_types.hpp"

#include <algorithm>

#include "common/base/strings.hpp"

namespace presto {
namespace {

struct InstanceTypes {
  EfaCards cards;
  std::string_view names;
};

// From the EC2 User Guide's tables of network cards and of types with EFA: the types that take several, and
// the accelerator, HPC and c5n types that take one.
constexpr InstanceTypes instance_types[] = {
    {{1}, "c5n.18xlarge g4dn.metal g5.48xlarge g6.48xlarge p3dn.24xlarge"},
    {{1}, "c5n.9xlarge c5n.metal g4dn.8xlarge g4dn.12xlarge g4dn.16xlarge p5.4xlarge"},
    {{1}, "g5.8xlarge g5.12xlarge g5.16xlarge g5.24xlarge g6.8xlarge g6.12xlarge g6.16xlarge g6.24xlarge"},
    {{1},
     "g6e.8xlarge g6e.12xlarge g6e.16xlarge g7.8xlarge g7.12xlarge g7.24xlarge g7e.8xlarge g7e.12xlarge"},
    {{1}, "dl2q.24xlarge gr6.8xlarge inf1.24xlarge trn2.3xlarge"},
    {{1}, "hpc6a.48xlarge hpc7g.4xlarge hpc7g.8xlarge hpc7g.16xlarge"},
    {{2}, "g6e.24xlarge g7.48xlarge g7e.24xlarge"},
    {{2}, "hpc6id.32xlarge hpc7a.12xlarge hpc7a.24xlarge hpc7a.48xlarge hpc7a.96xlarge hpc8a.96xlarge"},
    {{2}, "c6in.32xlarge c6in.metal m6idn.32xlarge m6idn.metal m6in.32xlarge m6in.metal"},
    {{2}, "r6idn.32xlarge r6idn.metal r6in.32xlarge r6in.metal"},
    {{2}, "c8gb.48xlarge c8gb.metal-48xl c8gn.48xlarge c8gn.metal-48xl"},
    {{2}, "m8gb.48xlarge m8gb.metal-48xl m8gn.48xlarge m8gn.metal-48xl"},
    {{2}, "r8gb.48xlarge r8gb.metal-48xl r8gn.48xlarge r8gn.metal-48xl"},
    {{2}, "c8ib.96xlarge c8ib.metal-96xl c8in.96xlarge c8in.metal-96xl"},
    {{2}, "m8ib.96xlarge m8ib.metal-96xl m8in.96xlarge m8in.metal-96xl"},
    {{2}, "r8ib.96xlarge r8ib.metal-96xl r8in.96xlarge r8in.metal-96xl"},
    {{2}, "m8idb.96xlarge m8idb.metal-96xl m8idn.96xlarge m8idn.metal-96xl"},
    {{2}, "r8idb.96xlarge r8idb.metal-96xl r8idn.96xlarge r8idn.metal-96xl"},
    {{2}, "u7in-16tb.224xlarge u7in-24tb.224xlarge u7in-32tb.224xlarge u7inh-32tb.480xlarge"},
    // The guide lists two cards for these storage types, and gives no layout of EFAs for them.
    {{2, 0, 1, true}, "i7ie.48xlarge i7ie.metal-48xl i8ge.48xlarge i8ge.metal-48xl"},
    {{4}, "dl1.24xlarge g6e.48xlarge g7e.48xlarge p4d.24xlarge p4de.24xlarge"},
    // Of its 17 cards, one in four carries all that a GPU can send.
    {{4, 1, 4, true}, "p6e-gb200.36xlarge"},
    {{8}, "p6-b200.48xlarge trn1.32xlarge"},
    {{16}, "p5en.48xlarge trn1n.32xlarge trn2.48xlarge trn2u.48xlarge"},
    {{16, 1}, "p6-b300.48xlarge"},  // of its 17 cards, the first is for ENA alone
    {{32}, "p5.48xlarge p5e.48xlarge"},
};

}  // namespace

IdSet EfaCards::indexes(int efas) const {
  const int step = std::max(std::min(stride, count * stride / efas), 1);
  IdSet cards;
  for (int efa = 0; efa < efas; ++efa) cards.insert(first_index + efa * step);
  return cards;
}

std::optional<EfaCards> efa_cards_of(std::string_view instance_type) {
  if (instance_type.empty()) return std::nullopt;
  for (const auto& [cards, names] : instance_types) {
    const std::vector<std::string> listed = split(names, ' ');
    if (std::find(listed.begin(), listed.end(), instance_type) != listed.end()) return cards;
  }
  return std::nullopt;
}

}  // namespace presto
