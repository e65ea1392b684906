#include <algorithm>
#include <cstdlib>
#include <span>

#include "common/base/strings.hpp"
#include "common/judgement/judgement.hpp"
#include "common/probing/probe_faults.hpp"
#include "common/system/files.hpp"
#include "common/worker/ucx_profile.hpp"
#include "helperd/probe/node_checks.hpp"
#include "helperd/probe/ucx.hpp"

namespace presto {
namespace {

std::string variable_or_empty(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool is_part_of_ucx(const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1);
  for (const char* head : {"libucs.", "libuct.", "libucm.", "libucs_", "libuct_", "libucm_"}) {
    if (name.starts_with(head)) return true;
  }
  return false;
}

// Where UCX looks for modules, in its own order.
std::vector<std::string> module_folders(const std::string& libucp) {
  std::vector<std::string> folders{libucp.substr(0, libucp.rfind('/')) + "/ucx"};
  if (std::string other = variable_or_empty("UCX_MODULE_DIR"); !other.empty())
    folders.push_back(std::move(other));
  return folders;
}

// Those that are loaded, and those that UCX would take from UCX_MODULE_DIR for want of its own.
std::vector<std::string> ucx_parts(const std::string& libucp) {
  std::vector<std::string> parts = loaded_libraries();
  const std::vector<std::string> folders = module_folders(libucp);
  for (const std::string& name : list_folder(folders.back())) {
    if (folders.size() > 1 && name.ends_with(".so.0") && real_path(folders.front() + '/' + name).empty()) {
      parts.push_back(real_path(folders.back() + '/' + name));
    }
  }
  std::erase_if(parts, [](const std::string& path) { return !is_part_of_ucx(path); });
  return parts;
}

// UCX passes over a module that does not load without a word. Loading it ourselves gives the reason.
UcxModuleSeen observe_module(const std::string& name, const UcxSeen& ucx) {
  const std::string file = "/libuct_" + name + ".so";
  for (const std::string& loaded : loaded_libraries()) {
    if (loaded.find(file) != std::string::npos) return {name, loaded};
  }
  for (const std::string& folder : module_folders(ucx.library)) {
    const std::string path = real_path(folder + file + ".0");
    if (!path.empty()) return {name, path, ::dlopen(path.c_str(), RTLD_LAZY) != nullptr ? "" : ::dlerror()};
  }
  return {name};
}

std::string try_listener(const Ucx& ucx, ucp_worker_h worker, const Endpoint& endpoint) {
  ucp_listener_h listener = nullptr;
  std::string error = ucx.listen(worker, endpoint, {[](ucp_conn_request_h, void*) {}, nullptr}, listener);
  if (error.empty()) ucx.ucp_listener_destroy(listener);
  return error;
}

ucp_context_h make_context_on(const Ucx& ucx, const std::string& devices) {
  if (!devices.empty()) ::setenv("UCX_NET_DEVICES", devices.c_str(), 1);
  return ucx.make_context();
}

// The limit binds each process by itself, so the queues of all slots' rails need not fit in it together.
ucp_worker_h make_each_slots_worker(const Ucx& ucx, const CheckOrder& order) {
  std::string interfaces;
  for (const std::string& device : std::span(order.net_devices).subspan(order.rails.size()))
    interfaces += ',' + device;
  for (const std::string& rails : std::span(order.slot_rails).subspan(1)) {
    ucp_context_h context = make_context_on(ucx, rails + interfaces);
    ucx.ucp_worker_destroy(ucx.make_worker(context));
    ucx.ucp_cleanup(context);
  }
  return ucx.make_worker(make_context_on(ucx, order.slot_rails.front() + interfaces));
}

// One context and one worker stand in for all slots', as every context opens every device of the node.
void put_ucx_to_work(const Ucx& ucx, const CheckOrder& order, const WorkerLibraries& libraries,
                     Announce announce, UcxSeen& seen) {
  if (order.rails.size() > default_ucx_device_limit)
    ::setenv(ucx_device_limit, std::to_string(order.rails.size()).c_str(), 1);
  try {
    announce("starting UCX");
    ucp_context_h context = make_context_on(ucx, join(order.net_devices, ","));
    seen.resources = ucx.resources_of(context);
    seen.started = true;
    if (is_rdma(order.fabric)) {
      announce("asking UCX what it can register");
      observe_rail_domains(order, libraries, context, seen);
    }
    // The proof's probes make the workers then, but without CUDA's transports if the GPUs are hidden.
    if (order.offer_proof && std::ranges::count(order.modules, "cuda") == 0) return;
    announce("making a UCX worker");
    ucp_worker_h worker = order.slot_rails.size() > 1 && memlock_is_limited()
                              ? make_each_slots_worker(ucx, order)
                              : ucx.make_worker(context);
    if (order.offer_proof) return ucx.ucp_worker_destroy(worker);
    announce("making UCX listeners");
    for (const ListenerOrder& listener : order.listeners) {
      seen.listeners.push_back({listener.slot, try_listener(ucx, worker, listener.endpoint)});
    }
  } catch (const std::runtime_error& error) {
    seen.start_error = error.what();
  }
}

}  // namespace

UcxSeen observe_ucx(const CheckOrder& order, const WorkerLibraries& libraries, Announce announce) {
  UcxSeen seen{.required_prefix = real_path(order.required_prefix),
               .transports_setting = variable_or_empty("UCX_TLS"),
               .setup_setting = variable_or_empty("UCX_SOCKADDR_TLS_PRIORITY")};
  announce("loading UCX");
  std::optional<Ucx> ucx;
  try {
    ucx.emplace(libraries);
  } catch (const std::runtime_error& error) {
    seen.load_error = error.what();
    return seen;
  }
  seen.version = ucx->ucp_get_version_string();
  seen.library = ucx->path;
  seen.parts = ucx_parts(seen.library);
  // Parts of two releases would crash in each other's structures.
  if (ucx_installations(seen).size() > 1) return seen;

  if (order.use_devices) put_ucx_to_work(*ucx, order, libraries, announce, seen);
  announce("loading UCX's modules");
  for (const std::string& name : order.modules) seen.modules.push_back(observe_module(name, seen));
  seen.parts = ucx_parts(seen.library);
  return seen;
}

}  // namespace presto
