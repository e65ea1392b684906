// From what the probe saw to findings. No I/O. Each fault is told by its cause, and not again by what follows
// from it.
#pragma once

#include <string>
#include <vector>

#include "common/judgement/check_request.hpp"
#include "common/judgement/observations.hpp"
#include "common/model/finding.hpp"

namespace presto {

// UCX's receive queues on one device alone take tens of MiB.
inline constexpr std::uint64_t least_memlock_bytes = std::uint64_t{64} << 20U;

Findings judge_node(const CheckRequest& request, const NodeSeen& seen);

// The folders that UCX's libraries and modules come from, libucp's first. One, in a sound installation.
std::vector<std::string> ucx_installations(const UcxSeen& ucx);

// Whether this release of UCX does without Slot::keeps_to_route. An unknown one is empty.
bool spreads_tcp_soundly(const std::string& ucx_version);

// What is wrong with one rail, in words that do not name it.
struct RailFault {
  std::string rail;
  Finding finding;
};

// One finding for all rails with the same fault, which names them and their slots.
Findings name_rails(const CheckRequest& request, const std::vector<RailFault>& faults);

// The parts of judge_node() that concern UCX and the GPUs.
Findings judge_ucx_installation(const CheckRequest& request, const UcxSeen& ucx);
Findings judge_ucx_at_work(const CheckRequest& request, const UcxSeen& ucx);
Findings judge_gpus(const CheckRequest& request, const std::vector<GpuSeen>& gpus);
Findings judge_gpu_paths(const CheckRequest& request, const NodeSeen& seen);

// Whether the GPU shows a network card too little of its memory for a worker's buffers.
bool has_small_bar1(const GpuSeen& gpu);

// `what` is "UCX" or "HTTP".
Finding cannot_listen(Code code, const std::string& what, const std::string& why);

Finding ucx_does_not_start(Code code, const std::string& message);

// The error for a limit that UCX ran into while it set up a worker with that many rails.
Finding memlock_exhausted(std::uint64_t limit_bytes, bool hard_limit_is_higher, std::size_t rails);

// The warning for a port that runs below `others_gbps`, the rate of `others`.
Finding slow_rail(double rate_gbps, double others_gbps, const std::string& others);

}  // namespace presto
