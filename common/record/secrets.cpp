#include "common/record/secrets.hpp"

#include <algorithm>
#include <array>
#include <cctype>

namespace presto {
namespace {

// In lower case, with a dash before and after each word.
std::string as_dashed_words(std::string_view words) {
  std::string dashed = "-";
  for (const unsigned char c : words)
    dashed += std::isalnum(c) != 0 ? static_cast<char>(std::tolower(c)) : '-';
  return dashed + '-';
}

// "key" only as a word: UCX has RKEY and PKEY settings.
bool suggests_secret(std::string_view words) {
  constexpr std::array signs{"passw",  "passphrase", "secret",    "token",  "credential",
                             "apikey", "accesskey",  "signature", "-key-",  "-keys-",
                             "-pass-", "-pwd-",      "-pw-",      "-auth-", "-sig-"};
  const std::string dashed = as_dashed_words(words);
  return std::ranges::any_of(signs, [&](const char* sign) { return dashed.find(sign) != std::string::npos; });
}

}  // namespace

std::string unless_secret(std::string_view name, std::string_view value) {
  const bool holds_login = value.find('@') != std::string_view::npos && value.find(':') < value.rfind('@');
  const bool holds_settings = value.find('=') != std::string_view::npos && suggests_secret(value);
  return std::string(suggests_secret(name) || holds_login || holds_settings ? hidden_value : value);
}

std::string without_credentials(std::string address) {
  address.erase(std::min(address.find('?'), address.size()));
  const std::size_t scheme = address.find("://");
  const std::size_t start = scheme == std::string::npos ? 0 : scheme + 3;
  const std::size_t login_end = address.rfind('@', address.find("@sha256:") - 1);
  if (login_end != std::string::npos && login_end >= start && !address.starts_with('/')) {
    address.erase(start, login_end + 1 - start);
  }
  return address;
}

}  // namespace presto
