// URIs as libcurl reads them.
#pragma once

#include <optional>
#include <string>

namespace presto {

struct ServerUri {
  bool is_https = false;
  std::string host;  // an IPv6 address without its brackets
  int port = 0;
  std::string root;   // to dial: with the login if there is one, and with no path
  std::string shown;  // for messages: without the login
};

// Nothing unless it is an http or https URI.
std::optional<ServerUri> parse_server_uri(const std::string& uri);

// "host:port", with brackets around an IPv6 address.
std::string authority_of(const std::string& host, int port);

}  // namespace presto
