// The frame of the report's page. It loads nothing, and its policy forbids that it does.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace presto {

// For content and for attributes in double quotes.
std::string escape_html(std::string_view words);

// A click on it chooses the node: the charts draw it, and tables that list nodes show only its rows.
std::string link_to_node(std::string_view node);

struct TableCell {
  std::string html;             // empty: not known
  std::optional<double> value;  // by which it sorts, if not by its text
};

struct TableRow {
  std::vector<TableCell> cells;
  std::string_view style;  // "bad", "odd" or none
};

// It sorts by a click on a heading, and a long one has a filter. A column in which nothing is known is left
// out. `name` is its id.
std::string html_table(std::string_view name, const std::vector<std::string>& headings,
                       const std::vector<TableRow>& rows);

// `body` is markup.
std::string html_page(std::string_view title, std::string_view body);

}  // namespace presto
