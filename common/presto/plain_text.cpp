#include "common/presto/plain_text.hpp"

#include <endian.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

namespace presto {
namespace {

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

// The C++ library converts for a path, without iconv's modules, which a worker's image may lack. Damaged
// text stays as it is, and is then refused for its NUL bytes.
std::string from_utf16(std::string_view bytes, bool big_endian) {
  if (bytes.size() % 2 != 0) return std::string(bytes);
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), bytes.size());
  for (char16_t& unit : units) unit = big_endian ? be16toh(unit) : le16toh(unit);
  try {
    return std::filesystem::path(units).string();
  } catch (const std::filesystem::filesystem_error&) {
    return std::string(bytes);
  }
}

}  // namespace

std::string plain_text(std::string_view bytes) {
  const bool big_endian = bytes.starts_with("\xFE\xFF");
  const bool is_utf16 = big_endian || bytes.starts_with("\xFF\xFE");
  const std::string decoded = is_utf16 ? from_utf16(bytes, big_endian) : std::string(bytes);
  std::string plain;
  for (std::string_view rest = decoded; !rest.empty();) {
    // Files joined with cat have a mark at the start of each part.
    while (rest.starts_with(utf8_mark)) rest.remove_prefix(utf8_mark.size());
    const std::string_view line = rest.substr(0, std::min(rest.find_first_of("\r\n"), rest.size()) + 1);
    plain += line;
    rest.remove_prefix(line.size());
  }
  return plain;
}

std::vector<std::string_view> lines_of(std::string_view content) {
  std::vector<std::string_view> lines;
  while (!content.empty()) {
    lines.push_back(content.substr(0, content.find_first_of("\r\n")));
    content.remove_prefix(lines.back().size());
    if (!content.empty()) content.remove_prefix(content.starts_with("\r\n") ? 2 : 1);
  }
  return lines;
}

}  // namespace presto
