#include "common/base/format.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/command/command.hpp"
#include "helperd/slots/report/report_views.hpp"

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
  const std::vector<std::string>& folders = invocation.operands;
  const bool json = invocation.has("json");
  const bool html = invocation.has("html");
  if (json && html) refuse_usage("report prints one format at a time", "Give --json or --html.");
  if (folders.empty() || folders.size() > 2 || std::ranges::count(folders, "") > 0) {
    refuse_usage("report takes one run folder, or two to compare",
                 "Name the folder of the step's --presto-dir.");
  }
  if (html && folders.back().ends_with(".html")) {
    refuse_usage("--html prints the page, and takes no file", text("Write --html > {}.", folders.back()));
  }
  std::vector<RunReport> reports;
  Findings unreadable;
  for (const std::string& folder : folders)
    unreadable += reports.emplace_back(read_run_report(folder)).run.unreadable;
  if (reports.size() == 1) {
    print_output((json ? report_as_json : (html ? report_as_html : report_as_text))(reports[0]));
  } else {
    const RunComparison comparison = compare_runs(reports[0].run, reports[1].run);
    unreadable += comparison.unreadable;
    const auto view = json ? comparison_as_json : (html ? comparison_as_html : comparison_as_text);
    print_output(view(reports[0], reports[1], comparison));
  }
  print_unreadable_files(unreadable);
  return report_exit_code(reports, unreadable);
}

const CommandRegistration report_registration({
    .name = "report",
    .summary = "Show what the workers of a run did, or how two runs differ.",
    .arguments = {{"json", "", "Print JSON."}, {"html", "", "Print a page that needs no network."}},
    .operands = Argument{"DIR", "", "A run folder, and another to compare it with."},
    .run = run_report,
});

}  // namespace
}  // namespace presto
