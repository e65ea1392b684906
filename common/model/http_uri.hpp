#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace presto {

// The host of http[s]://[USER@]HOST[:PORT][/...], in lower case; nothing if `uri` is not of that form.
// For the plugin, which may not load libcurl. A test holds the two to the same answers.
std::optional<std::string> host_of_http_uri(std::string_view uri);

// For messages and for files that others can read. It errs towards hiding, as `uri` may be mistyped.
std::string without_login(std::string uri);

}  // namespace presto
