#include "common/worker/ucx_profile.hpp"

#include <algorithm>

#include "common/base/strings.hpp"

namespace presto {
namespace {

struct Transport {
  Fabric fabric;
  std::vector<std::string> names;  // each name that stands for it in UCX_TLS
};

const std::vector<Transport>& data_transports() {
  static const std::vector<Transport> transports = [] {
    std::vector<Transport> all{
        {Fabric::tcp, {"tcp"}}, {Fabric::efa, {"srd", "ib"}}, {Fabric::nvlink, {"cuda_ipc", "cuda"}}};
    for (const Fabric fabric : {Fabric::ib, Fabric::roce}) {
      all.push_back({fabric, {"rc_verbs", "rc_v", "rc", "ib"}});
      all.push_back({fabric, {"rc_mlx5", "rc_x", "rc", "ib"}});
      all.push_back({fabric, {"ud_verbs", "ud_v", "ud", "ib"}});
      all.push_back({fabric, {"ud_mlx5", "ud_x", "ud", "ib"}});
      all.push_back({fabric, {"dc_mlx5", "dc_x", "dc", "ib"}});
    }
    return all;
  }();
  return transports;
}

Settings settings_for_hardware(Fabric fabric, const Slot& slot) {
  Settings settings;
  if (slot.keeps_to_route) settings["UCX_CM_USE_ALL_DEVICES"] = "n";
  if (!is_rdma(fabric)) return settings;
  // It counts paths. With fewer, some would idle; with more, UCX might add TCP to them.
  settings["UCX_MAX_RNDV_RAILS"] = std::to_string(std::ssize(slot.rails) + slot.extra_paths);
  if (slot.rails.size() > default_ucx_device_limit)
    settings[ucx_device_limit] = std::to_string(slot.rails.size());
  // With the check, UCX 1.13 drops its own connection set-up there, and hangs.
  if (slot.soft_roce) settings["UCX_UD_VERBS_ETH_DGID_CHECK"] = "n";
  if (fabric == Fabric::efa && slot.nvlink) settings["UCX_TLS"] = "tcp,srd,cuda_copy,cuda_ipc";
  if (fabric == Fabric::efa && slot.host_staging) {
    // With cuda in the list too, what it sends to a peer that has GPUDirect would go in 4 KB copies.
    settings[ucx_staging_types] = "host";
    // Such a peer spends one of its 32 MiB pieces on each of ours, however small that is.
    settings["UCX_RNDV_FRAG_SIZE"] = "host:32M,cuda:32M";
    settings["UCX_RNDV_FRAG_ALLOC_COUNT"] = "host:4,cuda:32";
  }
  // A card that can register GPU memory would otherwise run out of a small BAR1.
  if (slot.host_staging) settings["UCX_IB_GPU_DIRECT_RDMA"] = "no";
  return settings;
}

}  // namespace

const std::map<std::string, Settings>& builtin_ucx_profiles() {
  // Every profile keeps tcp: connections are set up over it, also where the data goes over RDMA.
  static const std::map<std::string, Settings> profiles{
      // Without it, TIME_WAIT keeps the next run's listener off its port.
      {"all", {{"UCX_TCP_CM_REUSEADDR", "y"}}},
      // Links through /proc do not work across user namespaces.
      {"cpu", {{"UCX_POSIX_USE_PROC_LINK", "n"}, {"VELOX_UCX_CPU_EXCHANGE", "1"}}},
      {"gpu",
       {// Without it UCX stages nothing for a worker that handles its peers' errors. Memory of an async pool
        // then goes in copies of a few KB, and never by cuda_ipc.
        {"UCX_RNDV_PIPELINE_ERROR_HANDLING", "y"},
        // Each copy has a fixed cost, and UCX's pieces in the host have only 512 KiB.
        {"UCX_RNDV_FRAG_SIZE", "host:4M,cuda:4M"},
        // A pool grows by so many pieces at a time: 64 MiB of the host and 128 MiB of the GPU.
        {"UCX_RNDV_FRAG_ALLOC_COUNT", "host:16,cuda:32"}}},
      // rdmacm would take the listener on a node with RDMA devices, and no TCP connection finds it there.
      {"tcp", {{"UCX_SOCKADDR_TLS_PRIORITY", "tcp"}}},
      {"tcp.cpu", {{"UCX_TLS", "sysv,tcp,self"}}},
      {"tcp.gpu", {{"UCX_TLS", "tcp,cuda_copy,cuda_ipc,self"}}},
      {"nvlink", {{"UCX_SOCKADDR_TLS_PRIORITY", "tcp"}}},
      {"nvlink.gpu", {{"UCX_TLS", "tcp,cuda_copy,cuda_ipc,self"}}},
      {"ib", {{"UCX_SOCKADDR_TLS_PRIORITY", "tcp"}}},
      {"ib.cpu", {{"UCX_TLS", "rc,sysv,tcp,self"}}},
      {"ib.gpu", {{"UCX_TLS", "rc,tcp,cuda_copy,cuda_ipc,self"}}},
      {"roce", {{"UCX_SOCKADDR_TLS_PRIORITY", "tcp"}}},
      {"roce.cpu", {{"UCX_TLS", "rc,sysv,tcp,self"}}},
      {"roce.gpu", {{"UCX_TLS", "rc,tcp,cuda_copy,cuda_ipc,self"}}},
      {"efa", {{"UCX_SOCKADDR_TLS_PRIORITY", "tcp"}}},
      // With peer error handling, UCX gives up RDMA on EFA and sends large messages in 4 KB pieces.
      {"efa.cpu", {{"UCX_TLS", "tcp,srd,sysv,self"}, {"VELOX_UCX_ERROR_HANDLING", "0"}}},
      {"efa.gpu",
       {{"UCX_TLS", "tcp,srd,cuda_copy"},
        {"UCX_RNDV_FRAG_SIZE", "cuda:32M"},
        // UCX's 128 pieces of that size would hold 4 GiB of the GPU.
        {"UCX_RNDV_FRAG_ALLOC_COUNT", "host:128,cuda:32"},
        {ucx_staging_types, "cuda"}}},
  };
  return profiles;
}

Settings ucx_profile(Fabric fabric, const Slot& slot, const Site& site) {
  Settings profile;
  if (fabric == Fabric::off) return profile;
  const std::string kind = slot.gpu ? "gpu" : "cpu";
  const std::string name(name_of(fabric));
  const auto lay = [&](const Settings& settings) {
    for (const auto& [variable, value] : settings) profile[variable] = value;
  };
  const auto lay_layers = [&](const std::map<std::string, Settings>& layers) {
    for (const std::string& layer : {std::string("all"), kind, name, name + '.' + kind}) {
      if (const auto found = layers.find(layer); found != layers.end()) lay(found->second);
    }
  };
  lay_layers(builtin_ucx_profiles());
  lay(settings_for_hardware(fabric, slot));
  lay_layers(site.ucx_profiles);
  return profile;
}

bool is_profile_variable(std::string_view name) {
  return name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == std::string_view::npos &&
         (name.starts_with("UCX_") || name.starts_with("UCXX_") || name.starts_with("VELOX_UCX_"));
}

bool transports_admit(std::string_view ucx_tls, Fabric fabric) {
  if (ucx_tls == "all") return true;
  const bool negated = ucx_tls.starts_with('^');
  std::vector<std::string> listed = split(ucx_tls.substr(negated ? 1 : 0), ',');
  for (std::string& name : listed) {
    if (name.starts_with('\\')) name.erase(0, 1);  // UCX's mark for "this name, not the alias"
  }
  return std::any_of(data_transports().begin(), data_transports().end(), [&](const Transport& transport) {
    const bool is_listed = std::find_first_of(listed.begin(), listed.end(), transport.names.begin(),
                                              transport.names.end()) != listed.end();
    return transport.fabric == fabric && is_listed != negated;
  });
}

bool sets_up_over_tcp_alone(std::string_view priority, Fabric fabric) {
  if (fabric != Fabric::ib && fabric != Fabric::roce) return true;  // EFA has no rdmacm
  const auto admits_rdmacm = [](const std::string& name) { return name == "rdmacm" || name == "*"; };
  return !priority.empty() && std::ranges::none_of(split(priority, ','), admits_rdmacm);
}

}  // namespace presto
