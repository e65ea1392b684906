#include "spank/submit/published_signs.hpp"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <string_view>

#include "spank/slurm_api.hpp"

namespace presto {
namespace {

// The few bytes of a found value are left to srun's exit.
using NameLookup = char* (*)(const char*);
using NamePublish = int (*)(const char*, const char*);
std::atomic<void*> pmi_plugin = nullptr;

// Null until srun has loaded the plugin, which is kept loaded from then on.
void* find_in_pmi_plugin(const char* symbol) {
  if (pmi_plugin == nullptr) {
    std::string path;
    ::dl_iterate_phdr(
        [](dl_phdr_info* object, std::size_t /*size*/, void* found) {
          if (!std::string_view(object->dlpi_name).ends_with("/mpi_pmi2.so")) return 0;
          *static_cast<std::string*>(found) = object->dlpi_name;
          return 1;
        },
        &path);
    if (!path.empty()) pmi_plugin = ::dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  }
  return pmi_plugin != nullptr ? ::dlsym(pmi_plugin, symbol) : nullptr;
}

NameLookup find_name_lookup() {
  return reinterpret_cast<NameLookup>(find_in_pmi_plugin("name_lookup_local"));
}

}  // namespace

void show_to_nodes(const char* sign) {
  if (const auto publish = reinterpret_cast<NamePublish>(find_in_pmi_plugin("name_publish_local")))
    publish(sign, "1");
}

std::optional<bool> is_shown(const std::string& sign) {
  const NameLookup lookup = find_name_lookup();
  return lookup != nullptr ? std::optional(lookup(sign.c_str()) != nullptr) : std::nullopt;
}

std::string value_of_sign(const std::string& sign) {
  const NameLookup lookup = find_name_lookup();
  return lookup != nullptr ? or_empty(lookup(sign.c_str())) : "";
}

}  // namespace presto
