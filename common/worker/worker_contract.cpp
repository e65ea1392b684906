#include "common/worker/worker_contract.hpp"

#include <strings.h>

namespace presto {
namespace {

bool is_true(const Settings& config, const std::string& key, bool usual) {
  const std::string value = value_of(config, key);
  return value.empty() || value.starts_with('$') ? usual : reads_as_true(value);
}

GpuMemory memory_of(const std::string& resource) {
  if (resource.find("managed") != std::string::npos) return GpuMemory::managed;
  const bool is_plain = resource == "cuda" || resource == "pool" || resource == "arena";
  return is_plain ? GpuMemory::plain : GpuMemory::async_pool;
}

}  // namespace

bool reads_as_true(const std::string& value) {
  return value.find_first_of("tTyY1") == 0 || ::strcasecmp(value.c_str(), "on") == 0;
}

ExchangeManner exchange_manner(Fabric fabric, bool has_gpu, const Settings& config,
                               const Environment& environment) {
  const bool by_key = is_true(config, "ucxx.error_handling", fabric != Fabric::efa);
  const bool by_variable = value_of(environment, "VELOX_UCX_ERROR_HANDLING") != "0";
  return {.handles_peer_errors = has_gpu ? by_key : by_variable,
          .asks_for_wakeup = is_true(config, "ucxx.blocking_polling", false),
          .by_worker_address_within_node = !has_gpu,
          .gpu_memory = memory_of(value_of(config, "cudf.memory_resource"))};
}

}  // namespace presto
