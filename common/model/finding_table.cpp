#include "common/model/finding_table.hpp"

#include <algorithm>

namespace presto {
namespace {

// The words of the table's severity column.
struct ListedSeverity {
  Severity usual;
  bool may_be_warning = false;
};
constexpr ListedSeverity listed_note{Severity::note};
constexpr ListedSeverity listed_warning{Severity::warning};
constexpr ListedSeverity listed_error{Severity::error};
constexpr ListedSeverity listed_error_or_warning{Severity::error, true};

std::vector<FindingRow> read_finding_table() {
  std::vector<FindingRow> rows;
  std::string_view section;
  const auto add = [&](Code code, std::string name, ListedSeverity severity, const char* meaning,
                       const char* fix) {
    std::ranges::replace(name, '_', '-');
    rows.push_back({code, std::move(name), severity.usual, severity.may_be_warning, section, meaning, fix});
  };
#define PRESTO_SECTION(title) section = title;
#define PRESTO_FINDING(code, severity, meaning, fix) add(Code::code, #code, listed_##severity, meaning, fix);
#include "common/model/finding_table.def"
#undef PRESTO_FINDING
#undef PRESTO_SECTION
  return rows;
}

}  // namespace

const std::vector<FindingRow>& finding_table() {
  // Never freed: srun words findings while it exits.
  static const auto* rows = new std::vector<FindingRow>(read_finding_table());
  return *rows;
}

const FindingRow& row_of(Code code) {
  return finding_table().at(static_cast<std::size_t>(code));
}

std::optional<Code> parse_code(std::string_view name) {
  const auto row = std::ranges::find(finding_table(), name, &FindingRow::name);
  return row == finding_table().end() ? std::nullopt : std::optional(row->code);
}

}  // namespace presto
