#include "helperd/slots/report/report_charts.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "helperd/slots/report/html_page.hpp"
#include "helperd/slots/report/query_repeats.hpp"
#include "helperd/slots/report/worker_facts.hpp"

namespace presto {
namespace {

constexpr double map_side = 384;
constexpr double label_letter_width = 7;
constexpr std::size_t max_map_labels = 16;
constexpr std::size_t max_map_cells = 128;

constexpr double chart_width = 320;
constexpr double chart_height = 96;
constexpr double chart_top = 8;
constexpr std::size_t chart_columns = 100;
constexpr std::size_t max_charts = 48;

constexpr const char* failed_colour = "var(--bad)";
constexpr const char* unmeasured_colour = "#8b939e";

std::string rate_colour(double share) {
  return text("hsl({:.0f},70%,{:.0f}%)", 45 + 165 * share * share, 62 - 16 * share);
}

// `place_of` gives an end's index in `names`. In a large step, neighbours share a cell.
template <typename PlaceOf>
std::string draw_heat_map(const ProofSummary& proof, const std::vector<std::string>& names, PlaceOf place_of,
                          const char* caption) {
  const std::size_t per_cell = (names.size() + max_map_cells - 1) / max_map_cells;
  const std::size_t count = (names.size() + per_cell - 1) / per_cell;
  const double side = std::min(map_side / static_cast<double>(count), 32.0);
  const auto offset = [&](std::size_t index) { return side * static_cast<double>(index); };
  const double margin =
      8 + label_letter_width * static_cast<double>(std::ranges::max(names, {}, [](const std::string& name) {
                                                     return name.size();
                                                   }).size());
  std::string svg = text(
      R"(<figure><figcaption><b>{3}</b></figcaption><svg width="{0:.0f}" height="{0:.0f}" viewBox="-{1} 0 {0:.0f} {0:.0f}")"
      R"( role="img" aria-label="{3}"><rect class="plot" width="{2}" height="{2}"/>)",
      margin + offset(count), margin, offset(count), caption);
  for (std::size_t i = 0; i < count; i += (count + max_map_labels - 1) / max_map_labels) {
    svg +=
        text(R"svg(<text x="-4" y="{0:.1f}" text-anchor="end">{1}</text>)svg"
             R"svg(<text transform="translate({0:.1f},{2:.1f})rotate(-90)" text-anchor="end">{1}</text>)svg",
             offset(i) + side / 2 + 4, escape_html(names[i * per_cell]), offset(count) + 4);
  }
  std::vector<bool> is_drawn(count * count);
  std::string rings;
  // The legs come from the worst to the best.
  for (std::size_t i = 0; i < proof.legs.size(); ++i) {
    const ProvenLeg& leg = proof.legs[i];
    const std::size_t row = place_of(leg.from) / per_cell;
    const std::size_t column = place_of(leg.to) / per_cell;
    if (is_drawn[row * count + column]) continue;
    is_drawn[row * count + column] = true;
    const bool has_rate = leg.ok && leg.gbps > 0;
    const std::string colour =
        has_rate ? rate_colour(leg.gbps / *proof.highest_gbps) : (leg.ok ? unmeasured_colour : failed_colour);
    svg += text(
        R"(<rect x="{0:.1f}" y="{1:.1f}" width="{2:.1f}" height="{2:.1f}" fill="{3}"><title>{4} to {5}: {6}</title></rect>)",
        offset(column), offset(row), side > 8 ? side - 1 : side, colour,
        escape_html(proof.name_end(leg.from)), escape_html(proof.name_end(leg.to)),
        has_rate ? text("{:.1f} Gb/s", leg.gbps) : (leg.ok ? "passed" : "failed"));
    if (side < 8 && i < proof.failed + proof.slow && proof.failed + proof.slow < proof.legs.size() / 10)
      rings += text(R"(<circle cx="{:.1f}" cy="{:.1f}" r="8" fill="none" stroke-width="2" stroke="{}"/>)",
                    offset(column) + side / 2, offset(row) + side / 2, colour);
  }
  return svg + rings + "</svg></figure>\n";
}

struct ChartLine {
  std::string_view node;
  std::vector<float> values;  // for each column, as far as the node's record goes
};

struct Chart {
  std::string unit;
  std::vector<ChartLine> lines;
  double sent = 0;
  double received = 0;
};

// In each second, both ways together.
std::vector<float> rates_of(const std::vector<std::uint64_t>& times, const DeviceTraffic& device,
                            double column_ms) {
  std::vector<float> rates;
  const auto total = [&](std::size_t i) {
    return static_cast<double>(device.sent[i]) + static_cast<double>(device.received[i]);
  };
  const double scale = device.unit == "bytes" ? 8e-9 : 1;
  const double last = times.size() < 2 ? 0 : static_cast<double>(times.back());
  std::size_t next = 1;
  for (double before = 0;
       rates.size() < chart_columns && column_ms * static_cast<double>(rates.size()) < last;) {
    const double time = column_ms * static_cast<double>(rates.size() + 1);
    while (next + 1 < times.size() && static_cast<double>(times[next]) < time) ++next;
    const double span = std::max(static_cast<double>(times[next] - times[next - 1]), 1.0);
    const double part = std::clamp((time - static_cast<double>(times[next - 1])) / span, 0.0, 1.0);
    const double after = total(next - 1) + part * (total(next) - total(next - 1));
    rates.push_back(static_cast<float>((after - std::exchange(before, after)) / column_ms * 1000 * scale));
  }
  return rates;
}

std::vector<float> in_columns(const std::vector<std::uint32_t>& spans, double spans_per_column,
                              double scale) {
  std::vector<float> values;
  for (double span = spans_per_column / 2;
       span < static_cast<double>(spans.size()) && values.size() < chart_columns; span += spans_per_column)
    values.push_back(static_cast<float>(spans[static_cast<std::size_t>(span)] * scale));
  return values;
}

// The next of 1, 2, 5, 10 and so on.
double round_up(double value) {
  const double power = std::pow(10, std::floor(std::log10(std::max(value, 1e-6))));
  return power * (value <= power ? 1 : (value <= 2 * power ? 2 : (value <= 5 * power ? 5 : 10)));
}

// The ticks, and below the plot a mark for each query. Queries that begin on one spot share a mark.
std::string draw_time_axis(const StoredRun& run, double span_ms) {
  std::string svg;
  const auto [unit_ms, unit] =
      span_ms > 3e7 ? std::pair(3.6e6, "h") : (span_ms > 3e5 ? std::pair(6e4, "min") : std::pair(1e3, "s"));
  const double step = round_up(span_ms / unit_ms / 6);
  for (int tick = 0; tick * step * unit_ms <= span_ms; ++tick) {
    svg += text(
        R"(<path class="grid" d="M{0:.1f},{1}v{2}"/><text x="{0:.1f}" y="{3}" text-anchor="middle">{4:g} {5}</text>)",
        chart_width * tick * step * unit_ms / span_ms, chart_top, chart_height, chart_top + chart_height + 24,
        tick * step, unit);
  }
  if (!run.kept || !run.step) return svg;
  const auto start_ms = static_cast<double>(parse_utc_ms(run.step->started));
  const auto x_of = [&](const QueryRecord& query, double later_ms) {
    return std::clamp((static_cast<double>(query.created_ms) + later_ms - start_ms) / span_ms, 0.0, 1.0) *
           chart_width;
  };
  const std::vector<QueryRecord>& queries = run.kept->queries;
  for (auto next = queries.begin(); next != queries.end();) {
    const auto first = next;
    const QueryRecord* longest = &*first;
    double right = x_of(*first, 0) + 1.5;
    for (; next != queries.end() && x_of(*next, 0) < x_of(*first, 0) + 2; ++next) {
      right = std::max(right, x_of(*next, static_cast<double>(next->elapsed_us) / 1000));
      if (std::pair(next->state == "FAILED", next->elapsed_us) >
          std::pair(longest->state == "FAILED", longest->elapsed_us))
        longest = &*next;
    }
    svg += text(
        R"(<rect class="query{}" x="{:.1f}" y="{}" width="{:.1f}" height="8"><title>{}: {}{}</title></rect>)",
        longest->state == "FAILED" ? " bad" : "", x_of(*first, 0), chart_top + chart_height + 3,
        right - x_of(*first, 0), escape_html(name_of_query(run, *longest)),
        describe_seconds(static_cast<double>(longest->elapsed_us) / 1e6),
        next - first > 1 ? text(", and {} more", next - first - 1) : "");
  }
  return svg;
}

// The mean and the range of all lines. The page's script draws those of one node.
std::string draw_lines(const std::vector<ChartLine>& lines, double top) {
  std::string mean;
  std::string upper;
  std::string lower;
  for (std::size_t i = 0; i < chart_columns; ++i) {
    std::vector<float> values;
    double sum = 0;
    for (const ChartLine& line : lines)
      sum += i < line.values.size() ? values.emplace_back(line.values[i]) : 0;
    if (values.empty()) break;
    const auto point = [&](double value) {
      return text("{:.1f},{:.1f} ", chart_width * static_cast<double>(i) / (chart_columns - 1),
                  chart_top + chart_height * (1 - value / top));
    };
    mean += point(sum / static_cast<double>(values.size()));
    upper += point(std::ranges::max(values));
    lower.insert(0, point(std::ranges::min(values)));
  }
  Json letters = Json::array();
  for (const ChartLine& line : lines) {
    std::string word;
    for (const float value : line.values)
      word += static_cast<char>('?' + std::lround(63 * std::clamp(value / top, 0.0, 1.0)));
    if (!word.empty()) letters.push_back(Json::array({line.node, word}));
  }
  return text(
      R"(<polygon class="band" points="{}{}"/><polyline class="mean" points="{}"/><path class="chosen" data-width="{}")"
      R"( data-height="{}" data-top="{}" data-columns="{}" data-lines="{}"/>)",
      upper, lower, mean, chart_width, chart_height, chart_top, chart_columns,
      escape_html(dump_json(letters)));
}

enum class ChartKind { rail, interface, gpu };
using Charts =
    std::map<std::tuple<ChartKind, std::string, std::string>, Chart>;  // by kind, name and what it counts

Charts charts_of(const std::vector<NodeRecord>& nodes, double column_ms) {
  Charts charts;
  for (const NodeRecord& node : nodes) {
    for (const DeviceTraffic& device : node.traffic.devices) {
      if (device.unit.empty()) continue;
      const ChartKind kind = device.is_rail ? ChartKind::rail : ChartKind::interface;
      Charts::key_type key(kind, device.device, device.unit);
      if (charts.size() >= max_charts && !charts.contains(key)) std::get<1>(key) = "All others";
      Chart& chart = charts[key];
      chart.unit = device.unit == "bytes" ? "Gb/s" : "packets/s";
      chart.lines.push_back({node.node, rates_of(node.traffic.milliseconds, device, column_ms)});
      chart.sent += static_cast<double>(device.total_sent());
      chart.received += static_cast<double>(device.total_received());
    }
    for (const WorkerRecord& worker : node.workers) {
      if (!worker.gpu) continue;
      const auto add = [&](const char* name, const char* unit, const std::vector<std::uint32_t>& spans,
                           double scale) {
        Chart& chart = charts[{ChartKind::gpu, name, ""}];
        chart.unit = unit;
        chart.lines.push_back(
            {node.node, in_columns(spans, column_ms / static_cast<double>(worker.gpu->span_ms), scale)});
      };
      add("GPU use", "%", worker.gpu->busy_percent, 1);
      add("GPU memory", "GiB", worker.gpu->memory_mib, 0x1p-10);
    }
  }
  return charts;
}

}  // namespace

std::string draw_proof(const ProofSummary& proof) {
  if (proof.legs.empty()) return {};
  std::string scale;
  const auto add_swatch = [&](const std::string& colour, const std::string& meaning) {
    scale += text(R"(<span class="swatch" style="background:{}"></span>{})", colour, meaning);
  };
  for (int quarter = 0; quarter <= 4 && proof.highest_gbps; ++quarter)
    add_swatch(rate_colour(quarter / 4.0), text("{:.3g} Gb/s", *proof.highest_gbps * quarter / 4));
  add_swatch(failed_colour, "failed");
  add_swatch(unmeasured_colour, "passed without a rate");
  add_swatch("var(--panel)", "not tried");
  std::vector<std::string> slots;
  for (const ProvenLeg& leg : proof.legs) {
    while (slots.size() <= std::max(leg.from.slot, leg.to.slot))
      slots.push_back(text("slot {}", slots.size()));
  }
  return text(
      "<p class=\"quiet\">Rows send and columns receive. A cell shows its worst leg.</p><p "
      "id=\"scale\">{}</p>\n<div class=\"row\">{}{}</div>\n",
      scale,
      draw_heat_map(
          proof, proof.nodes, [](LegEnd end) { return end.node; }, "From node to node"),
      draw_heat_map(
          proof, slots, [](LegEnd end) { return end.slot; }, "From slot to slot, over all nodes"));
}

std::string draw_over_time(const StoredRun& run) {
  double span_ms = 1;
  for (const NodeRecord& node : run.records) {
    if (!node.traffic.milliseconds.empty())
      span_ms = std::max(span_ms, static_cast<double>(node.traffic.milliseconds.back()));
  }
  const Charts charts = charts_of(run.records, span_ms / chart_columns);
  std::map<std::pair<ChartKind, std::string>, double> tops;
  for (const auto& [key, chart] : charts) {
    double& top = tops[{std::get<ChartKind>(key), chart.unit}];
    for (const ChartLine& line : chart.lines)
      top = std::max<double>(top, line.values.empty() ? 0 : std::ranges::max(line.values));
  }
  const std::string axis = draw_time_axis(run, span_ms);
  std::string figures;
  for (const auto& [key, chart] : charts) {
    const auto& [kind, name, counts] = key;
    const double top = round_up(tops[{kind, chart.unit}]);
    const std::string totals =
        kind == ChartKind::gpu
            ? ""
            : text("{}, {} out, {} in", kind == ChartKind::rail ? "rail" : "interface",
                   describe_amount(chart.sent, counts), describe_amount(chart.received, counts));
    figures += text(
        R"(<figure><figcaption><b>{0}</b> {1}</figcaption><svg width="{2}" height="{3}" viewBox="-64 0 {2} {3}" role="img" aria-label="{0}">)"
        R"(<rect class="plot" y="{4}" width="{5}" height="{6}"/>)",
        escape_html(name), escape_html(totals), chart_width + 64, chart_top + chart_height + 28, chart_top,
        chart_width, chart_height);
    for (const double part : {0.0, 0.5, 1.0}) {
      figures += text(
          R"(<path class="grid" d="M0,{0}h{1}"/><text x="-5" y="{0}" dy="4" text-anchor="end">{2:g} {3}</text>)",
          chart_top + chart_height * (1 - part), chart_width, top * part, part == 1 ? chart.unit : "");
    }
    figures += axis + draw_lines(chart.lines, top) + "</svg></figure>\n";
  }
  if (figures.empty()) return {};
  return text(
      R"(<p class="quiet">The blue line is the mean of the nodes, the band is their range, and the orange line is <span id="drawn"></span>. )"
      "Rates are in and out together, and cover the whole device.{}</p>\n<div class=\"row\">{}</div>\n",
      run.kept ? " Each mark below a chart is a query." : "", figures);
}

}  // namespace presto
