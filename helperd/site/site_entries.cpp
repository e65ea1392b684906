#include "helperd/site/site_entries.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"

namespace presto {
namespace {

// toml++ recurses once for each dot of a key, without a limit of its own.
constexpr int max_dots_in_line = 256;

using EntriesByPosition = std::multimap<toml::source_position, SiteEntry>;

std::string line_of(const std::string& path, std::size_t number) {
  return text("{}, line {}", path, number);
}

// toml++ would report these as a stray character, which an editor does not show.
void refuse_foreign_text(std::string_view content, const std::string& path) {
  if (content.starts_with("\xFF\xFE") || content.starts_with("\xFE\xFF") ||
      content.substr(0, 2).find('\0') != std::string_view::npos) {
    refuse_config(path, "the file is in UTF-16, and TOML is UTF-8",
                  "Save it as UTF-8, or convert it with iconv -f UTF-16 -t UTF-8.");
  }
  if (content.find('\n') == std::string_view::npos && content.find('\r') != std::string_view::npos) {
    refuse_config(path, "its lines end with CR alone", "Save it with LF or CRLF line ends.");
  }
}

toml::table parse_document(std::string_view content, const std::string& path) {
  refuse_foreign_text(content, path);
  const std::vector<std::string> lines = split(content, '\n');
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (std::count(lines[i].begin(), lines[i].end(), '.') > max_dots_in_line) {
      refuse_config(line_of(path, i + 1), text("the line has more than {} dots", max_dots_in_line),
                    "Shorten it; a list may run over several lines.");
    }
  }
  try {
    return toml::parse(content);
  } catch (const toml::parse_error& failure) {
    refuse_config(line_of(path, failure.source().begin.line),
                  text("not valid TOML ({})", failure.description()),
                  "Write each key once, as key = value, with text in straight double quotes, and save the "
                  "file as UTF-8.");
  }
}

void take_value(const toml::node& node, SiteEntry& entry) {
  if (const auto* words = node.as_string()) {
    entry.type = "text";
    entry.value = words->get();
  } else if (const auto* number = node.as_integer()) {
    entry.type = "a whole number";
    entry.value = number->get();
  } else if (const auto* truth = node.as_boolean()) {
    entry.type = "true or false";
    entry.value = truth->get();
  } else if (node.is_table()) {
    entry.type = "a table";
    entry.value = EmptyTable{};
  } else if (const auto* list = node.as_array()) {
    entry.type = "a list of other things than text";
    if (!list->empty() && !list->is_homogeneous(toml::node_type::string)) return;
    std::vector<std::string> items;
    for (const toml::node& item : *list) items.push_back(item.as_string()->get());
    entry.type = "a list";
    entry.value = std::move(items);
  } else {
    entry.type = node.is_floating_point() ? "a decimal number" : "a date or time";
  }
}

void flatten(const toml::table& table, const std::string& prefix, const std::string& path,
             EntriesByPosition& entries) {
  for (const auto& [name, node] : table) {
    SiteEntry entry{.key = prefix + std::string(name.str()),
                    .place = line_of(path, name.source().begin.line)};
    if (node.is_table() && !node.as_table()->empty()) {
      flatten(*node.as_table(), entry.key + '.', path, entries);
      continue;
    }
    take_value(node, entry);
    entries.emplace(name.source().begin, std::move(entry));
  }
}

}  // namespace

std::vector<SiteEntry> read_site_entries(std::string_view content, const std::string& path) {
  EntriesByPosition by_position;
  flatten(parse_document(content, path), "", path, by_position);
  std::vector<SiteEntry> entries;
  std::set<std::string> seen;
  for (auto& [position, entry] : by_position) {
    if (!seen.insert(entry.key).second) {
      refuse_config(entry.place, entry.key + " is set a second time", "Keep one of the two.");
    }
    entries.push_back(std::move(entry));
  }
  return entries;
}

void refuse_config(const std::string& place, const std::string& fault, std::string fix) {
  throw Refusal(make_finding(Code::config_invalid, place + ": " + fault, std::move(fix)));
}

namespace {

std::size_t edit_distance(std::string_view typed, std::string_view known) {
  std::vector<std::size_t> row(known.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : typed) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 0; i < known.size(); ++i) {
      const std::size_t replaced = diagonal + (std::tolower(letter) == known[i] ? 0 : 1);
      diagonal = std::exchange(row[i + 1], std::min({replaced, row[i] + 1, row[i + 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> nearest_name(std::string_view typed, const std::vector<std::string>& known) {
  std::optional<std::string> nearest;
  std::size_t least = typed.size() / 3 + 2;
  for (const std::string& name : known) {
    if (const std::size_t distance = edit_distance(typed, name); distance < least) {
      least = distance;
      nearest = name;
    }
  }
  return nearest;
}

}  // namespace presto
