#include <algorithm>
#include <csignal>
#include <iterator>
#include <set>

#include "common/base/format.hpp"
#include "common/base/host_range.hpp"
#include "common/base/strings.hpp"
#include "helperd/slots/report/html_page.hpp"
#include "helperd/slots/report/report_charts.hpp"
#include "helperd/slots/report/report_views.hpp"
#include "helperd/slots/report/run_findings.hpp"
#include "helperd/slots/report/worker_facts.hpp"

namespace presto {
namespace {

TableCell text_cell(std::string_view words) {
  return {words == unknown_fact ? "" : escape_html(words)};
}

template <typename Value, typename Describe>
TableCell figure_cell(std::optional<Value> value, Describe describe) {
  if (!value) return {};
  return {escape_html(describe(static_cast<double>(*value))), static_cast<double>(*value)};
}

TableCell query_cell(std::string_view name, std::string_view sql) {
  constexpr std::size_t max_shown_bytes = 2000;
  if (sql.empty() || sql == name) return text_cell(name);
  return {text("<details><summary>{}</summary><pre>{}{}</pre></details>", escape_html(name),
               escape_html(sql.substr(0, max_shown_bytes)), sql.size() > max_shown_bytes ? "..." : "")};
}

std::string html_findings(const Findings& findings, bool links_nodes) {
  constexpr std::size_t max_linked_nodes = 8;
  std::string html;
  for (const Finding& finding : findings) {
    std::vector<std::string> links;
    for (const std::string& node : std::set(finding.nodes.begin(), finding.nodes.end()))
      links.push_back(link_to_node(node));
    const std::string place = links_nodes && links.size() <= max_linked_nodes
                                  ? join(links, ", ")
                                  : escape_html(host_range(finding.nodes));
    html += text(
        "<div class=\"finding {0}\"><p><b>{0}</b> {1}{2} <code>[{3}]</code></p><p "
        "class=\"quiet\">{4}</p></div>\n",
        name_of(finding.severity), place.empty() ? "" : place + ": ", escape_html(finding.message),
        escape_html(code_name(finding)), escape_html(finding.fix));
  }
  return html;
}

std::string html_queries(const RunReport& report) {
  std::vector<TableRow> rows;
  for (const Repeats& repeats : report.summary.repeats) {
    const auto median_of = [&](std::optional<std::uint64_t> QueryRecord::*field) {
      std::vector<std::uint64_t> values;
      for (const QueryRecord* query : repeats.queries) {
        if (query->state == "FINISHED" && query->*field) values.push_back(*(query->*field));
      }
      std::ranges::sort(values);
      return values.empty() ? std::nullopt : std::optional(values[values.size() / 2]);
    };
    const QueryTally tally = tally_workers(repeats.queries);
    const RunWorker* slowest = report.run.find_worker(tally.most_often().value_or(-1));
    const auto failed = std::ranges::find(repeats.queries, "FAILED", &QueryRecord::state);
    const Timing& timing = repeats.timing;
    rows.push_back(
        {{query_cell(repeats.name, report.run.kept->texts.at(repeats.queries[0]->digest)),
          text_cell(text("{} of {}", timing.count, repeats.queries.size())),
          timing.count > 0 ? figure_cell(std::optional(timing.median), describe_seconds) : TableCell{},
          timing.count > 1 ? figure_cell(std::optional(timing.spread), describe_seconds) : TableCell{},
          figure_cell(median_of(&QueryRecord::cpu_us),
                      [](double time) { return describe_seconds(time / 1e6); }),
          figure_cell(median_of(&QueryRecord::peak_memory_bytes), describe_bytes),
          figure_cell(median_of(&QueryRecord::read_bytes), describe_bytes),
          figure_cell(median_of(&QueryRecord::exchanged_bytes), describe_bytes),
          {slowest == nullptr
               ? ""
               : text("{} on {}, in {}", slowest->id, link_to_node(slowest->node), tally.of(slowest->id))},
          text_cell(failed == repeats.queries.end() ? "" : (*failed)->error)},
         repeats.failed > 0 ? "bad" : ""});
  }
  std::ranges::stable_sort(rows, {}, [](const TableRow& row) { return row.style.empty(); });
  return html_table("queries",
                    {"Query", "Finished", "Median", "Spread", "CPU time", "Peak memory", "Read", "Exchanged",
                     "Slowest worker", "Error"},
                    rows);
}

std::string html_rails(const std::vector<RailLoad>& loads) {
  std::vector<TableRow> rows;
  for (const RailLoad& load : loads) {
    const auto amount = [&](std::uint64_t total) {
      return figure_cell(std::optional(total),
                         [&](double value) { return describe_amount(value, load.rail->unit); });
    };
    rows.push_back({{{link_to_node(load.node->node)},
                     text_cell(load.rail->device),
                     figure_cell(std::optional(load.of_median), describe_share),
                     amount(load.rail->total_sent()),
                     amount(load.rail->total_received())},
                    load.is_underused ? "odd" : ""});
  }
  return html_table("rails", {"Node", "Rail", "Of the median rail", "Out", "In"}, rows);
}

std::string html_legs(const ProofSummary& proof) {
  constexpr std::size_t least_listed = 5;
  constexpr std::size_t most_listed = 1000;
  std::vector<TableRow> rows;
  const std::size_t bad = proof.failed + proof.slow;
  for (std::size_t i = 0; i < std::min(std::clamp(bad, least_listed, most_listed), proof.legs.size()); ++i) {
    const ProvenLeg& leg = proof.legs[i];
    TableRow& row = rows.emplace_back(TableRow{.style = !leg.ok ? "bad" : (i < bad ? "odd" : "")});
    for (const LegEnd end : {leg.from, leg.to}) {
      row.cells.push_back({text("{} slot {}", link_to_node(proof.nodes[end.node]), end.slot)});
      row.cells.push_back(text_cell(proof.rails.contains(end) ? proof.rails.at(end) : ""));
    }
    row.cells.push_back({!leg.ok ? "failed" : (leg.gbps > 0 ? text("{:.1f} Gb/s", leg.gbps) : "passed"),
                         leg.ok ? leg.gbps : -1});
  }
  return html_table("legs", {"Worst legs, from", "Rail", "To", "Rail", "Result"}, rows);
}

std::vector<TableCell> placement_cells(const Slot* slot) {
  if (slot == nullptr) return std::vector<TableCell>(5);
  return {text_cell(slot->cpus.str()), text_cell(slot->numa_nodes.str()),
          figure_cell(std::optional(slot->memory_bytes), describe_bytes),
          text_cell(slot->gpu ? slot->gpu->pci : ""), text_cell(join(slot->rails, ", "))};
}

std::string html_workers(const RunReport& report) {
  const auto& [run, summary] = report;
  const std::optional<int> straggler = summary.tally.straggler(run.workers.size());
  std::vector<TableRow> rows;
  for (const RunWorker& worker : run.workers) {
    static const WorkerRecord unrecorded;
    const WorkerRecord& record = worker.record() != nullptr ? *worker.record() : unrecorded;
    const bool is_bad = worker.judged.path == DataPath::fell_back ||
                        worker_failed(record.wait_status.value_or(0), false) ||
                        (summary.verdict == "failed" && record.wait_status == SIGKILL);
    const bool is_odd =
        worker.id == straggler || (!run.refused && run.recorded && may_hide_fall_back(run, worker));
    TableRow& row = rows.emplace_back(TableRow{{text_cell(std::to_string(worker.id)),
                                                {link_to_node(worker.node)},
                                                text_cell(std::to_string(worker.slot))},
                                               is_bad ? "bad" : (is_odd ? "odd" : "")});
    std::ranges::move(placement_cells(worker.placed), std::back_inserter(row.cells));
    row.cells.insert(
        row.cells.end(),
        {text_cell(name_of(worker.judged.path)), text_cell(describe_ending(worker)),
         text_cell(summary.tally.judged == 0 ? "" : std::to_string(summary.tally.of(worker.id))),
         figure_cell(
             record.cpu_ms,
             [](double time) { return describe_duration(static_cast<std::uint64_t>(std::min(time, 1e18))); }),
         figure_cell(record.peak_memory_bytes, describe_bytes),
         figure_cell(local_memory_share(worker), describe_share),
         figure_cell(gpu_busy_share(worker), describe_share),
         figure_cell(gpu_peak_memory_bytes(worker), describe_bytes), text_cell(describe_transports(worker)),
         text_cell(describe_large_messages(worker)), text_cell(record.ucx.version)});
  }
  std::ranges::stable_sort(
      rows, {}, [](const TableRow& row) { return std::pair(row.style != "bad", row.style.empty()); });
  return html_table("workers",
                    {"Worker", "Node", "Slot", "CPUs", "NUMA", "Memory", "GPU", "Rails", "Data path",
                     "Ended with", "Times slowest", "CPU time", "Peak memory", "Local memory", "GPU use",
                     "GPU memory", "Transports", "Large messages", "UCX"},
                    rows);
}

// Until the reader chooses, the charts draw the node that stands out.
std::string html_node_picker(const RunReport& report, const std::vector<RailLoad>& loads) {
  std::string options;
  for (const std::string& node : report.run.node_names())
    options += text(R"(<option value="{}">)", escape_html(node));
  return text(
      R"(<label><b>Node</b> <input id="node" type="search" list="nodes" placeholder="all" data-first="{}"></label>)"
      R"(<datalist id="nodes">{}</datalist>)",
      loads.empty() ? "" : escape_html(loads[0].node->node), options);
}

}  // namespace

std::string report_as_html(const RunReport& report) {
  const auto& [run, summary] = report;
  std::string body = text("<h1 class=\"{}\">{}</h1>\n<p class=\"quiet\">{}: {}</p>\n{}<table>",
                          summary.verdict, escape_html(summary.headline), escape_html(run.folder),
                          escape_html(summary.identity), html_findings(summary.findings, true));
  for (const auto& [name, words] : summary.figures)
    body += text("<tr><th>{}</th><td>{}</td></tr>\n", name, escape_html(words));
  const std::vector<RailLoad> loads = rail_loads(run);
  body += "</table>\n<nav>" + html_node_picker(report, loads);
  std::string sections;
  const auto add_section = [&](const char* title, const std::string& content) {
    if (content.empty()) return;
    body += text(R"(<a href="#{0}">{0}</a>)", title);
    sections.append(text("<h2 id=\"{0}\">{0}</h2>\n", title)).append(content);
  };
  add_section("Queries", html_queries(report));
  add_section("Traffic", html_rails(loads) + draw_over_time(run));
  add_section("Proof", run.proof ? html_legs(*run.proof) + draw_proof(*run.proof) : "");
  add_section("Workers", html_workers(report));
  return html_page(summary.identity, body.append("</nav>").append(sections));
}

std::string comparison_as_html(const std::vector<RunReport>& reports, const RunComparison& comparison) {
  const auto with_runs = [&](std::vector<std::string> headings) {
    headings.insert(headings.end(), comparison.names.begin(), comparison.names.end());
    return headings;
  };
  std::vector<TableRow> rows;
  const auto add_query = [&](const ComparedQuery& query) {
    TableRow& row = rows.emplace_back(
        TableRow{{query_cell(query.name, query.text)}, std::ranges::max(query.failed) > 0 ? "bad" : ""});
    for (std::size_t run = 0; run < reports.size(); ++run) {
      const std::string_view change = judge_change(query.timings[0], query.timings[run]);
      row.cells.push_back({text(R"(<span class="{}">{}</span>)", change, describe_compared(query, run)),
                           query.timings[run].median});
    }
  };
  if (comparison.queries.shared > 1) add_query(comparison.queries.total);
  std::ranges::for_each(comparison.queries.queries, add_query);
  std::string body = text("<h1>{}</h1>\n",
                          escape_html(rows.empty() ? join(comparison.names, " and ") : comparison.headline));
  for (std::size_t run = 0; run < reports.size(); ++run) {
    const RunSummary& summary = reports[run].summary;
    body += text("<h3 class=\"{}\">{}: {}</h3>\n<p class=\"quiet\">{}</p>\n{}", summary.verdict,
                 escape_html(comparison.names[run]), escape_html(summary.headline),
                 escape_html(summary.identity), html_findings(without_notes(summary.findings), false));
  }
  if (!rows.empty())
    body += text("<h2>Queries</h2>\n<p class=\"quiet\">{}</p>\n{}", compared_legend,
                 html_table("queries", with_runs({"Query"}), rows));
  rows.clear();
  for (const RunDifference& one : comparison.differences) {
    TableRow& row =
        rows.emplace_back(TableRow{{text_cell(one.topic), text_cell(one.name),
                                    text_cell(one.workers.empty() ? "" : name_workers(one.workers))}});
    for (const std::string& value : one.values) row.cells.push_back({escape_html(value)});
  }
  body += "<h2>Differences</h2>\n" +
          (rows.empty() ? "<p>None.</p>\n"
                        : html_table("differences", with_runs({"Topic", "Name", "Only for"}), rows));
  if (!comparison.not_compared.empty())
    body += text("<p>Not compared in full, since one of the runs does not tell: {}.</p>\n",
                 join(comparison.not_compared, ", "));
  return html_page(join(comparison.names, " and "), body + html_findings(comparison.unreadable, false));
}

}  // namespace presto
