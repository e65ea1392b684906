#include "common/model/http_uri.hpp"

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/ports.hpp"

namespace presto {

std::optional<HttpUri> parse_http_uri(std::string_view uri) {
  std::string rest(uri);
  for (char& letter : rest) {
    if (letter <= ' ' || letter > '~' || letter == '\\') return std::nullopt;
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  HttpUri parts{.is_https = rest.starts_with("https://")};
  if (!parts.is_https && !rest.starts_with("http://")) return std::nullopt;
  const std::size_t start = rest.find("//") + 2;
  parts.root = uri.substr(0, rest.find_first_of("/?#", start));
  rest = rest.substr(start, parts.root.size() - start);
  rest.erase(0, rest.find('@') + 1);
  const bool has_brackets = rest.starts_with('[');
  parts.host = rest.substr(0, has_brackets ? rest.find(']') + 1 : rest.find(':'));
  const std::string_view port = std::string_view(rest).substr(parts.host.size());
  std::int64_t number = parts.is_https ? 443 : 80;
  if (!port.empty()) number = port.starts_with(':') ? parse_integer(port.substr(1)).value_or(0) : 0;
  if (number < 1 || number > highest_port) return std::nullopt;
  if (has_brackets) parts.host = parts.host.substr(1, parts.host.size() - 2);
  if (parts.host.empty() || parts.host.find('@') != std::string::npos) return std::nullopt;
  parts.port = static_cast<int>(number);
  return parts;
}

std::string authority_of(const std::string& host, int port) {
  return host.find(':') == std::string::npos ? text("{}:{}", host, port) : text("[{}]:{}", host, port);
}

std::string without_login(std::string uri) {
  const std::size_t end = uri.rfind('@');
  if (end == std::string::npos) return uri;
  const std::size_t scheme = uri.find("://");
  const std::size_t start = scheme < end ? scheme + 3 : 0;
  return uri.erase(start, end + 1 - start);
}

}  // namespace presto
