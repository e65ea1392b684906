// What the probe saw, without any judgement. An empty `error` means that the step worked.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace presto {

// In the order of the probe's steps; it stops at the first that fails.
struct VerbsPortSeen {
  std::string rail;
  bool in_sysfs = true;
  std::string provider;  // of rdma-core, for this device: "efa", "mlx5", "rxe"
  bool has_uverbs = true;
  int node_errno = 0;  // of opening its device node
  bool listed = true;  // by libibverbs
  std::string open_error;
  std::string state = "ACTIVE";
  double rate_gbps = 0;
  double usual_rate_gbps = 0;  // among this node's active ports of the same model
  std::string register_error;
  bool rdma_write = true;  // the older EFAs lack it
};

struct VerbsSeen {
  std::string load_error;
  std::string library;
  std::string complaint;  // what libibverbs printed
  std::vector<VerbsPortSeen> ports;
  // Only of an image, where no device shows whether its provider is there.
  std::vector<std::string> providers;         // installed for this libibverbs, and loadable
  std::vector<std::string> linked_providers;  // which UCX's modules link, and so work without being installed
};

struct UcxModuleSeen {
  std::string name;  // "ib_efa"
  std::string path;  // empty if there is no such file
  std::string error;
};

struct UcxResource {
  std::string transport;
  std::string device;
};

struct ListenerSeen {
  int slot = 0;
  std::string error;
};

struct UcxSeen {
  std::string load_error;
  std::string version;
  std::string library;             // libucp, with links resolved
  std::string required_prefix;     // the site's, likewise
  std::vector<std::string> parts;  // every other library and module of UCX that is or would be loaded
  std::vector<UcxModuleSeen> modules;
  std::string transports_setting;  // UCX_TLS
  std::string setup_setting;       // UCX_SOCKADDR_TLS_PRIORITY
  bool started = false;            // a context was made, so that `resources` is known
  std::string start_error;
  std::vector<UcxResource> resources;
  std::vector<ListenerSeen> listeners;
  std::vector<std::string> working_rails;  // verbs ports on which it has a transport and registers memory
  std::vector<std::string> rails_without_gpudirect;  // asked only for GPU workers
};

struct GpuSeen {
  int slot = 0;
  std::string load_error;  // of libcuda
  std::string library;
  std::string error;   // what failed, with CUDA's words
  int error_code = 0;  // CUDA's
  std::uint64_t free_bytes = 0;
  std::uint64_t total_bytes = 0;  // 0 if unknown
  std::uint64_t bar1_bytes = 0;   // likewise
  bool is_lost = false;
  bool has_imex_channel = false;
  bool versions_differ = false;  // of NVML and the kernel's driver
  bool has_nvml = false;         // so that the rest is known
  bool is_in_mig_mode = false;
  bool rows_await_remapping = false;  // or it has failed
  std::uint64_t memory_errors = 0;    // uncorrectable ones
  std::vector<unsigned> other_processes;
  int active_nvlinks = 0;
  std::string nvlink_domain;  // empty outside one that spans nodes
};

struct NodeSeen {
  std::optional<std::uint64_t> memlock_bytes;  // the soft limit; nothing: unlimited
  std::optional<std::uint64_t> hard_memlock_bytes;
  bool root = false;           // in the sense that the limit does not bind it
  std::string absent_program;  // PRESTO_WORKER_PROGRAM, if there is no such program
  std::optional<VerbsSeen> verbs;
  std::optional<UcxSeen> ucx;
  std::vector<GpuSeen> gpus;
};

}  // namespace presto
