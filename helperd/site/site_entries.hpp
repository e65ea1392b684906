// A TOML document as a flat list, so that `[a] b.c = 1`, `[a.b] c = 1` and `[a] "b.c" = 1` read alike,
// and the key that was meant by one that is mistyped.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace presto {

struct EmptyTable {};

struct SiteEntry {
  std::string key;        // the whole path, joined with dots
  std::string place;      // "FILE, line N"
  std::string_view type;  // as in a sentence: "a list"
  // Nothing for the types that no key takes.
  std::variant<std::monostate, EmptyTable, bool, std::int64_t, std::string, std::vector<std::string>> value;
};

// In the file's order. Throws Refusal if `content` is not TOML or gives a key twice.
std::vector<SiteEntry> read_site_entries(std::string_view content, const std::string& path);

[[noreturn]] void refuse_config(const std::string& place, const std::string& fault, std::string fix);

// The known name that `typed` is most likely a slip for, if any is close.
std::optional<std::string> nearest_name(std::string_view typed, const std::vector<std::string>& known);

}  // namespace presto
