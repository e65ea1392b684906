// The frame of the report's page. It loads nothing, and its policy forbids that it does.
#pragma once

#include <string>
#include <string_view>

namespace presto {

// For content and for attributes in double quotes.
std::string escape_html(std::string_view words);

// `body` is markup. A table of the class `sortable` sorts by a click on a heading, by its cells' data-value.
std::string html_page(std::string_view title, std::string_view body);

}  // namespace presto
