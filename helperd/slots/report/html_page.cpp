#include "helperd/slots/report/html_page.hpp"

#include <algorithm>
#include <cctype>

#include "common/base/format.hpp"

namespace presto {
namespace {

constexpr std::size_t max_shown_rows = 200;
constexpr std::size_t least_filtered_rows = 16;

constexpr std::string_view page_style = R"css(
:root { color-scheme: light dark; --ink: #1c2430; --quiet: #59636f; --paper: #fff; --panel: #f0f2f5; --rule: #d9dde3;
  --blue: #2166ac; --good: #1f8a4c; --odd: #b85c00; --bad: #c62f2f; }
@media (prefers-color-scheme: dark) { :root { --ink: #e3e7ed; --quiet: #a0aab6; --paper: #14181e; --panel: #212730;
  --rule: #363e4a; --blue: #7db4f0; --good: #4cc27d; --odd: #f2a541; --bad: #ff6b6b; } }
body { font: 14px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 1240px;
  margin: 24px auto; padding: 0 20px; }
h1, h3 { margin: 0; padding: 12px 16px; font-size: 21px; border-left: 6px solid var(--tone, var(--quiet));
  background: var(--panel); overflow-wrap: anywhere; }
h3 { margin-top: 14px; padding: 6px 12px; font-size: 14px; }
h2 { font-size: 16px; margin: 26px 0 8px; border-bottom: 1px solid var(--rule); scroll-margin-top: 48px; }
p { margin: 6px 0; overflow-wrap: anywhere; }
a { color: var(--blue); }
.on-fabric, .no-exchange, .faster { --tone: var(--good); }
.fell-back, .failed, .refused, .error, .bad, .slower { --tone: var(--bad); }
.warning, .odd, .unknown { --tone: var(--odd); }
.faster, .slower, #drawn { color: var(--tone, var(--odd)); font-weight: 600; }
.quiet, figcaption { color: var(--quiet); }
.finding { border-left: 4px solid var(--tone, var(--quiet)); padding: 0 10px; margin: 8px 0; }
nav { position: sticky; top: 0; z-index: 1; background: var(--paper); padding: 8px 0; margin-top: 12px; }
nav a { margin-left: 12px; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: 2px 12px 2px 6px; vertical-align: top; }
thead th { background: var(--panel); position: sticky; top: 0; }
thead + tbody td { border-bottom: 1px solid var(--rule); white-space: nowrap; }
#differences td { white-space: normal; overflow-wrap: anywhere; min-width: 6em; }
pre { white-space: pre-wrap; max-width: 70ch; margin: 4px 0; }
tr.bad td:first-child, tr.odd td:first-child { box-shadow: inset 3px 0 var(--tone); }
tr.bad, tr.odd { background: color-mix(in srgb, var(--tone) 14%, transparent); }
.scroll { max-height: 640px; overflow: auto; }
.scroll:has(#rails, #legs) { max-height: 196px; }
th button { all: unset; cursor: pointer; }
th button:focus-visible { outline: 2px solid var(--blue); }
th[aria-sort=ascending]::after { content: " \25B2"; }
th[aria-sort=descending]::after { content: " \25BC"; }
.row { display: flex; flex-wrap: wrap; gap: 16px 28px; margin: 10px 0; }
figure { margin: 0; }
svg { overflow: visible; display: block; }
svg text { font-size: 11px; fill: var(--quiet); }
.plot { fill: var(--panel); }
.grid { stroke: var(--rule); }
.band { fill: var(--blue); opacity: .22; }
.mean, .chosen { fill: none; stroke: var(--blue); stroke-width: 1.5; }
.chosen { stroke: var(--odd); }
.query { fill: var(--tone, var(--quiet)); opacity: .8; }
.query:nth-of-type(2n) { opacity: .45; }
.swatch { display: inline-block; width: 14px; height: 12px; margin: 0 4px 0 14px; border: 1px solid var(--rule); }
)css";

constexpr std::string_view page_script = R"js(
const all = (selector, within = document) => Array.from(within.querySelectorAll(selector));
const picker = document.getElementById('node');
const nodes = new Set(all('#nodes option').map(option => option.value));
let chosen = '';

function showRows(table) {
  const box = table.closest('section');
  const wanted = (box.querySelector('input')?.value ?? '').trim().toLowerCase();
  const byNode = chosen && table.id !== 'queries' && table.querySelector('a');
  let rows = Array.from(table.tBodies[0].rows);
  const count = rows.length;
  for (const row of rows) if (!row.hidden) row.hidden = true;
  if (byNode) rows = rows.filter(row => all('a', row).some(link => link.textContent === chosen));
  if (wanted) {
    const having = test => rows.filter(row => Array.from(row.cells).some(cell => test(cell.textContent.toLowerCase())));
    const exact = having(words => words === wanted);
    rows = exact.length ? exact : having(words => words.includes(wanted));
  }
  const shown = rows.slice(0, table.dataset.rows);
  for (const row of shown) row.hidden = false;
  box.querySelector('output').textContent =
    shown.length < count ? `${shown.length} of ${count} rows${byNode ? ', for ' + chosen : ''}` : '';
  table.parentNode.scrollTop = 0;
}

function sortBy(heading) {
  const table = heading.closest('table');
  const sign = heading.getAttribute('aria-sort') === 'ascending' ? -1 : 1;
  for (const other of heading.parentNode.children) other.removeAttribute('aria-sort');
  heading.setAttribute('aria-sort', sign > 0 ? 'ascending' : 'descending');
  const words = new Intl.Collator('en', {numeric: true});
  const rows = Array.from(table.tBodies[0].rows, row => {
    const cell = row.cells[heading.cellIndex];
    return {row, unknown: cell.textContent === '-', value: Number(cell.dataset.value), text: cell.textContent};
  });
  rows.sort((a, b) => a.unknown - b.unknown || sign * (a.value - b.value || words.compare(a.text, b.text)));
  table.tBodies[0].replaceChildren();
  for (const {row} of rows) table.tBodies[0].append(row);
  showRows(table);
}

// A line is a letter for each column: "?" for 0, and "~" for the top of the chart.
function drawNode(node) {
  for (const chart of all('[data-lines]')) {
    const {width, height, top, columns} = chart.dataset;
    const lines = JSON.parse(chart.dataset.lines).filter(([name]) => name === node);
    chart.setAttribute('d', lines.map(([, line]) => 'M' + Array.from(line, (letter, i) =>
      `${width * i / (columns - 1)},${+top + height * (126 - letter.charCodeAt(0)) / 63}`).join('L')).join(''));
  }
  for (const label of all('#drawn')) label.textContent = node || 'the node that you choose';
}

function choose() {
  const name = decodeURIComponent(location.hash.replace(/^#node=/, ''));
  if (location.hash.startsWith('#node=') || !location.hash) chosen = nodes.has(name) ? name : '';
  if (picker && (chosen || document.activeElement !== picker)) picker.value = chosen;
  drawNode(chosen || picker?.dataset.first);
  all('section table').forEach(showRows);
}

for (const heading of all('section th')) heading.onclick = () => sortBy(heading);
for (const input of all('section input')) input.oninput = () => showRows(input.closest('section').querySelector('table'));
if (picker) picker.oninput = () => location.replace('#node=' + encodeURIComponent(nodes.has(picker.value) ? picker.value : ''));
for (const link of all('.finding a')) link.onclick = () => document.querySelector('nav + h2').scrollIntoView();
onhashchange = choose;
choose();
)js";

}  // namespace

std::string escape_html(std::string_view words) {
  std::string escaped;
  for (const char c : words) {
    if (std::string_view("<>&\"'").find(c) != std::string_view::npos) {
      escaped += text("&#{};", static_cast<int>(c));
    } else {
      escaped += static_cast<unsigned char>(c) < ' ' && c != '\n' ? ' ' : c;
    }
  }
  return escaped;
}

std::string link_to_node(std::string_view node) {
  std::string address;
  for (const unsigned char letter : node)
    address +=
        std::isalnum(letter) != 0 ? std::string(1, static_cast<char>(letter)) : text("%{:02X}", letter);
  return text(R"(<a href="#node={}">{}</a>)", address, escape_html(node));
}

std::string html_table(std::string_view name, const std::vector<std::string>& headings,
                       const std::vector<TableRow>& rows) {
  if (rows.empty()) return {};
  std::string html = text(
      R"(<section><p>{}<output class="quiet"></output></p><div class="scroll"><table id="{}" data-rows="{}"><thead><tr>)",
      rows.size() < least_filtered_rows
          ? ""
          : R"(<input type="search" placeholder="Filter" aria-label="Filter"> )",
      name, max_shown_rows);
  std::vector<std::size_t> known;
  for (std::size_t column = 0; column < headings.size(); ++column) {
    if (std::ranges::all_of(rows, [&](const TableRow& row) { return row.cells.at(column).html.empty(); }))
      continue;
    known.push_back(column);
    html += text("<th><button>{}</button></th>", escape_html(headings[column]));
  }
  html += "</tr></thead><tbody>\n";
  for (std::size_t i = 0; i < rows.size(); ++i) {
    html += text(R"(<tr class="{}"{}>)", rows[i].style, i < max_shown_rows ? "" : " hidden");
    for (const std::size_t column : known) {
      const TableCell& cell = rows[i].cells[column];
      html.append(cell.value ? text(R"(<td data-value="{:.9g}">)", *cell.value) : "<td>")
          .append(cell.html.empty() ? "-" : cell.html)
          .append("</td>");
    }
    html += "</tr>\n";
  }
  return html + "</tbody></table></div></section>\n";
}

std::string html_page(std::string_view title, std::string_view body) {
  return text(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{}</title><style>{}</style></head><body>
{}<script>{}</script></body></html>
)",
              escape_html(title), page_style, body, page_script);
}

}  // namespace presto
