#include "common/presto/config_keys.hpp"

#include <algorithm>

#include "common/base/format.hpp"
#include "common/model/ports.hpp"
#include "common/presto/sizing.hpp"

namespace presto {
namespace {

struct KeyLayer {
  std::string name;
  KeyRole role;
};

std::vector<KeyLayer> key_layers(Engine engine, const Worker& worker, bool uses_gpu) {
  if (engine == Engine::java) return {{"java", KeyRole::tuning}};
  const std::string kind = uses_gpu ? "gpu" : "cpu";
  std::vector<KeyLayer> layers{{"native", KeyRole::tuning}, {kind, KeyRole::tuning}};
  if (worker.fabric == Fabric::off) return layers;
  if (uses_gpu && worker.count > 1) layers.push_back({"exchange", KeyRole::fabric});
  layers.push_back({text("{}.{}", name_of(worker.fabric), kind), KeyRole::fabric});
  return layers;
}

// One pass, so that braces in what is put in stay as they are. So do braces around an unknown name.
std::string fill_in(std::string_view pattern, const Settings& figures) {
  std::string filled;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const std::size_t close = pattern[at] == '{' ? pattern.find('}', at) : std::string_view::npos;
    const auto figure = close == std::string_view::npos
                            ? figures.end()
                            : figures.find(std::string(pattern.substr(at + 1, close - at - 1)));
    if (figure == figures.end()) {
      filled += pattern[at];
    } else {
      filled += figure->second;
      at = close;
    }
  }
  return filled;
}

Settings identity_figures(const Worker& worker, const std::string& data_folder) {
  return {{"http_port", std::to_string(worker.slot.http_port)},
          {"ucx_port", std::to_string(worker.slot.http_port + ucx_port_offset)},
          {"node_id", worker.node_id},
          {"address", worker.slot.address},
          {"data_folder", data_folder}};
}

std::vector<ConfigKey> identity_keys(const Request& request, const Worker& worker, const Settings& identity) {
  std::vector<ConfigKey> keys{
      {"node.id", identity.at("node_id"), KeyRole::identity},
      {"node.internal-address", identity.at("address"), KeyRole::identity},
      {"node.data-dir", identity.at("data_folder"), KeyRole::identity},
      {"http-server.http.port", identity.at("http_port"), KeyRole::identity},
      // The former name of node.internal-address. A Java server refuses to have both.
      {"node.ip", "", KeyRole::rival},
      {"http-server.https.port", std::to_string(worker.slot.http_port + https_port_offset), KeyRole::rival},
  };
  if (!request.coordinator.empty()) keys.push_back({"discovery.uri", request.coordinator, KeyRole::identity});
  if (request.engine == Engine::native && worker.count > 1) {
    keys.push_back({"single-node-execution-enabled", "false", KeyRole::identity});
  }
  return keys;
}

}  // namespace

const std::map<std::string, Settings>& builtin_presto_keys() {
  // With either feature on, UCX leaves EFA for TCP or for small copies. Builds know the second under one of
  // two names, and only warn of the other. A GPU build reads these also as a CPU worker.
  static const Settings on_efa{{"ucxx.error_handling", "false"},
                               {"ucxx.blocking_polling", "false"},
                               {"ucxx.blocking_progress", "false"}};
  static const std::map<std::string, Settings> keys{
      // A Java server is a coordinator unless told otherwise.
      {"java", {{"coordinator", "false"}}},
      {"native",
       {{"system-memory-gb", "{system_memory_gb}"},
        {"query-memory-gb", "{query_memory_gb}"},
        {"query.max-memory-per-node", "{query_memory}"},
        {"system-mem-limit-gb", "{memory_limit_gb}"},
        // Without it the limit does nothing.
        {"system-mem-pushback-enabled", "true"},
        {"system-mem-shrink-gb", "{shrink_gb}"},
        {"shared-arbitrator.reserved-capacity", "{reserved_memory}"}}},
      {"cpu", {{"task.max-drivers-per-task", "{drivers}"}}},
      {"gpu",
       {{"cudf.enabled", "true"}, {"task.max-drivers-per-task", "2"}, {"async-data-cache-enabled", "false"}}},
      {"exchange", {{"cudf.exchange", "true"}, {"cudf.exchange.server.port", "{ucx_port}"}}},
      {"efa.gpu", on_efa},
      {"efa.cpu", on_efa},
      {"nvlink.gpu", {}},
      {"ib.gpu", {}},
      {"ib.cpu", {}},
      {"roce.gpu", {}},
      {"roce.cpu", {}},
      {"tcp.gpu", {}},
      {"tcp.cpu", {}},
  };
  return keys;
}

std::vector<std::string> placeholder_names() {
  std::vector<std::string> names;
  for (const Settings& figures : {identity_figures({}, ""), size_figures({})}) {
    for (const auto& [name, value] : figures) names.push_back(name);
  }
  return names;
}

std::set<std::string> identity_key_names(const Request& request) {
  std::set<std::string> names;
  // A lone worker has the fewest.
  for (const ConfigKey& key : identity_keys(request, {}, identity_figures({}, ""))) names.insert(key.name);
  return names;
}

std::vector<ConfigKey> worker_keys(const Request& request, const Site& site, const Worker& worker,
                                   const std::string& data_folder, const Settings& sizes, bool cudf_is_off) {
  const Settings identity = identity_figures(worker, data_folder);
  Settings figures = sizes;
  figures.insert(identity.begin(), identity.end());

  std::map<std::string, ConfigKey> layered;
  for (const auto* source : {&builtin_presto_keys(), &site.presto_keys}) {
    for (const KeyLayer& layer : key_layers(request.engine, worker, worker.slot.gpu && !cudf_is_off)) {
      const auto found = source->find(layer.name);
      if (found == source->end()) continue;
      for (const auto& [name, pattern] : found->second) {
        // No template can know a port, whatever a fork of Presto calls its key.
        const bool is_port = pattern == "{ucx_port}" || pattern == "{http_port}";
        layered[name] = {name, fill_in(pattern, figures), is_port ? KeyRole::identity : layer.role};
      }
    }
  }

  std::vector<ConfigKey> keys = identity_keys(request, worker, identity);
  // A lone worker has nobody to exchange with, and without cuDF there is nothing to send.
  if (worker.count == 1 || cudf_is_off) keys.push_back({"cudf.exchange", "", KeyRole::rival});
  for (const ConfigKey& key : keys) layered.erase(key.name);
  for (auto& [name, key] : layered) {
    if (!key.value.empty()) keys.push_back(std::move(key));
  }
  return keys;
}

}  // namespace presto
