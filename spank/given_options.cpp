#include "spank/given_options.hpp"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <exception>

#include "common/base/environment.hpp"
#include "common/base/format.hpp"

namespace presto {
namespace {

struct GivenOptions {
  OptionValues values;
  bool any = false;
  bool freed = false;  // by --presto-workers=off
  WorkersCallback on_workers = nullptr;
  std::exception_ptr fault;
};

// Never freed: slurmstepd's threads may still run when static objects are destroyed.
GivenOptions* given_options = nullptr;

// Values are judged later and together, where a bad one can be refused with a fix. Slurm would add its own
// words to a failure here, and on a node ignore it.
int store_given_option(int index, const char* value, int /*remote*/) noexcept {
  const Option& option = options()[static_cast<std::size_t>(index)];
  const char* typed = option.argument != nullptr && value != nullptr ? value : "";
  given_options->any = true;
  const bool is_workers = std::strcmp(option.name, "workers") == 0;
  if (is_workers) given_options->freed = std::strcmp(typed, "off") == 0;
  try {
    given_options->values[option.name] = typed;
    if (is_workers && given_options->on_workers != nullptr) given_options->on_workers(given_options->freed);
  } catch (...) {
    given_options->fault = std::current_exception();
  }
  return 0;
}

}  // namespace

void register_options(spank_t spank, WorkersCallback on_workers) {
  given_options = new GivenOptions;
  given_options->on_workers = on_workers;
  int index = 0;
  for (const Option& option : options()) {
    // Slurm copies the strings.
    std::string name = text("presto-{}", option.name);
    spank_option entry{.name = name.data(),
                       .arginfo = const_cast<char*>(option.argument),
                       .usage = const_cast<char*>(option.help),
                       .has_arg = option.argument != nullptr ? 1 : 0,
                       .val = index++,
                       .cb = store_given_option};
    spank_option_register(spank, &entry);
  }
}

void forget_inherited_options() {
  for (const auto& [name, value] : parse_environment(environ)) {
    if (name.find("_SLURM_SPANK_OPTION_presto_") != std::string::npos) ::unsetenv(name.c_str());
  }
}

bool options_given() noexcept {
  return given_options != nullptr && given_options->any && !given_options->freed;
}

const OptionValues& given_values() {
  return given_options->values;
}

Request given_request(const PluginSettings& settings) {
  if (given_options->fault) std::rethrow_exception(given_options->fault);
  return parse_request(given_options->values, settings.defaults);
}

}  // namespace presto
