#include "common/base/format.hpp"
#include "common/base/host_range.hpp"
#include "common/base/strings.hpp"
#include "helperd/slots/report/html_page.hpp"
#include "helperd/slots/report/report_charts.hpp"
#include "helperd/slots/report/report_views.hpp"
#include "helperd/slots/report/worker_facts.hpp"

namespace presto {
namespace {

std::string html_cells(const std::vector<std::string>& cells) {
  std::string html;
  for (const std::string& cell : cells) html += "<td>" + escape_html(cell) + "</td>";
  return html;
}

// -1 sorts what is unknown before every figure.
template <typename Value, typename Describe>
std::string html_figure_cell(std::optional<Value> value, Describe describe) {
  return value ? text(R"(<td data-value="{}">{}</td>)", *value, describe(*value))
               : text(R"(<td data-value="-1">{}</td>)", unknown_fact);
}

std::string html_table(std::initializer_list<const char*> headings, const std::string& rows,
                       bool sortable = false) {
  std::string head;
  for (const char* heading : headings) {
    head += sortable ? text("<th><button>{}</button></th>", heading) : text("<th>{}</th>", heading);
  }
  return text("<div class=\"scroll\"><table{}><thead><tr>{}</tr></thead><tbody>\n{}</tbody></table></div>\n",
              sortable ? R"( class="sortable")" : "", head, rows);
}

std::string html_section(const char* title, const std::string& content, const char* otherwise) {
  return text("<h2>{}</h2>\n{}", title,
              content.empty() ? text("<p class=\"quiet\">{}</p>\n", otherwise) : content);
}

std::string html_verdict(const RunReport& report) {
  return text("<h1 class=\"{}\">{}</h1>\n<p class=\"quiet\">{}: {}</p>\n", report.summary.verdict,
              escape_html(report.summary.headline), escape_html(report.run.folder),
              escape_html(report.summary.identity));
}

std::string html_findings(const Findings& findings) {
  std::string html;
  for (const Finding& finding : findings) {
    html += text(
        "<div class=\"finding {0}\"><p><b>{0}</b> {1}{2} <code>[{3}]</code></p>"
        "<p class=\"quiet\">{4}</p></div>\n",
        name_of(finding.severity), finding.nodes.empty() ? "" : escape_html(host_range(finding.nodes)) + ": ",
        escape_html(finding.message), escape_html(code_name(finding)), escape_html(finding.fix));
  }
  return html;
}

// Nodes that are laid out alike share a table.
std::string html_placement(const StoredRun& run) {
  constexpr std::size_t max_layouts = 8;
  std::map<std::string, std::string> rows_of_node;
  for (const RunWorker& worker : run.workers) {
    if (worker.placed == nullptr) continue;
    const Slot& slot = *worker.placed;
    rows_of_node[worker.node] +=
        text("<tr>{}</tr>\n", html_cells({std::to_string(slot.index), slot.numa_nodes.str(), slot.cpus.str(),
                                          describe_bytes(static_cast<double>(slot.memory_bytes)),
                                          slot.gpu ? slot.gpu->pci : "-", join(slot.rails, ", ")}));
  }
  std::map<std::string_view, std::vector<std::string>> nodes_of_layout;
  for (const auto& [node, rows] : rows_of_node) nodes_of_layout[rows].push_back(node);
  std::vector<std::pair<std::string_view, std::vector<std::string>>> layouts(nodes_of_layout.begin(),
                                                                             nodes_of_layout.end());
  std::ranges::stable_sort(layouts, std::greater(), [](const auto& layout) { return layout.second.size(); });
  std::string html;
  for (std::size_t i = 0; i < std::min(layouts.size(), max_layouts); ++i) {
    html +=
        text("<p><b>{}</b></p>\n", escape_html(host_range(layouts[i].second))) +
        html_table({"Slot", "NUMA nodes", "CPUs", "Memory", "GPU", "Rails"}, std::string(layouts[i].first));
  }
  if (layouts.size() > max_layouts)
    html += text("<p>step.json has {} more layouts.</p>\n", layouts.size() - max_layouts);
  return html;
}

std::string html_workers(const StoredRun& run) {
  // Those that stand out come first, where they are seen without scrolling.
  std::vector<RunWorker> workers = run.workers;
  std::ranges::stable_sort(workers, {}, [](const RunWorker& worker) {
    return std::pair(worker.judged.path != DataPath::fell_back, worker.judged.path != DataPath::unknown);
  });
  std::string rows;
  for (const RunWorker& worker : workers) {
    const WorkerRecord* record = worker.record();
    const auto figure = [&](auto WorkerRecord::*field) {
      return record != nullptr ? record->*field : std::nullopt;
    };
    const auto devices = devices_of(worker);
    rows += text(
        "<tr class=\"{}\">{}{}{}{}{}</tr>\n", name_of(worker.judged.path),
        html_cells({std::to_string(worker.id), worker.node, std::string(name_of(worker.judged.path)),
                    describe_transports(worker), describe_large_messages(worker),
                    record == nullptr || record->ucx.version.empty() ? unknown_fact : record->ucx.version,
                    describe_ending(worker)}),
        html_figure_cell(figure(&WorkerRecord::cpu_ms), describe_duration),
        html_figure_cell(figure(&WorkerRecord::peak_memory_bytes),
                         [](std::uint64_t bytes) { return describe_bytes(static_cast<double>(bytes)); }),
        html_figure_cell(local_memory_share(worker), describe_share),
        html_cells({devices ? join(*devices, ", ") : unknown_fact}));
  }
  if (rows.empty()) return rows;
  return html_table({"Worker", "Node", "Data path", "Transports", "Large messages", "UCX", "Ended with",
                     "CPU time", "Peak memory", "Local", "Devices"},
                    rows, true);
}

}  // namespace

std::string report_as_html(const RunReport& report) {
  const auto& [run, summary] = report;
  std::string figures;
  for (const auto& [name, words] : summary.figures)
    figures += text("<tr><th>{}</th>{}</tr>\n", name, html_cells({words}));
  return html_page(
      summary.identity,
      html_verdict(report) +
          html_section("Findings", html_findings(summary.findings), "Nothing stands out.") +
          html_section("Summary", "<table>" + figures + "</table>\n", "") +
          html_section("Traffic", draw_traffic(run.records), "No counters were recorded over time.") +
          html_section("Proof", run.proof ? draw_proof(*run.proof) : "", "The run folder holds no proof.") +
          html_section("Workers", html_workers(run), "No worker is known.") +
          html_section("Placement", html_placement(run), "The placement is unknown."));
}

std::string comparison_as_html(const RunReport& first, const RunReport& second,
                               const RunComparison& comparison) {
  std::string rows;
  for (const RunDifference& one : comparison.differences) {
    rows += text("<tr>{}</tr>\n", html_cells({one.topic, one.name, one.first, one.second,
                                              one.workers.empty() ? "all" : name_workers(one.workers)}));
  }
  std::string body =
      html_verdict(first) + html_verdict(second) +
      html_section("Differences",
                   rows.empty() ? "" : html_table({"Topic", "Name", "First", "Second", "Workers"}, rows),
                   "No difference.");
  if (!comparison.not_compared.empty()) {
    body += text("<p>Not compared in full, since one of the runs does not tell: {}.</p>\n",
                 join(comparison.not_compared, ", "));
  }
  return html_page(text("{} and {}", first.run.folder, second.run.folder),
                   body + html_findings(comparison.unreadable));
}

}  // namespace presto
