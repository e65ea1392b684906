#include "common/probing/probe_environment.hpp"

#include "common/base/strings.hpp"
#include "common/probing/slot_probe_messages.hpp"
#include "common/worker/ucx_profile.hpp"

namespace presto {
namespace {

constexpr const char* transport_switch_variable = "UCX_DYNAMIC_TL_SWITCH_INTERVAL";
constexpr const char* modules_of_tcp = "^ib,rdmacm,cuda";

// The user's wishes for UCX's log and crash handling are meant for the workers.
Environment quietened(Environment environment) {
  for (const char* name :
       {"UCX_LOG_FILE", "UCX_STATS_DEST", "UCX_MEMTRACK_DEST", "UCX_PROFILE_MODE", "UCX_PROTO_INFO"}) {
    environment.erase(name);
  }
  environment["UCX_LOG_LEVEL"] = "warn";
  environment["UCX_HANDLE_ERRORS"] = "none";
  environment["UCX_ERROR_SIGNALS"] = "";
  environment["UCX_WARN_UNUSED_ENV_VARS"] = "n";
  // Else its segments stay in /dev/shm until a worker is destroyed, which the probe's never is.
  environment["UCX_POSIX_USE_PROC_LINK"] = "y";
  // From 1.21 UCX's memory hooks spin 50 ms for each function that they patch, in case another thread is in
  // it. Not UCX_MEM_MMAP_HOOK_MODE=reloc: with that, a UCX 1.13 that was opened with dlopen() deadlocks in
  // malloc.
  environment.try_emplace("UCX_MEM_BISTRO_GRACE_DURATION", "1us");
  // With fewer free cores than threads, UCX's two would spin on a lock whose holder is not running.
  environment.try_emplace("UCX_USE_MT_MUTEX", "y");
  return environment;
}

// Spares a TCP launch the parts of UCX that its workers' traffic never touches. With RDMA, all of them count.
Environment lightened(Fabric fabric, bool with_cuda, Environment environment) {
  if (fabric_of_rails(fabric) != Fabric::tcp) return environment;
  // Hooking mmap and its kin takes UCX 1.22 0.4 s. Only a registration cache needs that.
  if (!environment.contains("UCX_RCACHE_ENABLE")) environment.try_emplace("UCX_MEM_EVENTS", "n");
  // These modules would open every verbs device, and start CUDA.
  if (value_of(environment, "UCX_SOCKADDR_TLS_PRIORITY") == "tcp") {
    environment.try_emplace("UCX_MODULES", with_cuda ? "^ib,rdmacm" : modules_of_tcp);
  }
  return environment;
}

std::string modules_without_cuda(const std::string& modules) {
  if (modules == modules_of_tcp) return modules;
  if (modules.starts_with('^')) return modules + ",cuda,gda";
  std::vector<std::string> names = split(modules, ',');
  std::erase_if(names, [](const std::string& name) { return name == "cuda" || name == "gda"; });
  return names.empty() || modules == "all" || modules == "*" ? "^cuda,gda" : join(names, ",");
}

}  // namespace

Environment check_environment(const CheckRequest& request, Environment workers) {
  Environment environment =
      lightened(request.fabric, has_gpu_workers(request), quietened(std::move(workers)));
  // The checks send nothing, so on RDMA too they need no cache, unless a setting insists on one.
  if (!environment.contains("UCX_RCACHE_ENABLE") && !environment.contains("UCX_IB_REG_METHODS"))
    environment.try_emplace("UCX_MEM_EVENTS", "n");
  return environment;
}

Environment slot_probe_environment(Fabric fabric, bool with_cuda, Environment workers) {
  Environment environment = lightened(fabric, with_cuda, quietened(std::move(workers)));
  if (with_cuda) {
    // The cache knows only what UCX's hooks saw allocated, and would take other GPU memory for the host's.
    environment["UCX_MEMTYPE_CACHE"] = "n";
  } else {
    environment["UCX_MODULES"] = modules_without_cuda(value_of(environment, "UCX_MODULES"));
  }
  // Else UCX waits in connect() for as long as packets are dropped, and a fault of the network looks like a
  // hang.
  environment["UCX_TCP_CONN_NB"] = "y";
  // With this, UCX 1.19 and later rank their protocols when a message needs them, and not three times at each
  // stage of a connection's set-up. It also weighs RC against DC otherwise, so only TCP and EFA get it.
  if (fabric_of_rails(fabric) == Fabric::tcp || fabric == Fabric::efa)
    environment.try_emplace(transport_switch_variable, "1000s");
  environment[slot_probe_variable] = "1";
  return environment;
}

Environment changes_before_ucx(const Environment& started_with, Environment wanted) {
  for (const auto& [name, value] : started_with) {
    if (wanted[name] == value) wanted.erase(name);
  }
  return wanted;
}

std::optional<Environment> changes_for_new_context(const Environment& started_with, Environment wanted) {
  Environment rest = started_with;
  Environment changes;
  for (const char* name : {"UCX_NET_DEVICES", "UCX_CM_USE_ALL_DEVICES", "UCX_TCP_CONN_NB",
                           transport_switch_variable, slot_probe_variable}) {
    if (wanted.contains(name)) rest[name] = changes[name] = wanted[name];
  }
  return rest == wanted ? std::optional(changes) : std::nullopt;
}

}  // namespace presto
