#include "helperd/slots/report/report_charts.hpp"

#include <algorithm>
#include <limits>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "helperd/slots/report/html_page.hpp"
#include "helperd/slots/report/worker_facts.hpp"

namespace presto {
namespace {

constexpr double map_side = 384;
constexpr double label_letter_width = 7;
constexpr std::size_t max_map_labels = 16;

constexpr double chart_width = 216;
constexpr double chart_height = 96;
constexpr double chart_top = 16;
constexpr std::size_t max_chart_columns = 100;
constexpr std::size_t max_charts = 48;

std::string cell_colour(const LegTally& cell, double best_gbps) {
  if (cell.failed > 0) return "#c62f2f";
  if (!cell.lowest_gbps || best_gbps <= 0) return "#5cab7d";
  const double share = *cell.lowest_gbps / best_gbps;
  return text("hsl({:.0f},70%,{:.0f}%)", 45 + 165 * share * share, 62 - 22 * share);
}

std::string draw_heat_map(const HeatMap& map, double best_gbps, const char* caption) {
  if (map.labels.empty()) return {};
  const double side = std::min(map_side / static_cast<double>(map.labels.size()), 32.0);
  const double whole = side * static_cast<double>(map.labels.size());
  const auto longest_label =
      std::ranges::max(map.labels, {}, [](const std::string& label) { return label.size(); }).size();
  const double map_margin = 8 + label_letter_width * static_cast<double>(longest_label);
  const auto offset = [&](std::size_t index) { return map_margin + side * static_cast<double>(index); };
  std::string svg = text(R"(<figure><figcaption><b>{3}</b></figcaption>)"
                         R"(<svg width="{0:.0f}" height="{0:.0f}" role="img" aria-label="{3}">)"
                         R"(<rect x="{1}" y="0" width="{2}" height="{2}" fill="#f0f2f5"/>)",
                         map_margin + whole, map_margin, whole, caption);
  for (std::size_t i = 0; i < map.labels.size();
       i += (map.labels.size() + max_map_labels - 1) / max_map_labels) {
    const double middle = offset(i) + side / 2;
    svg +=
        text(R"svg(<text x="{0}" y="{1:.1f}" text-anchor="end">{2}</text>)svg"
             R"svg(<text transform="translate({3:.1f},{4:.1f})rotate(-90)" text-anchor="end">{2}</text>)svg",
             map_margin - 4, middle - map_margin + 4, escape_html(map.labels[i]), middle + 4, whole + 4);
  }
  const double drawn = side > 8 ? side - 1 : side;
  for (const auto& [place, cell] : map.cells) {
    const std::string rate = cell.lowest_gbps ? text(", slowest {:.1f} Gb/s", *cell.lowest_gbps) : "";
    svg += text(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}">)"
                "<title>{} to {}: {} of {} failed{}</title></rect>\n",
                offset(place.second), offset(place.first) - map_margin, drawn, drawn,
                cell_colour(cell, best_gbps), escape_html(map.labels.at(place.first)),
                escape_html(map.labels.at(place.second)), cell.failed, counted(cell.legs, "leg"), rate);
  }
  return svg + "</svg></figure>\n";
}

// One direction of one device over all nodes, for each column of the chart.
struct RateBand {
  std::vector<double> sum;
  std::vector<double> lowest;
  std::vector<double> highest;
  std::vector<double> nodes;

  explicit RateBand(std::size_t columns)
      : sum(columns), lowest(columns, std::numeric_limits<double>::max()), highest(columns), nodes(columns) {}

  void add(const std::vector<std::uint64_t>& times, const std::vector<std::uint64_t>& totals,
           double column_ms) {
    if (times.size() < 2) return;
    std::size_t next = 1;
    const auto total_at = [&](double time) {
      while (next + 1 < times.size() && static_cast<double>(times[next]) < time) ++next;
      const double span = std::max(static_cast<double>(times[next] - times[next - 1]), 1.0);
      const double part = std::clamp((time - static_cast<double>(times[next - 1])) / span, 0.0, 1.0);
      return static_cast<double>(totals[next - 1]) +
             part * static_cast<double>(totals[next] - totals[next - 1]);
    };
    double before = 0;
    for (std::size_t i = 0; i < sum.size(); ++i) {
      if (column_ms * static_cast<double>(i) >= static_cast<double>(times.back())) return;
      const double after = total_at(column_ms * static_cast<double>(i + 1));
      const double rate = (after - std::exchange(before, after)) / column_ms * 1000;
      sum[i] += rate;
      lowest[i] = std::min(lowest[i], rate);
      highest[i] = std::max(highest[i], rate);
      ++nodes[i];
    }
  }

