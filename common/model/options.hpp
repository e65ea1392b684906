// The one table of options, for srun (with the prefix "presto-"), plugstack.conf and presto-slots.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "common/base/environment.hpp"
#include "common/model/finding.hpp"
#include "common/model/request.hpp"

namespace presto {

struct Option {
  const char* name;      // without the prefix
  const char* argument;  // null for a flag
  const char* help;
  // Stores the value. Returns what it should have been, or nothing if it is fine.
  std::string (*store)(Request& request, std::string_view value);
};

std::span<const Option> options();

// As typed, by option name. A flag's value is empty.
using OptionValues = std::map<std::string, std::string>;

// What is typed beats what the engine implies, and that beats the site's defaults. Throws Refusal for a bad
// value, or for options that contradict each other.
Request parse_request(const OptionValues& typed, const OptionValues& site_defaults = {});

// Expands the patterns of --presto-dir, and "~/" in it and in --presto-etc. Throws Refusal.
Request with_paths_expanded(Request request, const Environment& environment);

// Sets the number of workers where the step's tasks tell it. Throws Refusal if other options do not fit it.
Request with_workers(Request request, int workers);

}  // namespace presto
