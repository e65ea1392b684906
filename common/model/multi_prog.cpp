#include "common/model/multi_prog.hpp"

#include <limits>
#include <optional>
#include <utility>

#include "common/base/strings.hpp"

namespace presto {
namespace {

constexpr std::string_view blanks = " \t\r\v\f";

// The place of `rank` among ranks such as "0,4-7", which is the file's %o.
std::optional<std::int64_t> offset_among(std::string_view ranks, int rank) {
  if (ranks == "*") return rank;
  std::int64_t before = 0;
  for (const std::string& range : split(ranks, ',')) {
    const std::size_t dash = range.find('-');
    const auto first = parse_integer(range.substr(0, dash));
    const auto last = parse_integer(range.substr(dash + 1));
    if (!first || !last || *last > std::numeric_limits<int>::max()) return std::nullopt;
    if (*first <= rank && rank <= *last) return before + rank - *first;
    before += *last - *first + 1;
  }
  return std::nullopt;
}

std::string first_word(std::string_view words, int rank, std::int64_t offset) {
  std::string word;
  bool quoted = false;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const char c = words[at];
    if (c == '\'') {
      quoted = !quoted;
    } else if (!quoted && blanks.find(c) != std::string_view::npos) {
      break;
    } else if (quoted || (c != '\\' && c != '%') || ++at == words.size()) {
      word += c;
    } else if (c == '\\') {
      word += words[at];
    } else if (words[at] == 't' || words[at] == 'o') {
      word += std::to_string(words[at] == 't' ? rank : offset);
    }
  }
  return word;
}

}  // namespace

std::string program_of_rank(std::string_view file, int rank) {
  std::string whole;
  for (const std::string& piece : split(file, '\n')) {
    whole += piece;
    if (whole.ends_with('\\')) {
      whole.pop_back();
      continue;
    }
    const std::string line(trim(std::exchange(whole, "")));
    const std::size_t end = line.find_first_of(blanks);
    if (end == std::string::npos) continue;
    if (const auto offset = offset_among(line.substr(0, end), rank))
      return first_word(trim(std::string_view(line).substr(end)), rank, *offset);
  }
  return {};
}

bool covers_every_rank(std::string_view file) {
  return !program_of_rank(file, std::numeric_limits<int>::max()).empty();
}

}  // namespace presto
