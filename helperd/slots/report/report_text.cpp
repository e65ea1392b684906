#include "common/base/format.hpp"
#include "common/base/host_range.hpp"
#include "common/base/strings.hpp"
#include "common/record/ucx_log.hpp"
#include "helperd/slots/report/report_views.hpp"
#include "helperd/slots/report/run_findings.hpp"
#include "helperd/slots/report/worker_facts.hpp"

namespace presto {
namespace {

// It cuts the middle, since a path and a list tell most at their ends, and never within a UTF-8 character.
std::string shortened(std::string_view words, std::size_t limit) {
  std::string line = printable(words, words.size());
  if (line.size() <= limit) return line;
  const auto is_continuation = [&](std::size_t at) { return at < line.size() && (line[at] & 0xc0) == 0x80; };
  std::size_t from = (limit - 3) * 2 / 3;
  std::size_t to = line.size() - (limit - 3 - from);
  while (from > 0 && is_continuation(from)) --from;
  while (is_continuation(to)) ++to;
  return line.replace(from, to - from, "...");
}

void append_wrapped(std::vector<std::string>& lines, const std::string& start, const std::string& words) {
  constexpr std::string_view indent = "    ";
  lines.push_back(start);
  for (const std::string& whole : split(words, ' ')) {
    const std::string word = shortened(whole, report_columns - indent.size() - 1);
    if (lines.back().size() + 1 + word.size() > report_columns) lines.emplace_back(indent);
    lines.back() += ' ' + word;
  }
}

std::vector<std::string> lines_of_finding(const Finding& finding) {
  constexpr std::size_t max_host_range_bytes = 40;
  std::string place = host_range(finding.nodes);
  if (place.size() > max_host_range_bytes) place = counted(finding.nodes.size(), "node");
  std::vector<std::string> lines;
  append_wrapped(lines, text("{}:", name_of(finding.severity)),
                 text("{}{}{} [{}]", place, place.empty() ? "" : ": ", shortened(finding.message, 300),
                      shortened(code_name(finding), 40)));
  if (!finding.fix.empty()) append_wrapped(lines, "  fix:", shortened(finding.fix, 220));
  return lines;
}

std::vector<std::string> lines_of_findings(const Findings& findings, std::size_t room) {
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < findings.size(); ++i) {
    const std::vector<std::string> more = lines_of_finding(findings[i]);
    if (lines.size() + more.size() + (i + 1 < findings.size() ? 1 : 0) > room) {
      std::vector<std::string> codes;
      for (std::size_t rest = i; rest < findings.size(); ++rest) {
        if (std::ranges::count(codes, code_name(findings[rest])) == 0)
          codes.push_back(code_name(findings[rest]));
      }
      lines.push_back(text("{} more, in --json and --html: {}", findings.size() - i, join(codes, ", ")));
      break;
    }
    lines.insert(lines.end(), more.begin(), more.end());
  }
  return lines;
}

std::string as_screen(const std::vector<std::string>& lines) {
  std::string screen;
  for (const std::string& line : lines) screen += shortened(line, report_columns) + '\n';
  return screen;
}

// A setting may differ in another way for every worker.
std::vector<std::string> lines_of_differences(const std::vector<RunDifference>& differences) {
  constexpr std::size_t max_ways_shown = 2;
  std::vector<std::string> lines;
  for (auto first = differences.begin(); first != differences.end();) {
    const auto end = std::find_if(first, differences.end(), [&](const RunDifference& other) {
      return other.topic != first->topic || other.name != first->name;
    });
    const auto ways = static_cast<std::size_t>(end - first);
    for (std::size_t i = 0; i < std::min(ways, max_ways_shown); ++i, ++first) {
      std::vector<std::string> values;
      for (const std::string& value : first->values) values.push_back(shortened(value, 160));
      append_wrapped(lines, text("{:<10}", first->topic),
                     text("{}: {}{}", first->name, join(values, " -> "),
                          first->workers.empty() ? "" : text(" ({})", name_workers(first->workers))));
    }
    if (ways > max_ways_shown)
      lines.push_back(text("{:<10} and in {} more ways, in --json", "", ways - max_ways_shown));
    first = end;
  }
  return lines;
}

// In their own order if all fit, and else the longest.
template <typename Query, typename Seconds, typename Row>
std::string table_of_queries(const std::vector<Query>& queries, std::vector<std::string> headings,
                             Seconds seconds_of, Row row_of) {
  constexpr std::size_t max_rows = 30;
  std::vector<const Query*> shown;
  for (const Query& query : queries) shown.push_back(&query);
  if (shown.size() > max_rows) {
    std::ranges::stable_sort(shown, std::greater(), [&](const Query* query) { return seconds_of(*query); });
    shown.resize(max_rows);
  }
  std::vector<std::vector<std::string>> rows{std::move(headings)};
  for (const Query* query : shown) rows.push_back(row_of(*query));
  for (std::vector<std::string>& row : rows) {
    for (std::string& cell : row) cell = shortened(cell, 44);
  }
  const std::size_t rest = queries.size() - shown.size();
  return text("\n{}\n{}", join(align_columns(rows), "\n"),
              rest == 0 ? "" : text("{} shorter ones are in --html and --csv.\n", rest));
}

// What failed sorts first.
double rank_of(const Timing& timing, std::size_t failed) {
  return failed > 0 ? 1e18 : timing.median;
}

std::string table_of_repeats(const std::vector<Repeats>& all) {
  if (all.empty()) return {};
  return table_of_queries(
      all, {"Query", "Finished", "Median", "Spread", ""},
      [](const Repeats& one) { return rank_of(one.timing, one.failed); },
      [](const Repeats& one) {
        const auto failed = std::ranges::find(one.queries, "FAILED", &QueryRecord::state);
        return std::vector<std::string>{
            one.name, text("{} of {}", one.timing.count, one.queries.size()),
            one.timing.count > 0 ? describe_seconds(one.timing.median) : "-",
            one.timing.count > 1 ? describe_seconds(one.timing.spread) : "-",
            failed == one.queries.end() ? "" : (*failed)->error.substr(0, (*failed)->error.find(':'))};
      });
}

std::string table_of_compared(const RunComparison& comparison) {
  std::vector<ComparedQuery> queries = comparison.queries.queries;
  if (queries.empty()) return {};
  if (comparison.queries.shared > 1) queries.push_back(comparison.queries.total);
  std::vector<std::string> headings = comparison.names;
  headings.insert(headings.begin(), "Query");
  std::vector<std::string> legend;
  append_wrapped(legend, "Note:", compared_legend);
  const auto rank = [](const ComparedQuery& query) {
    return rank_of(std::ranges::max(query.timings, {}, &Timing::median), std::ranges::max(query.failed));
  };
  const auto row_of = [](const ComparedQuery& query) {
    std::vector<std::string> row{query.name};
    for (std::size_t run = 0; run < query.timings.size(); ++run) row.push_back(describe_compared(query, run));
    return row;
  };
  return table_of_queries(queries, headings, rank, row_of) + as_screen(legend);
}

}  // namespace

