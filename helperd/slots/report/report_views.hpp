// The forms in which `presto-slots report` prints.
#pragma once

#include <string>
#include <vector>

#include "helperd/slots/report/run_comparison.hpp"
#include "helperd/slots/report/run_summary.hpp"

namespace presto {

// The text of one run never takes more, but for the table of its queries.
inline constexpr std::size_t report_rows = 24;
inline constexpr std::size_t report_columns = 100;

struct RunReport {
  StoredRun run;
  RunSummary summary;
};

std::string report_as_text(const RunReport& report);
std::string report_as_json(const RunReport& report);
std::string report_as_html(const RunReport& report);

// A row for each query of each run.
std::string queries_as_csv(const std::vector<RunReport>& reports);

std::string comparison_as_text(const std::vector<RunReport>& reports, const RunComparison& comparison);
std::string comparison_as_json(const std::vector<RunReport>& reports, const RunComparison& comparison);
std::string comparison_as_html(const std::vector<RunReport>& reports, const RunComparison& comparison);

}  // namespace presto
