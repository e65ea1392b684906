#include "helperd/slots/report/html_page.hpp"

#include "common/base/format.hpp"

namespace presto {
namespace {

constexpr std::string_view page_style = R"css(
body { font: 14px/1.45 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 1180px;
  margin: 24px auto; padding: 0 20px; }
h1 { font-size: 21px; margin: 0; padding: 12px 16px; border-left: 6px solid #77808c; background: #f0f2f5; }
h1.on-fabric { border-color: #1f8a4c; background: #e7f5ec; }
h1.fell-back, h1.failed, h1.refused { border-color: #c62f2f; background: #fcebea; }
h2 { font-size: 16px; margin: 26px 0 8px; border-bottom: 1px solid #d9dde3; }
p { margin: 6px 0; overflow-wrap: anywhere; }
.quiet, figcaption { color: #59636f; }
.finding { border-left: 4px solid #77808c; padding: 0 10px; margin: 8px 0; }
.finding.warning { border-color: #d98a00; }
.finding.error { border-color: #c62f2f; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: 2px 14px 2px 4px; vertical-align: top; overflow-wrap: break-word; }
thead th { background: #f0f2f5; position: sticky; top: 0; white-space: nowrap; }
thead + tbody td { border-bottom: 1px solid #eceef1; }
.scroll { max-height: 520px; overflow: auto; }
.scroll table { width: 100%; }
.sortable td { white-space: nowrap; }
.sortable th button { all: unset; cursor: pointer; }
.sortable th button:focus-visible { outline: 2px solid #2166ac; }
th[aria-sort=ascending]::after { content: " \25B2"; }
th[aria-sort=descending]::after { content: " \25BC"; }
tr.fell-back { background: #fcebea; }
tr.peer-fell-back { background: #fff5e0; }
.row { display: flex; flex-wrap: wrap; gap: 12px 24px; }
figure { margin: 0; }
svg { overflow: visible; margin-top: 6px; }
svg text { font-size: 11px; fill: #59636f; }
.received { color: #2166ac; }
.sent { color: #c9650a; }
.sent polyline { stroke-dasharray: 3 2; }
)css";

constexpr std::string_view page_script = R"js(
for (const heading of document.querySelectorAll('.sortable th')) heading.addEventListener('click', () => {
  const body = heading.closest('table').tBodies[0];
  const sign = heading.getAttribute('aria-sort') === 'ascending' ? -1 : 1;
  for (const other of heading.parentNode.children) other.removeAttribute('aria-sort');
  heading.setAttribute('aria-sort', sign > 0 ? 'ascending' : 'descending');
  const words = new Intl.Collator('en', {numeric: true});
  const rows = Array.from(body.rows, row => {
    const cell = row.cells[heading.cellIndex];
    return {row, value: Number(cell.dataset.value), text: cell.textContent};
  });
  rows.sort((a, b) => sign * (a.value - b.value || words.compare(a.text, b.text)));
  body.replaceChildren();
  for (const {row} of rows) body.append(row);
});
)js";

}  // namespace

std::string escape_html(std::string_view words) {
  std::string escaped;
  for (const char c : words) {
    if (std::string_view("<>&\"'").find(c) != std::string_view::npos) {
      escaped += text("&#{};", static_cast<int>(c));
    } else {
      escaped += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return escaped;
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
