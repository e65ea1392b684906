#pragma once

#include <string>
#include <vector>

#include "common/model/plan.hpp"
#include "common/model/site.hpp"

namespace presto {

struct CheckRequest {
  Fabric fabric = Fabric::off;
  std::vector<Slot> slots;  // a slot without an address or a port gets no listener check
  UcxPolicy policy;
  std::string worker_command;        // argv[0] of the worker, whose run path leads to its UCX; may be empty
  bool offer_proof = false;          // the fabric proof follows, and makes the slots' workers and listeners
  bool verbs_only = false;           // only whether the slots' rails are sound verbs ports; UCX is not loaded
  bool image_only = false;           // only the libraries; no device is touched
  bool any_port = false;             // a slot without a port gets its listener check on a free one
  std::string against_host_staging;  // a setting of the user's or the site's that forbids it, in words
  Settings config;                   // the keys of the workers' config.properties, where they are known
};

inline bool has_gpu_workers(const CheckRequest& request) {
  return !request.slots.empty() && request.slots.front().gpu.has_value();
}

}  // namespace presto
