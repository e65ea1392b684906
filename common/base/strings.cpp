#include "common/base/strings.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <system_error>

#include "common/base/format.hpp"

namespace presto {

std::vector<std::string> split(std::string_view input, char separator) {
  std::vector<std::string> pieces;
  if (input.empty()) return pieces;
  for (std::size_t start = 0;;) {
    const std::size_t end = input.find(separator, start);
    pieces.emplace_back(input.substr(start, end - start));
    if (end == std::string_view::npos) return pieces;
    start = end + 1;
  }
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string joined;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (i > 0) joined += separator;
    joined += pieces[i];
  }
  return joined;
}

std::string_view trim(std::string_view input) {
  constexpr std::string_view blank = " \t\r\n\f\v";
  const std::size_t first = input.find_first_not_of(blank);
  if (first == std::string_view::npos) return {};
  return input.substr(first, input.find_last_not_of(blank) - first + 1);
}

bool is_among(std::string_view word, std::string_view words) {
  return std::ranges::count(split(words, ' '), word) > 0;
}

bool is_in_name(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

std::optional<std::int64_t> parse_integer(std::string_view input) {
  std::int64_t value = 0;
  const char* end = input.data() + input.size();
  const auto [stop, failure] = std::from_chars(input.data(), end, value);
  if (failure != std::errc{} || stop != end) return std::nullopt;
  return value;
}

std::string counted(std::size_t count, std::string_view noun) {
  return text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::vector<std::string> align_columns(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::vector<std::string> lines;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) line += text("{:<{}}  ", row[i], widths[i]);
    line.erase(line.find_last_not_of(' ') + 1);
    lines.push_back(std::move(line));
  }
  return lines;
}

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::transform(strings.begin(), strings.end(), pointers.begin(),
                 [](std::string& one) { return one.data(); });
  return pointers;
}

std::string in_plain_ascii(std::string words) {
  std::ranges::replace_if(
      words, [](unsigned char letter) { return letter < ' ' || letter > '~'; }, '?');
  return words;
}

std::string describe_errno(int number) {
  return std::generic_category().message(number);
}

}  // namespace presto
