#include "helperd/client/sql_text.hpp"

#include <algorithm>
#include <cctype>
#include <stdexcept>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/presto/plain_text.hpp"

namespace presto {
namespace {

// Just past the string, quoted name or comment that begins at `at`; `at` if none does; npos if it has no end.
std::size_t end_of_enclosed(const std::string& sql, std::size_t at) {
  if (sql.compare(at, 2, "--") == 0) return std::min(sql.find_first_of("\r\n", at), sql.size());
  for (const auto& [open, close] :
       {std::pair<std::string_view, std::string_view>("'", "'"), {"\"", "\""}, {"/*", "*/"}}) {
    if (sql.compare(at, open.size(), open) != 0) continue;
    const std::size_t end = sql.find(close, at + open.size());
    return end == std::string::npos ? end : end + close.size();
  }
  return at;
}

// Keywords and names in lower case, and each other sign alone. Strings and comments are left out.
std::vector<std::string> words_of(const std::string& sql) {
  std::vector<std::string> words;
  for (std::size_t at = 0, end = 0; at < sql.size(); at = end) {
    end = std::min(end_of_enclosed(sql, at), sql.size());
    if (end > at && sql[at] != '"') continue;
    if (end == at) {
      while (end < sql.size() && is_in_name(sql[end])) ++end;
      end = std::max(end, at + 1);
    }
    std::string word(trim(std::string_view(sql).substr(at, end - at)));
    std::erase(word, '"');
    std::ranges::transform(word, word.begin(), [](unsigned char letter) { return std::tolower(letter); });
    if (!word.empty()) words.push_back(word);
  }
  return words;
}

}  // namespace

std::vector<std::string> split_statements(const std::string& sql) {
  std::vector<std::string> statements;
  std::size_t start = 0;
  bool has_sql = false;
  for (std::size_t at = 0; at <= sql.size();) {
    if (at == sql.size() || sql[at] == ';') {
      if (has_sql) statements.emplace_back(trim(std::string_view(sql).substr(start, at - start)));
      start = ++at;
      has_sql = false;
      continue;
    }
    const std::size_t end = end_of_enclosed(sql, at);
    if (end == std::string::npos) {
      const char* what = sql[at] == '/' ? "comment" : (sql[at] == '"' ? "quoted name" : "string");
      const std::size_t line = lines_of(std::string_view(sql).substr(0, at + 1)).size();
      throw std::invalid_argument(text("the {} that begins on line {} is not closed", what, line));
    }
    const bool is_comment = end > at && (sql[at] == '-' || sql[at] == '/');
    has_sql = has_sql || (!is_comment && std::isspace(static_cast<unsigned char>(sql[at])) == 0);
    at = std::max(end, at + 1);
  }
  return statements;
}

StatementKind kind_of_statement(const std::string& sql, const std::string& catalog,
                                const std::string& schema) {
  std::vector<std::string> words = words_of(sql);
  words.resize(words.size() + 2);
  const auto is_among = [](const std::string& word, std::initializer_list<std::string_view> choices) {
    return std::ranges::find(choices, word) != choices.end();
  };
  // SHOW SESSION should show what a query gets.
  if (is_among(words[0], {"show", "describe", "desc", "analyze"}))
    return words[1] == "session" ? StatementKind::data : StatementKind::metadata;
  const bool uses_metadata = is_among(catalog, {"system", "jmx"}) || schema == "information_schema";
  for (std::size_t at = 1; at + 1 < words.size(); ++at) {
    const bool is_table = is_among(words[at - 1], {"from", "join", "table"}) && words[at] != "(";
    const bool is_metadata = words[at + 1] == "." ? (is_table && is_among(words[at], {"system", "jmx"})) ||
                                                        words[at] == "information_schema"
                                                  : is_table && uses_metadata;
    if (is_metadata) return StatementKind::query_of_metadata;
  }
  return StatementKind::data;
}

}  // namespace presto
