#include "spank/srun/slurm_options.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <utility>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"
#include "common/system/files.hpp"
#include "spank/slurm_api.hpp"

namespace presto {
namespace {

[[noreturn]] void refuse_this_slurm(std::string message) {
  throw Refusal(make_finding(Code::slurm_unsupported, std::move(message),
                             "Ask the admin for a spank-presto that supports this Slurm. Until then, start "
                             "workers with srun presto-slots exec."));
}

template <typename Pointer>
void find_slurm_symbol(Pointer& pointer, const char* name) {
  pointer = reinterpret_cast<Pointer>(::dlsym(RTLD_DEFAULT, name));
  if (pointer == nullptr) refuse_this_slurm(text("this Slurm does not export {}", name));
}

}  // namespace

SlurmOptions::SlurmOptions() {
  find_slurm_symbol(options_, "opt");
  find_slurm_symbol(is_set_, "slurm_option_isset");
  find_slurm_symbol(get_, "slurm_option_get");
  find_slurm_symbol(set_, "slurm_option_set");
  find_slurm_symbol(reset_, "slurm_option_reset");
  find_slurm_symbol(set_by_cli_, "slurm_option_set_by_cli");
  find_slurm_symbol(create_table_, "slurm_option_table_create");
  find_slurm_symbol(destroy_table_, "slurm_option_table_destroy");
  find_slurm_symbol(free_, "slurm_xfree");
}

bool SlurmOptions::is_set(const char* name) const {
  return is_set_(options_, name);
}

bool SlurmOptions::any_set(std::initializer_list<const char*> names) const {
  return std::any_of(names.begin(), names.end(), [&](const char* name) { return is_set(name); });
}

std::string SlurmOptions::get(const char* name) const {
  return is_set(name) ? in_effect(name) : "";
}

std::string SlurmOptions::in_effect(const char* name) const {
  void* value = get_(options_, name);
  std::string copy = or_empty(static_cast<const char*>(value));
  free_(&value);
  return copy;
}

void SlurmOptions::set(const char* name, const std::string& value) {
  if (set_(options_, name, value.empty() ? nullptr : value.c_str(), false) != 0)
    refuse_this_slurm(text("this Slurm does not take --{}", name));
}

void SlurmOptions::reset(const char* name) {
  reset_(options_, name);
}

SlurmOptions::Table SlurmOptions::table() const {
  char* letters = nullptr;
  Table made{{create_table_(options_, &letters), destroy_table_}, or_empty(letters)};
  void* copied = letters;
  free_(&copied);
  return made;
}

// Slurm wants the option's number, which differs between releases.
bool SlurmOptions::was_typed(const char* name) const {
  if (!is_set(name)) return false;
  const Table known = table();
  for (const option* entry = known.entries.get(); entry->name != nullptr; ++entry) {
    if (std::strcmp(entry->name, name) == 0) return set_by_cli_(options_, entry->val);
  }
  return false;
}

CommandLine SlurmOptions::command_line() const {
  constexpr std::size_t max_command_bytes = std::size_t{64} << 20U;
  std::vector<std::string> words =
      split(read_file("/proc/self/cmdline", max_command_bytes).value_or(""), '\0');
  if (words.empty()) return {};
  words.pop_back();  // what follows the last word's end
  const std::vector<char*> pointers = c_strings(words);
  const Table known = table();
  CommandLine line;
  const int next_of_slurm = std::exchange(optind, 0);
  const int complains = std::exchange(opterr, 0);
  for (int number = 0; (number = ::getopt_long(static_cast<int>(words.size()), pointers.data(),
                                               known.letters.c_str(), known.entries.get(), nullptr)) != -1;) {
    for (const option* entry = known.entries.get(); entry->name != nullptr; ++entry) {
      if (entry->val == number) line.options[entry->name] = or_empty(optarg);
    }
  }
  line.operands.assign(words.begin() + std::exchange(optind, next_of_slurm), words.end());
  opterr = complains;
  return line;
}

}  // namespace presto
