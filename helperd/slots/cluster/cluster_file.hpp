// cluster.json: what `status` and `down` need to know of a cluster that another process has started.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/environment.hpp"
#include "common/base/id_set.hpp"
#include "common/model/finding.hpp"
#include "common/model/options.hpp"

namespace presto {

inline constexpr const char* workers_log_name = "workers.log";
inline constexpr const char* coordinator_log_name = "coordinator.log";
inline constexpr const char* gate_log_name = "gate/srun.log";
inline constexpr const char* cpu_setup_folder_name = "cpu-setup";

struct SrunProcess {
  int pid = 0;  // 0: not started
  std::string start_time;
  int step = -1;  // Slurm's id, once it is known
};

struct ClusterRecord {
  std::string folder;              // the run folder, which is not stored
  std::string state = "starting";  // then "up", "stopping" and "down"
  std::string job;                 // as Slurm's commands take it
  std::string restarts;
  std::string server;  // the coordinator's own URI
  bool is_guarded = false;
  std::string coordinator_node;
  std::string host;  // of the sruns
  SrunProcess coordinator;
  SrunProcess workers;
  SrunProcess gate;
  int grace_seconds = 0;
  std::size_t workers_log_shown = 0;  // bytes that the user has seen
  std::optional<Findings> faults;     // what had failed when we began to stop it; nothing if we did not

  // For `restart`: the options of `up`, and the run folder of the cluster that has taken this one's place.
  OptionValues settings;
  std::map<std::string, std::vector<std::string>> repeated_settings;
  std::string successor;

  std::string path(std::string_view name) const { return folder + '/' + std::string(name); }
};

bool holds_cluster_file(const std::string& folder);

// Each throws Refusal.
ClusterRecord read_cluster_file(const std::string& folder);
void write_cluster_file(const ClusterRecord& record);

// The run folder that `options` name, or else the job's own. It need not exist.
std::string wanted_run_folder(const OptionValues& options, const Environment& environment);

// Makes `record.folder` and writes the file there. Where an earlier cluster of the same job has the folder,
// it takes FOLDER-2, FOLDER-3 and so on, unless the user has typed this very one. Throws Refusal, also
// if the user keeps something there under a name that a cluster writes.
void claim_run_folder(ClusterRecord& record, bool is_typed);

// Those that the steps expect to find empty. Throws Refusal.
void make_cluster_folders(const ClusterRecord& record);

// The last of that series that is not down, or else the last. The series ends where 32 folders in a row are
// missing. Throws Refusal.
ClusterRecord latest_cluster(const std::string& first);

// The cluster of --cpu-setup that comes before this one, unless it is down.
std::optional<ClusterRecord> running_cpu_setup(const ClusterRecord& record);

// The workers whose tasks have ended.
IdSet ended_workers(const ClusterRecord& record);

std::string own_host_name();

}  // namespace presto
