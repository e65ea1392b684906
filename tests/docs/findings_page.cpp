// Prints docs/findings.md from the table of findings. `./dev docs` writes the page, and a test compares it.
#include <iostream>

#include "common/model/finding_table.hpp"

int main() {
  std::cout << R"(# Findings

A finding ends with its code in brackets, and the line after it has a fix for the case at hand. Codes are stable, so
scripts may match them, in messages and in JSON. An error stops the step; a warning or a note does not.

This page is made from `common/model/finding_table.def` by `./dev docs`.
)";
  std::string_view section;
  for (const presto::FindingRow& row : presto::finding_table()) {
    if (row.section != section) {
      section = row.section;
      std::cout << "\n## " << section << "\n\n| Code | Severity | Meaning | Fix |\n|---|---|---|---|\n";
    }
    std::cout << "| `" << row.name << "` | " << name_of(row.severity)
              << (row.may_be_warning ? " or warning" : "") << " | " << row.meaning << " | " << row.fix
              << " |\n";
  }
}
