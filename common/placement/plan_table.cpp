#include "common/placement/plan_table.hpp"

#include <algorithm>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"

namespace presto {
namespace {

// One worker may have all 32 EFAs of a node.
std::string rail_lines(const Worker& worker) {
  constexpr std::size_t rails_per_line = 4;
  std::string lines;
  for (std::size_t i = 0; i < worker.slot.rails.size(); ++i) {
    if (i > 0) lines += i % rails_per_line == 0 ? "+\n" : "+";
    lines += worker.slot.rails[i];
  }
  return lines;
}

struct PlanColumn {
  const char* heading;
  std::string (*cell)(const Worker& worker);  // may have several lines
};

constexpr PlanColumn plan_columns[] = {
    {"WORKER", [](const Worker& w) { return w.node.empty() ? "" : std::to_string(w.id); }},
    {"NODE", [](const Worker& w) { return w.node; }},
    {"SLOT", [](const Worker& w) { return std::to_string(w.slot.index); }},
    {"CPUS", [](const Worker& w) { return w.slot.cpus.str(); }},
    {"NUMA", [](const Worker& w) { return w.slot.numa_nodes.str(); }},
    {"MEMORY", [](const Worker& w) { return describe_memory(w.slot.memory_bytes); }},
    {"GPU", [](const Worker& w) { return w.slot.gpu ? w.slot.gpu->pci : ""; }},
    {"RAILS", rail_lines},
    {"ADDRESS", [](const Worker& w) { return w.slot.address; }},
    {"PORT", [](const Worker& w) { return w.slot.http_port == 0 ? "" : std::to_string(w.slot.http_port); }},
    {"WHY", [](const Worker& w) { return w.slot.why; }},
};

}  // namespace

std::string describe_memory(std::uint64_t bytes) {
  const double gibibytes = static_cast<double>(bytes) / (1U << 30U);
  return text("{:.{}f} GiB", gibibytes, gibibytes < 100 ? 1 : 0);
}

std::string render_plan_table(const std::vector<Worker>& workers) {
  if (workers.empty()) return {};
  std::vector<const PlanColumn*> columns;
  std::vector<std::vector<std::string>> rows(1);
  for (const PlanColumn& column : plan_columns) {
    const auto is_blank = [&](const Worker& worker) { return column.cell(worker).empty(); };
    if (std::all_of(workers.begin(), workers.end(), is_blank)) continue;
    columns.push_back(&column);
    rows[0].emplace_back(column.heading);
  }
  for (const Worker& worker : workers) {
    const std::size_t first_row = rows.size();
    for (std::size_t column = 0; column < columns.size(); ++column) {
      const std::string cell = columns[column]->cell(worker);
      std::size_t row = first_row;
      for (std::string& line : split(cell.empty() ? "-" : cell, '\n')) {
        if (row == rows.size()) rows.emplace_back(columns.size());
        rows[row++][column] = std::move(line);
      }
    }
  }
  return join(align_columns(rows), "\n") + '\n';
}

std::string render_left_out(const std::vector<LeftOutPort>& ports) {
  if (ports.empty()) return {};
  std::vector<std::vector<std::string>> rows{{"LEFT OUT", "WHY"}};
  for (const auto& [name, reason] : ports) rows.push_back({name, reason});
  return '\n' + join(align_columns(rows), "\n") + '\n';
}

std::string render_placement(const std::vector<Worker>& workers) {
  std::string lines;
  for (const std::string& line : split(render_plan_table(workers), '\n')) {
    if (!line.empty()) lines += "presto: " + line + '\n';
  }
  return lines;
}

}  // namespace presto
