#include "common/model/http_uri.hpp"

#include <algorithm>

#include "common/base/strings.hpp"
#include "common/model/ports.hpp"

namespace presto {

std::optional<std::string> host_of_http_uri(std::string_view uri) {
  std::string rest(uri);
  for (char& letter : rest) {
    if (letter <= ' ' || letter > '~' || letter == '\\') return std::nullopt;
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  if (!rest.starts_with("http://") && !rest.starts_with("https://")) return std::nullopt;
  rest.erase(0, rest.find("//") + 2);
  rest.resize(std::min(rest.find_first_of("/?#"), rest.size()));
  rest.erase(0, rest.find('@') + 1);
  std::string host = rest.substr(0, rest.starts_with('[') ? rest.find(']') + 1 : rest.find(':'));
  const std::string_view port = std::string_view(rest).substr(host.size());
  const std::int64_t number = port.starts_with(':') ? parse_integer(port.substr(1)).value_or(0) : 0;
  const bool port_is_valid = port.empty() || (number >= 1 && number <= highest_port);
  if (host.empty() || host.find('@') != std::string::npos || !port_is_valid) return std::nullopt;
  return host;
}

std::string without_login(std::string uri) {
  const std::size_t end = uri.rfind('@');
  if (end == std::string::npos) return uri;
  const std::size_t scheme = uri.find("://");
  const std::size_t start = scheme < end ? scheme + 3 : 0;
  return uri.erase(start, end + 1 - start);
}

}  // namespace presto
