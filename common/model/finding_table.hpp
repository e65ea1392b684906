// The rows of finding_table.def, as values.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/model/finding.hpp"

namespace presto {

struct FindingRow {
  Code code;
  std::string name;  // as users see it: "rails-missing"
  Severity severity;
  bool may_be_warning;  // an error that is only a warning where it does no harm
  std::string_view section;
  std::string_view meaning;
  std::string_view fix;
};

// In the order of Code.
const std::vector<FindingRow>& finding_table();
const FindingRow& row_of(Code code);
std::optional<Code> parse_code(std::string_view name);

}  // namespace presto
