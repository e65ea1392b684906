#include "common/model/options.hpp"

#include <arpa/inet.h>

#include <array>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/http_uri.hpp"
#include "common/model/path_pattern.hpp"
#include "common/model/ports.hpp"

namespace presto {
namespace {

constexpr std::size_t max_option_bytes = 16384;

template <typename Value, typename Target>
std::string choose(Target& target, std::string_view value,
                   std::initializer_list<std::pair<const char*, Value>> choices) {
  std::vector<std::string> names;
  for (const auto& [name, choice] : choices) {
    if (value == name) {
      target = choice;
      return {};
    }
    names.emplace_back(name);
  }
  return "one of " + join(names, ", ");
}

std::string store_flag(bool& flag, std::string_view value) {
  return choose<bool>(flag, value.empty() ? "yes" : value, {{"yes", true}, {"no", false}});
}

std::string store_path(std::string& path, std::string_view value) {
  path = value;
  return value.empty() ? "the path of a folder" : "";
}

bool is_device_name(std::string_view name) {
  return !name.empty() && name.size() <= 64 && std::all_of(name.begin(), name.end(), [](unsigned char c) {
    return c > ' ' && c < 0x7f && c != '/';
  });
}

bool is_cidr(const std::string& value) {
  const std::vector<std::string> parts = split(value, '/');
  if (parts.size() != 2) return false;
  const bool is_v6 = parts[0].find(':') != std::string::npos;
  in6_addr ignored{};
  const std::int64_t bits = parse_integer(parts[1]).value_or(-1);
  return ::inet_pton(is_v6 ? AF_INET6 : AF_INET, parts[0].c_str(), &ignored) == 1 && bits >= 0 &&
         bits <= (is_v6 ? 128 : 32);
}

std::string store_workers(Request& request, std::string_view value) {
  const std::int64_t count = parse_integer(value).value_or(0);
  if (count < 1 || count > max_workers_per_node) {
    return text("a whole number of workers per node from 1 to {}", max_workers_per_node);
  }
  request.workers = static_cast<int>(count);
  return {};
}

std::string store_fabric(Request& request, std::string_view value) {
  const auto fabric = parse_fabric(value);
  if (!fabric) return "one of efa, ib, roce, tcp, nvlink, auto, off";
  request.fabric = *fabric;
  return {};
}

std::string store_rails(Request& request, std::string_view value) {
  bool valid = !value.empty();
  for (const std::string& of_slot : split(value, ',')) {
    const auto& rails = request.rails.emplace_back(split(of_slot, '+'));
    valid = valid && !rails.empty() && std::all_of(rails.begin(), rails.end(), is_device_name);
  }
  return valid ? ""
               : "device names with commas between slots and + within one, such as mlx5_0,mlx5_1+mlx5_2:1";
}

std::string store_addresses(Request& request, std::string_view value) {
  request.addresses = split(value, ',');
  const bool valid =
      !value.empty() && std::all_of(request.addresses.begin(), request.addresses.end(),
                                    [](const auto& a) { return is_device_name(a) || is_cidr(a); });
  return valid ? "" : "interface names or a network, such as ib0,ib1 or 10.1.0.0/16";
}

std::string store_port(Request& request, std::string_view value) {
  const std::int64_t port = parse_integer(value).value_or(0);
  if (port < lowest_port || port > highest_port - ucx_port_offset) {
    return text("a port from {} to {}", lowest_port, highest_port - ucx_port_offset);
  }
  request.base_port = static_cast<int>(port);
  return {};
}

std::string store_timeout(Request& request, std::string_view value) {
  constexpr int max_seconds = 3600;
  const std::int64_t seconds = parse_integer(value).value_or(0);
  if (seconds < 1 || seconds > max_seconds) return text("a number of seconds from 1 to {}", max_seconds);
  request.timeout = std::chrono::seconds(seconds);
  return {};
}

std::string store_coordinator(Request& request, std::string_view value) {
  request.coordinator = value;
  const bool valid = value.starts_with("http") && parse_http_uri(value).has_value();
  return valid ? "" : "a URI such as http://node1:8080";
}

constexpr std::array<Option, 16> option_table{{
    {"workers", "N|off", "Workers per node, one task each; off frees a step of all Presto options.",
     store_workers},
    {"ucx", "efa|ib|roce|tcp|nvlink|auto|off",
     "The exchange fabric (default auto). A named one never falls back.", store_fabric},
    {"gpus", "auto|off", "auto: a GPU per worker where the step has NVIDIA GPUs. off: CPU workers.",
     [](Request& request, std::string_view value) {
       return choose<bool>(request.gpus, value, {{"auto", true}, {"off", false}});
     }},
    {"bind", "numa|socket|off", "How wide a worker's CPUs and memory are (default numa).",
     [](Request& request, std::string_view value) {
       return choose<Bind>(request.bind, value,
                           {{"numa", Bind::numa}, {"socket", Bind::socket}, {"off", Bind::off}});
     }},
    {"rails", "A,B+C,...", "The rails of each local slot, by hand; + joins several for one slot.",
     store_rails},
    {"address", "IFACE,...|CIDR", "Where internal addresses come from: one for all slots, or one per slot.",
     store_addresses},
    {"port", "BASE", "Fixed ports, BASE + 10 x slot; refused if busy (default: free blocks from 10000 up).",
     store_port},
    {"verify", "off|node|fabric|mesh",
     "What is checked first (default fabric); mesh measures every pair of nodes.",
     [](Request& request, std::string_view value) {
       return choose<Verify>(request.verify, value,
                             {{"off", Verify::off},
                              {"node", Verify::node},
                              {"fabric", Verify::fabric},
                              {"mesh", Verify::mesh}});
     }},
    {"timeout", "SECONDS", "How long a node waits for the others before the step is ended (default 30).",
     store_timeout},
    {"allow-mixed", nullptr, "Accept nodes of different shapes.",
     [](Request& request, std::string_view value) { return store_flag(request.allow_mixed, value); }},
    {"dir", "DIR", "The run folder, for step.json and a folder per worker. Takes %j and the like.",
     [](Request& request, std::string_view value) {
       return store_path(request.run_folder, value) + check_run_folder_pattern(value);
     }},
    {"etc", "DIR", "A template from which each worker's config is rendered into the run folder.",
     [](Request& request, std::string_view value) { return store_path(request.etc_template, value); }},
    {"engine", "native|java", "The kind of worker (default native).",
     [](Request& request, std::string_view value) {
       return choose<Engine>(request.engine, value, {{"native", Engine::native}, {"java", Engine::java}});
     }},
    {"coordinator", "URI", "The coordinator, for each worker's discovery.uri.", store_coordinator},
    {"record", nullptr, "Keep evidence of what each worker did in the run folder, for presto-slots report.",
     [](Request& request, std::string_view value) { return store_flag(request.record, value); }},
    {"verbose", nullptr, "Print the placement table once.",
     [](Request& request, std::string_view value) { return store_flag(request.verbose, value); }},
}};

[[noreturn]] void refuse_combination(std::string message, std::string fix) {
  throw Refusal(make_finding(Code::option_conflict, std::move(message), std::move(fix)));
}

void check_combination(const Request& request) {
  if (request.fabric == Fabric::off && !request.rails.empty()) {
    refuse_combination("--presto-rails names rails, but --presto-ucx=off uses none",
                       "Drop --presto-rails, or name a fabric.");
  }
  if (request.verify >= Verify::fabric && request.fabric == Fabric::off) {
    refuse_combination(
        text("--presto-verify={} asks for proof, but --presto-ucx=off leaves no fabric to prove",
             request.verify == Verify::mesh ? "mesh" : "fabric"),
        "Name a fabric, or use --presto-verify=node.");
  }
  if (request.record && request.run_folder.empty()) {
    refuse_combination("--presto-record writes into the run folder, and none is given",
                       "Add --presto-dir=DIR.");
  }
  if (!request.etc_template.empty() && request.run_folder.empty()) {
    refuse_combination("--presto-etc renders into the run folder, and none is given",
                       "Add --presto-dir=DIR.");
  }
}

void check_one_per_slot(std::string_view option, std::size_t entries, int workers) {
  if (entries <= 1 || entries == static_cast<std::size_t>(workers)) return;
  refuse_combination(
      text("--presto-{} has {} entries for {} per node", option, entries, counted(workers, "worker")),
      "Give one entry per worker, or one for all.");
}

// A default gives way wherever it would contradict a choice that ranks above it.
OptionValues with_defaults(const OptionValues& typed, const OptionValues& site_defaults) {
  OptionValues values = typed;
  const auto is = [](const OptionValues& among, const char* name, std::string_view value) {
    return among.contains(name) && among.at(name) == value;
  };
  // A Java server has no UCX and no use for a GPU, so it should not be refused for the lack of them.
  if (is(typed.contains("engine") ? typed : site_defaults, "engine", "java")) {
    if (!typed.contains("rails") && (!typed.contains("ucx") || is(typed, "ucx", "auto")))
      values["ucx"] = "off";
    values.try_emplace("gpus", "off");
  }
  OptionValues defaults = site_defaults;
  if (is(values, "ucx", "off")) {
    defaults.erase("rails");
    if (is(defaults, "verify", "fabric") || is(defaults, "verify", "mesh")) defaults.erase("verify");
  }
  const bool needs_fabric =
      typed.contains("rails") || is(typed, "verify", "fabric") || is(typed, "verify", "mesh");
  if (needs_fabric && is(defaults, "ucx", "off")) defaults.erase("ucx");
  values.merge(defaults);
  return values;
}

}  // namespace

std::span<const Option> options() {
  return option_table;
}

Request parse_request(const OptionValues& typed, const OptionValues& site_defaults) {
  const OptionValues values = with_defaults(typed, site_defaults);
  Request request{.verify_is_typed = typed.contains("verify")};
  for (const Option& option : option_table) {
    const auto given = values.find(option.name);
    if (given == values.end()) continue;
    const std::string& value = given->second;
    const std::string expected = value.size() > max_option_bytes ? text("at most {} bytes", max_option_bytes)
                                                                 : option.store(request, value);
    if (expected.empty()) continue;
    const std::string shown = option.store == store_coordinator ? without_login(value) : value;
    throw Refusal(make_finding(Code::option_invalid,
                               text("--presto-{} cannot be '{}{}'", option.name, shown.substr(0, 80),
                                    shown.size() > 80 ? "..." : ""),
                               text("Give {}.", expected)));
  }
  check_combination(request);
  return request.workers > 0 ? with_workers(request, request.workers) : request;
}

Request with_paths_expanded(Request request, const Environment& environment) {
  request.run_folder = expand_run_folder(request.run_folder, environment);
  request.etc_template = expand_home(request.etc_template, environment);
  return request;
}

Request with_workers(Request request, int workers) {
  if (workers > max_workers_per_node) {
    refuse_combination(text("{} tasks on one node are more than the {} slots that it can have", workers,
                            max_workers_per_node),
                       "Start fewer tasks per node.");
  }
  request.workers = workers;
  check_one_per_slot("rails", request.rails.size(), workers);
  check_one_per_slot("address", request.addresses.size(), workers);
  const int last_port = request.base_port.value_or(0) + port_stride * (workers - 1) + ucx_port_offset;
  if (last_port > highest_port) {
    refuse_combination(text("{} from --presto-port={} would need ports up to {}", counted(workers, "worker"),
                            *request.base_port, last_port),
                       text("Give a base of at most {}.", *request.base_port - (last_port - highest_port)));
  }
  return request;
}

}  // namespace presto
