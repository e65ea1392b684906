#include "common/setup/binding.hpp"

#include <cerrno>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/setup/affinity.hpp"

namespace presto {
namespace {

// Each of these returns what went wrong, or nothing.
std::string bind_cpus(const IdSet& cpus) {
  const std::optional<IdSet> given = set_affinity(cpus) ? get_affinity() : std::nullopt;
  if (!given) return describe_errno(errno);
  return given == cpus ? "" : "the kernel gave only " + given->str();
}

std::string bind_memory(const IdSet& nodes, const IdSet& allowed) {
  if (const std::optional<IdSet> given = set_memory_binding(nodes))
    return given == nodes ? "" : "the kernel gave only " + given->str();
  // A kernel without NUMA and a container's seccomp filter have no policies. None is needed where the
  // process can reach no other memory.
  const bool no_policies = errno == ENOSYS || errno == EPERM;
  return no_policies && nodes.includes(allowed) ? "" : describe_errno(errno);
}

}  // namespace

Findings bind_to(const Slot& slot, const IdSet& allowed_memory_nodes) {
  Findings findings;
  const auto check = [&](std::string_view what, const IdSet& ids, const std::string& fault) {
    if (fault.empty()) return;
    findings +=
        make_finding(Code::binding_failed, text("cannot bind to {} {}: {}", what, ids.str(), fault),
                     "See whether a cpuset or, in a container, a seccomp filter (memory policies need "
                     "CAP_SYS_NICE there) forbids it. To run unbound, use --presto-bind=off.")
            .for_slot(slot.index);
  };
  check("CPUs", slot.cpus, bind_cpus(slot.cpus));
  check("the memory of NUMA nodes", slot.numa_nodes, bind_memory(slot.numa_nodes, allowed_memory_nodes));
  return findings;
}

}  // namespace presto