  std::string draw(const char* name, double top_rate) const {
    std::string mean;
    std::string upper;
    std::string lower;
    for (std::size_t i = 0; i < sum.size() && nodes[i] > 0; ++i) {
      const double x = chart_width * static_cast<double>(i) / static_cast<double>(sum.size() - 1);
      const auto point = [&](double rate) {
        return text("{:.1f},{:.1f} ", x, chart_top + chart_height * (1 - rate / top_rate));
      };
      mean += point(sum[i] / nodes[i]);
      upper += point(highest[i]);
      lower.insert(0, point(lowest[i]));
    }
    return text(R"(<g class="{}"><polygon points="{}{}" fill="currentColor" opacity=".14"/>)"
                R"(<polyline points="{}" fill="none" stroke="currentColor" stroke-width="1.5"/></g>)",
                name, upper, lower, mean);
  }
};

struct DeviceRates {
  RateBand received{max_chart_columns};
  RateBand sent{max_chart_columns};
};

}  // namespace

std::string draw_proof(const ProofSummary& proof) {
  const double best = proof.all.highest_gbps.value_or(0);
  const std::string passed =
      best > 0 ? text(
                     "A cell has the colour of its slowest leg, from yellow at 0 to blue at "
                     "{:.1f} Gb/s, or green if no rate was measured.",
                     best)
               : "Green passed.";
  return text(
      "<p class=\"quiet\">Rows send and columns receive. {} Red failed, and grey was not tried.</p>\n"
      "<div class=\"row\">{}{}</div>\n",
      passed, draw_heat_map(proof.by_node, best, "From node to node"),
      draw_heat_map(proof.by_slot, best, "From slot to slot, over all nodes"));
}

std::string draw_traffic(const std::vector<NodeRecord>& nodes) {
  std::uint64_t span_ms = 1;
  for (const NodeRecord& node : nodes) {
    if (!node.traffic.milliseconds.empty()) span_ms = std::max(span_ms, node.traffic.milliseconds.back());
  }
  const double column_ms = static_cast<double>(span_ms) / max_chart_columns;
  std::map<std::tuple<bool, std::string, std::string>, DeviceRates> charts;  // rails first; name; unit
  std::map<std::string, double> top_rates;                                   // by unit
  bool some_left_out = false;
  for (const NodeRecord& node : nodes) {
    for (const DeviceTraffic& device : node.traffic.devices) {
      const std::tuple key(!device.is_rail, device.device, device.unit);
      const bool has_room = charts.size() < max_charts || charts.contains(key);
      some_left_out |= !has_room;
      if (device.unit.empty() || !has_room) continue;
      DeviceRates& rates = charts[key];
      rates.received.add(node.traffic.milliseconds, device.received, column_ms);
      rates.sent.add(node.traffic.milliseconds, device.sent, column_ms);
      double& top = top_rates[device.unit];
      top = std::max(
          {top, 1.0, std::ranges::max(rates.received.highest), std::ranges::max(rates.sent.highest)});
    }
  }
  if (charts.empty()) return {};
  std::string figures;
  for (const auto& [key, rates] : charts) {
    const auto& [is_interface, name, unit] = key;
    const double top = top_rates[unit];
    figures +=
        text(R"(<figure><svg width="{0}" height="{1}" role="img" aria-label="Traffic of {6}">)"
             R"(<rect y="{2}" width="{0}" height="{3}" fill="#f7f8fa"/><text y="11">{4}/s</text>{7}{8})"
             R"(<text y="{9}">0 s</text><text x="{0}" y="{9}" text-anchor="end">{5}</text></svg>)"
             "<figcaption><b>{6}</b> {10}</figcaption></figure>\n",
             chart_width, chart_top + chart_height + 16, chart_top, chart_height,
             unit == "bytes" ? describe_bytes(top) : text("{:.0f} packets", top), describe_duration(span_ms),
             escape_html(name), rates.received.draw("received", top), rates.sent.draw("sent", top),
             chart_top + chart_height + 13, is_interface ? "network interface" : "rail");
  }
  return text(
      R"(<p class="quiet"><b class="received">Received</b> and <b class="sent">sent</b> by a node: the )"
      "line is the mean, and the band runs from the slowest node to the fastest. Counters cover the whole "
      "device.{}</p>\n<div class=\"row\">{}</div>\n",
      some_left_out ? text(" Only {} devices are drawn.", max_charts) : "", figures);
}

}  // namespace presto
