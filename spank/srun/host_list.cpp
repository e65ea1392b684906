#include "spank/srun/host_list.hpp"

#include <cstdlib>
#include <memory>

#include "spank/slurm_api.hpp"

namespace presto {

std::vector<std::string> expand_host_list(const std::string& list) {
  // The handle's type differs between releases.
  using Handle = std::remove_pointer_t<decltype(slurm_hostlist_create(""))>;
  const std::unique_ptr<Handle, void (*)(Handle*)> hosts(slurm_hostlist_create(list.c_str()),
                                                         slurm_hostlist_destroy);
  std::vector<std::string> names;
  while (hosts) {
    const std::unique_ptr<char, void (*)(void*)> name(slurm_hostlist_shift(hosts.get()), std::free);
    if (!name) break;
    names.emplace_back(name.get());
  }
  return names;
}

}  // namespace presto
