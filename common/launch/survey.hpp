// A survey: launch after launch, each without the nodes that the last one blamed. No I/O.
#pragma once

#include <functional>

#include "common/messaging/node_blame.hpp"

namespace presto {

struct SurveyedNode {
  std::string name;
  bool sound = true;
  Findings findings;  // without their nodes
};

struct Survey {
  std::vector<SurveyedNode> nodes;
  Findings left_out;  // the errors for which it went on without nodes
  Findings findings;  // those, and all of the last launch
};

// `launch` gives the findings of a step on these nodes. No node is sound unless the last one passes.
Survey survey_nodes(const NodeNames& nodes, const std::function<Findings(const NodeNames&)>& launch);

}  // namespace presto
