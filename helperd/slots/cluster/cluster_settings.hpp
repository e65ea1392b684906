// What the user wants of a cluster: from the command line, the PRESTO_* variables, the job and the template.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "helperd/command/command.hpp"
#include "helperd/slots/cluster/allocation.hpp"
#include "helperd/slots/cluster/node_pool.hpp"

namespace presto {

enum class WorkerKind { cpu, gpu, java };

// Who turns the cuDF exchange on for a query.
enum class CudfExchange { coordinator, client, nobody };

struct ServerSettings {
  std::string etc;  // the template, as a full path
  std::string image;
  std::vector<std::string> overrides;  // as typed after --set
  Environment env_file;
};

struct ClusterSettings {
  WorkerKind kind = WorkerKind::cpu;
  bool is_gpu_build = false;  // it needs the driver's libraries also where it runs as a CPU worker
  OptionValues step_options;  // for the workers' srun, without dir, etc and coordinator
  std::string config;         // holds the servers' templates
  ServerSettings workers;
  ServerSettings coordinator;
  NodePool pool;
  CoordinatorNode node;
  NodeOutline outline;  // only where something depends on it
  int port = 0;
  bool is_guarded = true;
  std::int64_t coordinator_heap_mb = 0;  // 0: as its jvm.config says, or to fit the node
  std::string launcher;
  std::string native_server;
  std::string mounts;
  std::string wrapper;
  std::string wrapped_workers;
  std::string setup;
  std::string cpu_setup;
  bool output_is_for_eval = false;  // so the rows of a set-up command must stay out of it
  std::string session;
  CudfExchange cudf_exchange = CudfExchange::coordinator;
  std::chrono::seconds start_timeout{};
  std::chrono::seconds grace{};

  std::string server_uri() const;
};

// The arguments of `run` and `up`.
std::vector<Argument> cluster_arguments();

// The --presto-* options: those typed, then the job's, then the template's.
OptionValues chosen_step_options(const Invocation& invocation, const Environment& environment);

// Throws Refusal.
ClusterSettings read_cluster_settings(const Invocation& typed, const Environment& environment,
                                      const NodeNames& preferred_nodes = {});

// What gives `settings` again from another folder, and in a shell with other variables.
Invocation lasting_form(const Invocation& typed, const ClusterSettings& settings,
                        const Environment& environment);

// The same nodes and programs with CPU workers and no UCX, which a GPU build has only for its GPUs.
ClusterSettings for_cpu_setup(ClusterSettings settings);

inline constexpr int max_cluster_seconds = 7 * 24 * 3600;

}  // namespace presto
