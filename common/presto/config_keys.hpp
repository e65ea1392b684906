// The Presto keys that each kind of worker gets, as data.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/model/request.hpp"
#include "common/model/site.hpp"
#include "common/model/worker.hpp"

namespace presto {

// By layer. A Java worker gets "java". A native one gets "native", its kind ("cpu" or "gpu"), "exchange" if
// it has a GPU, UCX and peers, and its fabric with its kind ("efa.gpu"). Every layer that a site may name is
// here. A value may hold {http_port}, {ucx_port}, {node_id}, {address}, {data_folder} and the names of
// sizing.hpp.
const std::map<std::string, Settings>& builtin_presto_keys();

// The names that a value may hold in braces.
std::vector<std::string> placeholder_names();

// The keys that every worker of such a step has from us, so that neither template nor layer can change them.
std::set<std::string> identity_key_names(const Request& request);

// What happens where the template has the key too.
enum class KeyRole {
  tuning,    // the template's value wins
  fabric,    // the exchange depends on ours, so another value draws a finding
  identity,  // ours wins
  rival,     // ours wins, but the key is never added; an empty value takes it out
};

struct ConfigKey {
  std::string name;
  std::string value;
  KeyRole role = KeyRole::tuning;
};

// The worker's identity, then the keys of its layers with the site's on top. `sizes` is from sizing.hpp.
// A worker whose template turns cuDF off gets a CPU worker's layers.
std::vector<ConfigKey> worker_keys(const Request& request, const Site& site, const Worker& worker,
                                   const std::string& data_folder, const Settings& sizes, bool cudf_is_off);

}  // namespace presto
