#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace presto {

// Keeps empty pieces; an empty input has no pieces.
std::vector<std::string> split(std::string_view input, char separator);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);
std::string_view trim(std::string_view input);

// `words` have one space between them.
bool is_among(std::string_view word, std::string_view words);

// A letter, a digit or an underscore, as in a name of the shell or of SQL.
bool is_in_name(char letter);

// With a question mark for each byte that is not printable ASCII.
std::string in_plain_ascii(std::string words);

// A decimal integer and nothing else.
std::optional<std::int64_t> parse_integer(std::string_view input);

// "1 rail", "4 rails".
std::string counted(std::size_t count, std::string_view noun);

// Aligned columns, a line per row.
std::vector<std::string> align_columns(const std::vector<std::vector<std::string>>& rows);

// A null-terminated array, as exec takes it, that points into `strings`.
std::vector<char*> c_strings(std::vector<std::string>& strings);

std::string describe_errno(int number);

}  // namespace presto