std::string report_as_text(const RunReport& report) {
  const RunSummary& summary = report.summary;
  std::vector<std::string> lines{summary.headline, summary.identity, ""};
  const std::vector<std::string> findings =
      lines_of_findings(summary.findings, report_rows - lines.size() - summary.figures.size() - 1);
  lines.insert(lines.end(), findings.begin(), findings.end());
  if (!findings.empty()) lines.emplace_back();
  for (const auto& [name, words] : summary.figures) lines.push_back(text("{:<15} {}", name, words));
  return as_screen(lines) + table_of_repeats(summary.repeats);
}

std::string comparison_as_text(const std::vector<RunReport>& reports, const RunComparison& comparison) {
  constexpr std::size_t rows_of_findings = 10;
  std::vector<std::string> lines;
  if (!comparison.queries.queries.empty()) append_wrapped(lines, "", comparison.headline);
  if (!lines.empty()) lines[0].erase(0, 1);
  for (std::size_t run = 0; run < reports.size(); ++run) {
    lines.push_back(text("{}: {}", shortened(comparison.names[run], 30), reports[run].summary.headline));
    for (std::string& line :
         lines_of_findings(without_notes(reports[run].summary.findings), rows_of_findings))
      lines.push_back(std::move(line));
  }
  const std::string head = as_screen(lines) + table_of_compared(comparison);
  const std::size_t count = comparison.differences.size();
  lines = {"", text("{} from {}", count == 0 ? "No difference" : counted(count, "difference"),
                    join(comparison.names, " to "))};
  for (std::string& line : lines_of_differences(comparison.differences)) lines.push_back(std::move(line));
  if (!comparison.not_compared.empty()) {
    lines.emplace_back();
    lines.push_back("Not compared in full, since one of the runs does not tell: " +
                    join(comparison.not_compared, ", "));
  }
  return head + as_screen(lines);
}

}  // namespace presto
