// A made-up run on disk, and the reports on it.
#pragma once

#include <unistd.h>

#include "helperd/slots/report/report_views.hpp"
#include "tests/fixtures/made_up_run.hpp"

namespace presto::test {

struct MadeUpRunFolder {
  std::filesystem::path path;

  explicit MadeUpRunFolder(const std::vector<NodeRecord>& records, const char* name = "run")
      : path(std::filesystem::temp_directory_path() / text("presto-{}-{}", name, ::getpid())) {
    write_made_up_run(path, records);
  }
  ~MadeUpRunFolder() { std::filesystem::remove_all(path); }

  void write(const std::string& name, const std::string& content) const {
    std::filesystem::create_directories((path / name).parent_path());
    std::ofstream(path / name) << content;
  }
  RunReport report() const {
    RunReport made{.run = read_stored_run(path)};
    made.summary = summarize_run(made.run);
    return made;
  }
};

inline std::string figure_of(const RunSummary& summary, std::string_view name) {
  const auto found =
      std::ranges::find(summary.figures, name, [](const auto& figure) { return figure.first; });
  return found == summary.figures.end() ? "" : found->second;
}

inline RunComparison compared(const MadeUpRunFolder& first, const MadeUpRunFolder& second) {
  const RunReport one = first.report();
  const RunReport other = second.report();
  RunComparison comparison = compare_runs({&one.run, &other.run});
  comparison.queries = {};  // which point into the runs
  return comparison;
}

}  // namespace presto::test
