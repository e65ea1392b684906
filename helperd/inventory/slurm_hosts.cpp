#include "helperd/inventory/slurm_hosts.hpp"

#include <netdb.h>
#include <nss.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include "common/base/environment.hpp"
#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"
#include "common/system/child_output.hpp"
#include "common/system/descriptor.hpp"

namespace presto {
namespace {

using HostNames = std::vector<std::string>;

constexpr std::chrono::seconds lookup_patience{1};
constexpr std::chrono::minutes lookup_kept_for{1};
constexpr std::size_t most_hosts_on_a_line = std::size_t{1} << 17U;

// "rack[1-2]n[01-03,07]"
void expand_host_pattern(const std::string& pattern, HostNames& names) {
  const std::size_t open = pattern.find('[');
  const std::size_t close = pattern.find(']', open);
  if (close == std::string::npos) return names.push_back(pattern);
  for (const std::string& range : split(pattern.substr(open + 1, close - open - 1), ',')) {
    const std::string first = range.substr(0, range.find('-'));
    const std::int64_t last = parse_integer(range.substr(range.find('-') + 1)).value_or(-1);
    for (std::int64_t number = parse_integer(first).value_or(0);
         number <= last && names.size() < most_hosts_on_a_line; ++number) {
      expand_host_pattern(
          text("{}{:0{}}{}", pattern.substr(0, open), number, first.size(), pattern.substr(close + 1)),
          names);
    }
  }
}

HostNames hosts_of_key(const SlurmConf::Pairs& line, const std::string& key, const HostNames& otherwise) {
  if (!line.contains(key)) return otherwise;
  HostNames names;
  std::string pattern;
  bool in_range = false;
  for (const char letter : line.at(key) + ',') {
    in_range = letter == '[' || (in_range && letter != ']');
    if (letter == ',' && !in_range) {
      expand_host_pattern(std::exchange(pattern, {}), names);
    } else {
      pattern += letter;
    }
  }
  return names;
}

SlurmNodeSize size_on_line(const SlurmConf::Pairs& line) {
  const auto number = [&](const char* key, std::int64_t otherwise) {
    constexpr std::int64_t most = std::int64_t{1} << 40U;
    const std::int64_t value = line.contains(key) ? parse_integer(line.at(key)).value_or(0) : 0;
    return value > 0 && value < most ? value : otherwise;
  };
  const std::int64_t threads = number("boards", 1) * number("socketsperboard", number("sockets", 1)) *
                               number("corespersocket", 1) * number("threadspercore", 1);
  const std::int64_t megabytes = number("realmemory", 1) - number("memspeclimit", 0);
  // Slurm's default of 1 MB is what a site has that does not count memory at all.
  return {number("cpus", number("procs", threads)),
          megabytes > 1 ? static_cast<std::uint64_t>(megabytes) << 20U : 0};
}

// Writes a line "ROLE ADDRESS" for each address at once, so that a later name that hangs loses nothing.
void write_addresses(int output, std::string_view role, const HostNames& names) {
  for (const std::string& name : names) {
    const addrinfo hints{.ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (::getaddrinfo(name.c_str(), nullptr, &hints, &found) != 0) continue;
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
    // Slurm takes IPv4 unless it is told otherwise.
    for (const int family : {AF_INET, AF_INET6}) {
      for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
        std::array<char, NI_MAXHOST> address{};
        if (entry->ai_family == family && ::getnameinfo(entry->ai_addr, entry->ai_addrlen, address.data(),
                                                        address.size(), nullptr, 0, NI_NUMERICHOST) == 0) {
          write_all(output, text("{} {}\n", role, address.data()));
        }
      }
    }
  }
}

// Workers can be planned and started without Slurm, and doctor tells what is wrong with its files.
SlurmConf slurm_conf_if_any() {
  try {
    return read_slurm_conf();
  } catch (const Refusal&) {
    return {};
  }
}

bool write_slurm_hosts(int output, const HostNames& own_addresses) {
  utsname system{};
  ::uname(&system);
  const std::string host = system.nodename;
  HostNames own_names{value_of(parse_environment(environ), "SLURMD_NODENAME"), host.substr(0, host.find('.')),
                      host};
  own_names.insert(own_names.end(), own_addresses.begin(), own_addresses.end());
  const SlurmHosts hosts = hosts_in_slurm_conf(slurm_conf_if_any(), own_names);
  write_all(output, text("cpus {}\nmemory {}\n", hosts.size.cpus, hosts.size.memory_bytes));
  if (own_addresses.size() <= 1) return true;
  write_addresses(output, hosts.own_is_node_addr ? "node_addr" : "own", hosts.own);
  write_addresses(output, "peer", hosts.peers);
  write_addresses(output, "controller", hosts.controllers);
  ::__nss_configure_lookup("hosts", "files");
  write_addresses(output, "host_name", {host});
  return true;
}

SlurmHosts parse_slurm_hosts(const ChildOutput& output) {
  SlurmHosts hosts{.timed_out = output.timed_out};
  for (const std::string& line : split(output.bytes, '\n')) {
    const std::vector<std::string> words = split(line, ' ');
    if (words.size() != 2) continue;
    if (words[0] == "node_addr") hosts.own_is_node_addr = true;
    if (words[0] == "node_addr" || words[0] == "own") hosts.own.push_back(words[1]);
    if (words[0] == "cpus") hosts.size.cpus = parse_integer(words[1]).value_or(0);
    if (words[0] == "memory") hosts.size.memory_bytes = parse_integer(words[1]).value_or(0);
    if (words[0] == "peer") hosts.peers.push_back(words[1]);
    if (words[0] == "controller") hosts.controllers.push_back(words[1]);
    if (words[0] == "host_name") hosts.host_name.push_back(words[1]);
  }
  return hosts;
}

}  // namespace

SlurmHosts hosts_in_slurm_conf(const SlurmConf& conf, const std::vector<std::string>& own_names) {
  SlurmHosts hosts;
  for (const std::string& controller : conf.controllers) {
    const std::string address = controller.substr(controller.find('(') + 1);
    hosts.controllers.push_back(address.substr(0, address.find(')')));
  }
  for (const char* old_key : {"controladdr", "controlmachine"}) {
    if (hosts.controllers.empty()) hosts.controllers = split(conf.get(old_key), ',');
  }
  SlurmConf::Pairs defaults;
  for (SlurmConf::Pairs line : conf.node_lines) {
    line.insert(defaults.begin(), defaults.end());
    if (in_lower_case(line.at("nodename")) == "default") defaults = line;
    const HostNames names = hosts_of_key(line, "nodename", {});
    const HostNames host_names = hosts_of_key(line, "nodehostname", names);
    const HostNames addresses = hosts_of_key(line, "nodeaddr", host_names);
    for (const HostNames* column : {&names, &host_names, &addresses}) {
      const auto found = std::ranges::find_first_of(*column, own_names);
      if (found == column->end() || addresses.empty()) continue;
      // One address may stand for all the names of a line.
      const std::size_t place = std::min<std::size_t>(found - column->begin(), addresses.size() - 1);
      hosts.size = size_on_line(line);
      hosts.own = {addresses[place]};
      hosts.own_is_node_addr = line.contains("nodeaddr");
      if (addresses.size() > 1) hosts.peers = {addresses[place == 0 ? 1 : place - 1]};
      return hosts;
    }
  }
  return hosts;
}

SlurmHosts look_up_slurm_hosts(const std::vector<std::string>& own_addresses) {
  static SlurmHosts kept;
  static std::pair<HostNames, bool> kept_for;
  static std::optional<Deadline> kept_until;
  // On a configless cluster, slurmd fetches slurm.conf after the daemon has started.
  const std::pair question{own_addresses, path_exists(configless_copy)};
  if (question == kept_for && kept_until && !kept_until->passed()) return kept;
  const SlurmHosts found = parse_slurm_hosts(output_of_child(
      [&](int output) { return write_slurm_hosts(output, own_addresses); }, Deadline(lookup_patience)));
  // A name server that has gone away does not move the node.
  if (!found.timed_out || question != kept_for) kept = found;
  kept_for = question;
  kept_until.emplace(lookup_kept_for);
  return kept;
}

}  // namespace presto
