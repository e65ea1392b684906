#include "spank/submit/slurm_options.hpp"

#include <dlfcn.h>

#include "common/base/format.hpp"
#include "common/model/finding.hpp"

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
  find_slurm_symbol(free_, "slurm_xfree");
}

bool SlurmOptions::is_set(const char* name) const {
  return is_set_(options_, name);
}

bool SlurmOptions::any_set(std::initializer_list<const char*> names) const {
  return std::any_of(names.begin(), names.end(), [&](const char* name) { return is_set(name); });
}

std::string SlurmOptions::get(const char* name) const {
  void* value = is_set(name) ? get_(options_, name) : nullptr;
  std::string copy = value != nullptr ? static_cast<const char*>(value) : "";
  free_(&value);
  return copy;
}

void SlurmOptions::set(const char* name, const char* value) {
  if (set_(options_, name, value, false) != 0) refuse_this_slurm(text("this Slurm does not take --{}", name));
}

void SlurmOptions::reset(const char* name) {
  reset_(options_, name);
}

bool SlurmOptions::was_typed(char short_name) const {
  return set_by_cli_(options_, short_name);
}

}  // namespace presto
