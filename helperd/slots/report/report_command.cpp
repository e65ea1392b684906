#include <malloc.h>
#include <unistd.h>

#include "common/base/environment.hpp"
#include "common/base/format.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/command/command.hpp"
#include "helperd/slots/report/report_views.hpp"
#include "helperd/start/start_contract.hpp"

namespace presto {
namespace {

RunReport read_run_report(const std::string& folder) {
  RunReport report{.run = as_usage([&] { return read_stored_run(folder); })};
  report.summary = summarize_run(report.run);
  return report;
}

// In full, and where a program that takes the output does not hide them.
void print_unreadable_files(Findings unreadable) {
  constexpr std::size_t max_named_files = 3;
  if (unreadable.size() > max_named_files) {
    unreadable[max_named_files - 1].message +=
        text("; nor {} more files", unreadable.size() - max_named_files);
    unreadable.resize(max_named_files);
  }
  print_findings(unreadable);
}

int report_exit_code(const std::vector<RunReport>& reports, const Findings& unreadable) {
  const auto any = [&](auto is_so) { return std::ranges::any_of(reports, is_so, &RunReport::summary); };
  if (any([](const RunSummary& one) { return !one.is_sound() && one.verdict != "unknown"; }))
    return exit_finding;
  if (!unreadable.empty()) return exit_usage;
  return any([](const RunSummary& one) { return !one.is_sound(); }) ? exit_finding : exit_fine;
}

int run_report(const Invocation& invocation) {
  std::vector<std::string> folders = invocation.operands;
  if (folders.empty()) folders.push_back(value_of(parse_environment(environ), run_folder_variable));
  const bool json = invocation.has("json");
  const bool html = invocation.has("html");
  if (invocation.values.size() > 1)
    refuse_usage("report prints one format at a time", "Give --json, --html or --csv.");
  if (std::ranges::count(folders, "") > 0)
    refuse_usage("report needs a run folder",
                 "Name the folder of the step's --presto-dir, or set PRESTO_RUN_DIR.");
  for (const auto& [format, empty] : invocation.values) {
    if (folders.back().ends_with('.' + format) && ::access((folders.back() + "/.").c_str(), F_OK) != 0)
      refuse_usage(text("--{} prints the report, and takes no file", format),
                   text("Write --{} > {}.", format, folders.back()));
  }
  ::mallopt(M_MXFAST, 0);  // merging the small blocks of each freed JSON tree takes a tenth of the time
  std::vector<RunReport> reports;
  reports.reserve(folders.size());
  std::vector<const StoredRun*> runs;
  Findings unreadable;
  for (const std::string& folder : folders) {
    runs.push_back(&reports.emplace_back(read_run_report(folder)).run);
    unreadable += runs.back()->unreadable;
  }
  if (invocation.has("csv")) {
    print_output(queries_as_csv(reports));
  } else if (reports.size() == 1) {
    print_output((json ? report_as_json : (html ? report_as_html : report_as_text))(reports[0]));
  } else {
    const RunComparison comparison = compare_runs(runs);
    unreadable += comparison.unreadable;
    print_output(
        (json ? comparison_as_json : (html ? comparison_as_html : comparison_as_text))(reports, comparison));
  }
  print_unreadable_files(unreadable);
  return report_exit_code(reports, unreadable);
}

const CommandRegistration report_registration({
    .name = "report",
    .summary =
        "Show what the queries and workers of a run did, or how runs differ. Exits 0 only if all were sound.",
    .arguments = {{"json", "", "Print JSON."},
                  {"html", "", "Print a page that needs no network."},
                  {"csv", "", "Print a row for each query of each run."}},
    .operands = Argument{"DIR", "", "A run folder (default: PRESTO_RUN_DIR), and others to compare with it."},
    .run = run_report,
});

}  // namespace
}  // namespace presto
