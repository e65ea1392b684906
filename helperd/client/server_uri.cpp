#include "helperd/client/server_uri.hpp"

#include <curl/curl.h>

#include <memory>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"

namespace presto {

std::optional<ServerUri> parse_server_uri(const std::string& uri) {
  const std::unique_ptr<CURLU, decltype(&::curl_url_cleanup)> url(::curl_url(), ::curl_url_cleanup);
  if (::curl_url_set(url.get(), CURLUPART_URL, uri.c_str(), 0) != CURLUE_OK) return std::nullopt;
  const auto part = [&](CURLUPart which, unsigned flags = 0) {
    char* value = nullptr;
    ::curl_url_get(url.get(), which, &value, flags);
    const std::unique_ptr<char, decltype(&::curl_free)> owner(value, ::curl_free);
    return std::string(value != nullptr ? value : "");
  };
  const auto without = [&](std::initializer_list<CURLUPart> parts) {
    for (const CURLUPart which : parts) ::curl_url_set(url.get(), which, nullptr, 0);
    std::string rest = part(CURLUPART_URL);
    if (rest.ends_with('/')) rest.pop_back();
    return rest;
  };
  ServerUri server{
      .is_https = part(CURLUPART_SCHEME) == "https",
      .host = part(CURLUPART_HOST),
      .port = static_cast<int>(parse_integer(part(CURLUPART_PORT, CURLU_DEFAULT_PORT)).value_or(0))};
  if ((!server.is_https && part(CURLUPART_SCHEME) != "http") || server.port == 0) return std::nullopt;
  if (server.host.starts_with('[')) server.host = server.host.substr(1, server.host.size() - 2);
  server.root = without({CURLUPART_PATH, CURLUPART_QUERY, CURLUPART_FRAGMENT});
  server.shown = without({CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_OPTIONS});
  return server;
}

std::string authority_of(const std::string& host, int port) {
  return host.find(':') == std::string::npos ? text("{}:{}", host, port) : text("[{}]:{}", host, port);
}

}  // namespace presto
