// The UCX settings of each fabric, as data.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/model/fabric.hpp"
#include "common/model/plan.hpp"
#include "common/model/site.hpp"

namespace presto {

// From 1.19, a context keeps only so many verbs devices.
inline constexpr const char* ucx_device_limit = "UCX_MAX_COMPONENT_MDS";
inline constexpr std::size_t default_ucx_device_limit = 16;

// Where UCX keeps the pieces of GPU memory that it cannot send in place.
inline constexpr const char* ucx_staging_types = "UCX_RNDV_FRAG_MEM_TYPES";

// By layer: "all", "cpu", "gpu", a fabric ("efa"), and a fabric with a kind of worker ("efa.gpu").
const std::map<std::string, Settings>& builtin_ucx_profiles();

// The layers that apply, from the widest to the narrowest; then what the slot's hardware asks for; and then
// the site's layers in the same order.
Settings ucx_profile(Fabric fabric, const Slot& slot, const Site& site);

// The fabric of a slot's rails. NVLink has none of its own.
constexpr Fabric fabric_of_rails(Fabric fabric) {
  return fabric == Fabric::nvlink ? Fabric::tcp : fabric;
}

// Whether a profile may hold a variable of this name.
bool is_profile_variable(std::string_view name);

// Whether UCX, given this UCX_TLS, may use the fabric's transport.
bool transports_admit(std::string_view ucx_tls, Fabric fabric);

// Whether UCX, given this UCX_SOCKADDR_TLS_PRIORITY, has only tcp to set up connections. Empty is its
// default.
bool sets_up_over_tcp_alone(std::string_view priority, Fabric fabric);

}  // namespace presto
