// How a native Presto worker uses UCX and its GPU, as docs/worker-contract.md has it from the source. The
// probe and the test worker both go by this.
#pragma once

#include "common/base/environment.hpp"
#include "common/model/fabric.hpp"
#include "common/model/site.hpp"

namespace presto {

// UCXX listens here, whichever address the worker advertises.
inline constexpr const char* exchange_listen_address = "0.0.0.0";

// UCX sends each kind in its own way.
enum class GpuMemory { plain, async_pool, managed };

struct ExchangeManner {
  bool handles_peer_errors = true;
  bool asks_for_wakeup = false;
  bool by_worker_address_within_node = false;  // for the data, and without error handling
  GpuMemory gpu_memory = GpuMemory::async_pool;
};

// As a native worker reads a switch, with folly::to<bool>.
bool reads_as_true(const std::string& value);

// `config` has the keys of the worker's config.properties. One that it lacks counts as we would render it.
ExchangeManner exchange_manner(Fabric fabric, bool has_gpu, const Settings& config,
                               const Environment& environment);

}  // namespace presto
