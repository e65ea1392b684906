#include "helperd/slots/doctor/node_checkups.hpp"

#include <sys/stat.h>

#include <filesystem>
#include <sstream>
#include <utility>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/product.hpp"
#include "common/base/strings.hpp"
#include "common/judgement/judgement.hpp"
#include "common/protocol/helper_client.hpp"
#include "common/system/files.hpp"
#include "helperd/site/file_access.hpp"
#include "helperd/site/site_file.hpp"

namespace presto {
namespace {

constexpr std::chrono::seconds doctor_patience{5};

Checkup checkup_daemon(const std::string& socket, std::optional<StatusAnswer>& status) {
  try {
    status = ask_for_status(socket, Deadline(doctor_patience));
  } catch (const Refusal& refusal) {
    return checkup_missed("daemon", refusal.finding());
  }
  return {"daemon", "presto-helperd answers on " + socket, status->findings};
}

Checkup checkup_daemon_version(const std::optional<StatusAnswer>& status) {
  if (!status) return checkup_skipped("daemon-version", "the daemon's version is unknown");
  if (status->version == product_version())
    return {"daemon-version", "the daemon is of this version, " + status->version};
  return checkup_missed(
      "daemon-version",
      make_finding(
          Code::version_mismatch,
          text("presto-helperd is version {}, and presto-slots is {}", status->version, product_version()),
          "Install one version, and run systemctl restart presto-helperd. Running workers are not "
          "affected."));
}

Checkup checkup_config(const std::string& named, const std::optional<StatusAnswer>& status,
                       std::optional<Site>& site) {
  const std::string in_use = status ? status->config : std::string(default_site_file);
  const std::string path = named.empty() ? in_use : named;
  try {
    site = load_site(named.empty() && path == default_site_file ? "" : path);
  } catch (const Refusal& refusal) {
    return checkup_missed("config", refusal.finding());
  }
  std::error_code absent;
  Checkup checkup{"config", std::filesystem::exists(path, absent)
                                ? path + " is valid"
                                : text("there is no {}, so the defaults hold", path)};
  checkup.findings += site_file_access(path, path != in_use);
  if (status && path == in_use && Json(*site) != Json(status->site)) {
    checkup.findings +=
        make_finding(Code::config_not_loaded, text("the daemon has not read the changes to {}", path),
                     "Run systemctl reload presto-helperd, or send it SIGHUP.");
  }
  return checkup;
}

IdSet kernel_port_list(const std::string& name) {
  std::string list = read_attribute("/proc/sys/net/ipv4/" + name);
  std::replace(list.begin(), list.end(), '\t', '-');
  return IdSet::parse(list).value_or(IdSet());
}

Checkup checkup_ports(const std::optional<Site>& site, const std::string& srun_port_range) {
  if (!site) return checkup_skipped("ports", "the workers' ports are unknown without a valid configuration");
  const IdSet ephemeral = kernel_port_list("ip_local_port_range");
  if (ephemeral.empty()) return checkup_skipped("ports", "the kernel does not tell its ephemeral ports");
  const IdSet ours = IdSet::range(site->first_port, site->last_port);
  const IdSet reserved = kernel_port_list("ip_local_reserved_ports");
  Checkup checkup{"ports", text("the workers' ports {} are {} the ephemeral range {}", ours.str(),
                                ours.intersects(ephemeral) ? "reserved within" : "outside", ephemeral.str())};
  if (const IdSet exposed = (ours & ephemeral) - reserved; !exposed.empty()) {
    checkup.findings +=
        make_finding(Code::ports_ephemeral,
                     text("the workers' ports {} are in the ephemeral range {}, so any outgoing "
                          "connection can take one before "
                          "its worker listens",
                          exposed.str(), ephemeral.str()),
                     text("Move first_port and last_port in helperd.toml, or set the sysctl "
                          "net.ipv4.ip_local_reserved_ports={}.",
                          (reserved | exposed).str()));
  }
  if (const IdSet shared = ours & IdSet::parse(srun_port_range).value_or(IdSet()); !shared.empty()) {
    checkup.findings +=
        make_finding(Code::ports_shared_with_srun,
                     text("the workers' ports {} are in SrunPortRange, so an srun here can take one "
                          "before its worker listens",
                          shared.str()),
                     "Move first_port and last_port in helperd.toml, or SrunPortRange in slurm.conf.");
  }
  return checkup;
}

// Its folder under /proc. Any user can name a process slurmd, and a container's is another node's.
std::optional<std::string> find_slurmd() {
  std::error_code hidden;
  const std::filesystem::path this_host = std::filesystem::read_symlink("/proc/self/ns/uts", hidden);
  for (const std::string& entry : list_folder("/proc")) {
    std::string process = "/proc/" + entry;
    struct stat status {};
    if (!parse_integer(entry) || read_attribute(process + "/comm") != "slurmd") continue;
    if (::stat(process.c_str(), &status) != 0 || status.st_uid != 0) continue;
    const std::filesystem::path its_host = std::filesystem::read_symlink(process + "/ns/uts", hidden);
    if (hidden || its_host == this_host) return process;
  }
  return std::nullopt;
}

// "unlimited" or bytes; empty if the process has gone.
std::string hard_memlock_of(const std::string& process) {
  constexpr std::string_view label = "Max locked memory";
  const std::string limits = read_file(process + "/limits", 65536).value_or("");
  const std::size_t line = limits.find(label);
  std::string soft;
  std::string hard;
  if (line != std::string::npos) std::istringstream(limits.substr(line + label.size())) >> soft >> hard;
  return hard;
}

Checkup checkup_memlock() {
  const auto slurmd = find_slurmd();
  const std::string limit = slurmd ? hard_memlock_of(*slurmd) : "";
  if (limit.empty())
    return checkup_skipped("memlock", "no slurmd is seen here, so its memlock limit is unknown");
  const auto bytes = parse_integer(limit);
  if (!bytes) return {"memlock", "slurmd may lock unlimited memory"};
  const std::string seen = text("slurmd's hard memlock limit is {} KiB", *bytes / 1024);
  const char* fix =
      "Give slurmd.service a drop-in with LimitMEMLOCK=infinity and restart it. Services ignore limits.conf.";
  if (std::cmp_less(*bytes, least_memlock_bytes) && !list_folder("/sys/class/infiniband").empty()) {
    return checkup_missed("memlock", make_finding(Code::memlock_low, seen + ", too little for RDMA", fix));
  }
  return checkup_missed(
      "memlock",
      make_finding(Code::memlock_limited, seen + ", which caps what a worker can register for RDMA", fix));
}

}  // namespace

Checkups examine_node(const NodeToExamine& node) {
  std::optional<StatusAnswer> status;
  std::optional<Site> site;
  // The braces make these run in order.
  return {checkup_daemon(node.socket, status), checkup_daemon_version(status),
          checkup_config(node.config, status, site), checkup_ports(site, node.srun_port_range),
          checkup_memlock()};
}

}  // namespace presto
