#include "common/record/secrets.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "common/base/strings.hpp"
#include "common/model/http_uri.hpp"

namespace presto {
namespace {

// In lower case, with a dash before and after each word.
std::string as_dashed_words(std::string_view words) {
  std::string dashed = "-";
  for (const unsigned char c : words)
    dashed += std::isalnum(c) != 0 ? static_cast<char>(std::tolower(c)) : '-';
  return dashed + '-';
}

bool suggests_secret(std::string_view words) {
  constexpr std::array signs{"passw",    "passphrase", "secret", "token", "credential", "signature",
                             "authoriz", "bearer",     "cookie", "key-",  "keys-",      "-pass-",
                             "pwd-",     "-pw-",       "-auth-", "-sig-"};
  std::string dashed = as_dashed_words(words);
  // The keys of InfiniBand's partitions and memory regions are no secrets.
  for (const std::string_view harmless : {"-pkey-", "-rkey-", "-mkey-", "-qkey-"}) {
    if (const std::size_t at = dashed.find(harmless); at != std::string::npos)
      dashed.erase(at, harmless.size() - 1);
  }
  return std::ranges::any_of(signs, [&](const char* sign) { return dashed.find(sign) != std::string::npos; });
}

// Names, figures and paths seldom have so many letters and digits in a row.
bool looks_random(std::string_view value) {
  constexpr std::size_t shortest_token = 20;
  return !value.starts_with('/') &&
         std::ranges::any_of(split(as_dashed_words(value), '-'), [](const std::string& word) {
           return word.size() >= shortest_token && word.find_first_of("0123456789") != std::string::npos &&
                  word.find_first_not_of("0123456789") != std::string::npos;
         });
}

}  // namespace

std::string unless_secret(std::string_view name, std::string_view value) {
  const bool holds_login = value.find('@') != std::string_view::npos && value.find(':') < value.rfind('@');
  const bool holds_settings = value.find_first_of("=: ") != std::string_view::npos && suggests_secret(value);
  return std::string(
      suggests_secret(name) || holds_login || holds_settings || looks_random(value) ? hidden_value : value);
}

std::string without_credentials(std::string address) {
  address.erase(std::min(address.find('?'), address.size()));
  if (address.starts_with('/')) return address;
  const std::size_t digest = std::min(address.find("@sha256:"), address.size());
  return without_login(address.substr(0, digest)) + address.substr(digest);
}

}  // namespace presto
