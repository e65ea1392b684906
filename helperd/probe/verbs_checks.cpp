#include <fcntl.h>
#include <infiniband/verbs.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "common/model/rail_name.hpp"
#include "common/system/counter_files.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/files.hpp"
#include "helperd/probe/node_checks.hpp"
#include "helperd/probe/ucx.hpp"

#define PRESTO_VERBS_FUNCTIONS(EACH) \
  EACH(ibv_get_device_list)          \
  EACH(ibv_get_device_name)          \
  EACH(ibv_open_device)              \
  EACH(ibv_close_device)             \
  EACH(ibv_alloc_pd)                 \
  EACH(ibv_dealloc_pd)               \
  EACH(ibv_query_port)               \
  EACH(ibv_reg_mr)                   \
  EACH(ibv_dereg_mr)

namespace presto {
namespace {

// verbs.h wraps these in macros that call into a libibverbs which is linked.
#undef ibv_query_port
#undef ibv_reg_mr

struct Verbs {
  explicit Verbs(void* library) {
#define PRESTO_VERBS_BIND(name) bind_symbol(library, #name, name);
    PRESTO_VERBS_FUNCTIONS(PRESTO_VERBS_BIND)
  }
#define PRESTO_VERBS_MEMBER(name) decltype(::name)* name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  PRESTO_VERBS_FUNCTIONS(PRESTO_VERBS_MEMBER)
};

template <typename Object>
using VerbsHandle = std::unique_ptr<Object, int (*)(Object*)>;

std::string provider_of(const RailName& rail) {
  for (const std::string& line : split(read_attribute(rail.device_folder() + "/device/uevent"), '\n')) {
    if (!line.starts_with("DRIVER=")) continue;
    const std::string driver = line.substr(line.find('=') + 1);
    return driver.ends_with("_core") ? driver.substr(0, driver.rfind('_')) : driver;
  }
  // Soft-RoCE has no device of its own, and describes itself as "rxe".
  return read_attribute(rail.device_folder() + "/node_desc");
}

std::string uverbs_of(const RailName& rail) {
  const std::string folder = "/sys/class/infiniband_verbs/";
  for (const std::string& name : list_folder(folder)) {
    if (read_attribute(folder + name + "/ibdev") == rail.device) return name;
  }
  return {};
}

std::string model_of(const RailName& rail) {
  return read_attribute(rail.device_folder() + "/device/vendor") +
         read_attribute(rail.device_folder() + "/device/device") +
         read_attribute(rail.port_folder() + "/link_layer");
}

// The commonest rate of each model's active ports; of equally common ones, the highest.
std::map<std::string, double> usual_rates() {
  std::map<std::string, std::map<double, int>> ports_at_rate;
  for (const std::string& device : list_folder(verbs_class_folder)) {
    for (const std::string& port : list_folder(RailName{device}.device_folder() + "/ports")) {
      const RailName rail = parse_rail_name(device + ':' + port);
      if (read_attribute(rail.port_folder() + "/state").ends_with("ACTIVE")) {
        ++ports_at_rate[model_of(rail)][read_rail_rate(device + ':' + port)];
      }
    }
  }
  std::map<std::string, double> usual;
  for (const auto& [model, counts] : ports_at_rate) {
    usual[model] = std::max_element(counts.rbegin(), counts.rend(), [](const auto& left, const auto& right) {
                     return left.second < right.second;
                   })->first;
  }
  return usual;
}

VerbsPortSeen observe_in_kernel(const std::string& name) {
  const RailName rail = parse_rail_name(name);
  VerbsPortSeen seen{
      .rail = name, .in_sysfs = !real_path(rail.port_folder()).empty(), .provider = provider_of(rail)};
  const std::string uverbs = uverbs_of(rail);
  seen.has_uverbs = !uverbs.empty();
  if (seen.has_uverbs && !Descriptor(::open(("/dev/infiniband/" + uverbs).c_str(), O_RDWR | O_CLOEXEC))) {
    seen.node_errno = errno;
  }
  seen.rate_gbps = read_rail_rate(name);
  return seen;
}

std::string name_of_port_state(ibv_port_state state) {
  constexpr std::array names{"NOP", "DOWN", "INIT", "ARMED", "ACTIVE", "ACTIVE_DEFER"};
  return static_cast<std::size_t>(state) < names.size() ? names.at(state) : "in an unknown state";
}

void observe_through_library(const Verbs& verbs, ibv_device* device, VerbsPortSeen& seen) {
  const VerbsHandle<ibv_context> context(verbs.ibv_open_device(device), verbs.ibv_close_device);
  ibv_port_attr port{};
  const int failure =
      !context
          ? errno
          : verbs.ibv_query_port(context.get(), static_cast<std::uint8_t>(parse_rail_name(seen.rail).port),
                                 reinterpret_cast<_compat_ibv_port_attr*>(&port));
  if (!context || failure != 0) {
    seen.open_error = describe_errno(failure);
    return;
  }
  seen.state = name_of_port_state(port.state);

  // One page shows that registration works; the limit on it is judged by itself.
  alignas(4096) static std::array<char, 4096> page;
  const VerbsHandle<ibv_pd> domain(verbs.ibv_alloc_pd(context.get()), verbs.ibv_dealloc_pd);
  const auto registers = [&](int access) {
    ibv_mr* region = domain ? verbs.ibv_reg_mr(domain.get(), page.data(), page.size(), access) : nullptr;
    if (region != nullptr) verbs.ibv_dereg_mr(region);
    return region != nullptr;
  };
  if (registers(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)) return;
  // EFA's driver refuses the access that the card lacks.
  seen.rdma_write = !domain || seen.provider != "efa" || errno != EOPNOTSUPP;
  if (!registers(IBV_ACCESS_LOCAL_WRITE)) seen.register_error = describe_errno(errno);
}

ibv_device* find_verbs_device(const Verbs& verbs, ibv_device** list, const std::string& rail) {
  for (; list != nullptr && *list != nullptr; ++list) {
    if (verbs.ibv_get_device_name(*list) == parse_rail_name(rail).device) return *list;
  }
  return nullptr;
}

// libibverbs loads providers only once it has seen a device. One of another ABI lacks its symbols' version.
void observe_providers(VerbsSeen& seen) {
  for (const std::string& path : loaded_libraries()) {
    for (const std::string name : {"efa", "mlx5"}) {
      if (path.find("/lib" + name + ".so") != std::string::npos) seen.linked_providers.push_back(name);
    }
  }
  const std::string home = seen.library.substr(0, seen.library.rfind('/'));
  std::vector<std::string> folders = library_path_folders();
  folders.insert(folders.begin(), {home + "/libibverbs", home});
  for (const std::string& folder : folders) {
    for (const std::string& file : list_folder(folder)) {
      const std::size_t suffix = file.find("-rdmav");
      if (!file.starts_with("lib") || suffix == std::string::npos) continue;
      if (::dlopen((folder + '/' + file).c_str(), RTLD_NOW) != nullptr)
        seen.providers.push_back(file.substr(3, suffix - 3));
    }
  }
}

}  // namespace

VerbsSeen observe_verbs(const CheckOrder& order, const WorkerLibraries& libraries,
                        const std::vector<std::string>& working_rails, Announce announce) {
  VerbsSeen seen;
  announce("reading the verbs devices");
  if (order.use_devices) {
    std::map<std::string, double> usual = usual_rates();
    for (const RailOrder& rail : order.rails) {
      seen.ports.push_back(observe_in_kernel(rail.name));
      seen.ports.back().usual_rate_gbps = usual[model_of(parse_rail_name(rail.name))];
    }
  }
  try {
    void* library = libraries.load("libibverbs.so.1");
    seen.library = path_of_library(library);
    const Verbs verbs(library);
    if (!order.use_devices) observe_providers(seen);
    ibv_device** list = order.use_devices ? verbs.ibv_get_device_list(nullptr) : nullptr;
    for (VerbsPortSeen& port : seen.ports) {
      // UCX does not tell whether an EFA can write, so the first is opened. An instance has one generation.
      const bool speaks_for_efas = order.fabric == Fabric::efa && &port == seen.ports.data();
      port.rdma_write = seen.ports.front().rdma_write;
      if (!speaks_for_efas && std::ranges::count(working_rails, port.rail) > 0) continue;
      announce("opening " + port.rail);
      ibv_device* device = find_verbs_device(verbs, list, port.rail);
      port.listed = device != nullptr;
      if (port.listed) observe_through_library(verbs, device, port);
    }
    seen.complaint = first_printed_line(STDERR_FILENO, "libibverbs: Warning: couldn't");
  } catch (const std::runtime_error& error) {
    seen.load_error = error.what();
  }
  return seen;
}

}  // namespace presto
