#include "spank/listing.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstring>

#include "spank/slurm_api.hpp"

namespace presto {
namespace {

unsigned lines_of_this_copy = 0;
int other_copies = 0;
bool follows_another_copy = false;

// A copy for another release of Slurm stays loaded after Slurm has turned it down.
bool is_usable_copy(const char* path) {
  void* copy = ::dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (copy == nullptr) return false;
  const auto* version = static_cast<const unsigned*>(::dlsym(copy, "plugin_version"));
  const bool is_usable = version != nullptr && *version >> 8U == unsigned{SLURM_VERSION_NUMBER} >> 8U;
  ::dlclose(copy);
  return is_usable;
}

// Slurm loads all plugins, in the order of their lines, before it calls the first.
void find_other_copies() {
  Dl_info self{};
  link_map* own = nullptr;
  if (::dladdr1(&other_copies, &self, reinterpret_cast<void**>(&own), RTLD_DL_LINKMAP) == 0) return;
  for (const bool before : {true, false}) {
    for (const link_map* other = own; (other = before ? other->l_prev : other->l_next) != nullptr;) {
      if (std::strstr(other->l_name, "/spank_presto") == nullptr || !is_usable_copy(other->l_name)) continue;
      ++other_copies;
      follows_another_copy = follows_another_copy || before;
    }
  }
}

}  // namespace

bool note_listing() noexcept {
  if (++lines_of_this_copy > 1) return false;
  find_other_copies();
  return !follows_another_copy;
}

bool is_first_listing(unsigned& calls) noexcept {
  return !follows_another_copy && lines_of_this_copy > 0 && calls++ % lines_of_this_copy == 0;
}

int listing_count() noexcept {
  return static_cast<int>(lines_of_this_copy) + other_copies;
}

}  // namespace presto
