// The forms in which `presto-slots report` prints.
#pragma once

#include <string>

#include "helperd/slots/report/run_comparison.hpp"
#include "helperd/slots/report/run_summary.hpp"

namespace presto {

// The text of one run never takes more.
inline constexpr std::size_t report_rows = 24;
inline constexpr std::size_t report_columns = 100;

struct RunReport {
  StoredRun run;
  RunSummary summary;
};

std::string report_as_text(const RunReport& report);
std::string report_as_json(const RunReport& report);
std::string report_as_html(const RunReport& report);

std::string comparison_as_text(const RunReport& first, const RunReport& second,
                               const RunComparison& comparison);
std::string comparison_as_json(const RunReport& first, const RunReport& second,
                               const RunComparison& comparison);
std::string comparison_as_html(const RunReport& first, const RunReport& second,
                               const RunComparison& comparison);

}  // namespace presto
