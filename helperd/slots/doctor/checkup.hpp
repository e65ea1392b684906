#pragma once

#include <string>
#include <vector>

#include "common/model/finding.hpp"

namespace presto {

// One thing that `presto-slots doctor` looked at. With no finding, it passed or was skipped.
struct Checkup {
  std::string name;  // stable
  std::string seen;  // what passed, or why it was skipped
  Findings findings;
  bool skipped = false;
};

using Checkups = std::vector<Checkup>;

inline Checkup checkup_missed(std::string name, Finding finding) {
  return {.name = std::move(name), .findings = {std::move(finding)}};
}

inline Checkup checkup_skipped(std::string name, std::string reason) {
  return {.name = std::move(name), .seen = std::move(reason), .skipped = true};
}

}  // namespace presto
