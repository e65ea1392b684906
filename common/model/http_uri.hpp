#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace presto {

struct HttpUri {
  bool is_https = false;
  std::string host;  // in lower case, and an IPv6 address without its brackets
  int port = 0;
  std::string root;  // to dial: with the login if there is one, and with no path
};

// Nothing unless `uri` is of the form http[s]://[LOGIN@]HOST[:PORT][/...].
std::optional<HttpUri> parse_http_uri(std::string_view uri);

// "host:port", with brackets around an IPv6 address.
std::string authority_of(const std::string& host, int port);

// For messages and for files that others can read. It errs towards hiding, as `uri` may be mistyped.
std::string without_login(std::string uri);

}  // namespace presto
