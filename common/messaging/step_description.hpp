// What the plugin hands to presto-agent: the step as slurmstepd sees it, and each task as it sees itself.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/messaging/message.hpp"

namespace presto {

// What srun tells the nodes beside our options. Slurm passes SLURM_ variables on even under --export=NONE.
// None of them reaches a worker.
inline constexpr std::string_view srun_variable_prefix = "SLURM_PRESTO_";
inline constexpr const char* relay_port_variable = "SLURM_PRESTO_PORT";
inline constexpr const char* relay_secret_variable = "SLURM_PRESTO_SECRET";
inline constexpr const char* redirected_variable = "SLURM_PRESTO_REDIRECTED";  // by --output or --error
inline constexpr const char* multi_prog_variable = "SLURM_PRESTO_MULTI_PROG";  // the command is such a file
inline constexpr const char* home_variable = "SLURM_PRESTO_HOME";              // for a path with ~/
inline constexpr const char* node_memory_variable = "SLURM_PRESTO_MEM";        // the step's --mem, in MiB
inline constexpr const char* cpu_memory_variable = "SLURM_PRESTO_MEM_PER_CPU";
inline constexpr const char* task_prolog_variable = "SLURM_PRESTO_TASK_PROLOG";

// From the leader. The task then starts presto-agent by this path and a descriptor, in place of that word.
inline constexpr const char* first_word_variable = "SLURM_PRESTO_FIRST_WORD";
inline constexpr std::string_view own_descriptors = "/proc/self/fd/";

inline constexpr const char* oci_bundle_variable = "SLURM_CONTAINER";  // Slurm's own, for --container

// The descriptors with which presto-agent starts. A role gets only those that it needs.
enum class AgentDescriptor {
  description = 3,  // a file in memory with the packed StepDescription
  door,             // each task sends its link through it
  probe,            // the program
  notes,            // from the leader, for the agent that concludes
  terminals,        // from the leader to slurmstepd: the terminals and FIFOs that UCX logs to
  recorder,         // to the recorder: workers, their logs and their exits
  exits,            // the memory of WorkerExits
  record,           // a file in memory with the recorder's latest record
  lifeline,         // the agent is killed when its far end closes, and writes a byte when it has finished
  count
};

// What goes through the door and to the recorder. Each packet is a verb and a slot, and perhaps more.
namespace packet {
inline constexpr const char* link = "link";      // with the task's link to the leader
inline constexpr const char* output = "output";  // with its standard output
inline constexpr const char* worker = "worker";  // an Enrolment, with its standard output
inline constexpr const char* folder = "folder";  // with the run folder, whose path may be a container's
inline constexpr const char* log = "log";        // bytes that UCX has logged
inline constexpr const char* exit = "exit";
}  // namespace packet

struct StepDescription {
  std::int64_t job_id = 0;
  std::int64_t step_id = 0;
  std::int64_t node = 0;
  std::int64_t nodes = 1;
  std::int64_t workers = 0;  // on all nodes
  std::int64_t memory_megabytes = 0;
  std::int64_t vsize_percent = 0;  // slurm.conf's VSizeFactor
  std::int64_t has_task_prolog = 0;
  std::string node_name;
  std::string slurm_version;
  std::string core_list;
  std::string container_image;  // empty if none is asked for
  std::string host_root;        // see identify_root()
  std::string host_mounts;      // as /proc/self/mountinfo lists them
  std::string probe_path;
  std::string daemon_answer;
  Message worker_ids;  // of this node's slots
  Message command;
  Message plugin_arguments;
  Environment options;    // ours, as they were given
  Environment submitted;  // as the step came, before an image could set its variables
  Findings findings;      // after an error the daemon's answer may be missing

  int slot_count() const { return static_cast<int>(worker_ids.size()); }
};

// What the kernel lets a process use.
struct TaskLimits {
  IdSet bound_cpus;    // its affinity
  IdSet allowed_cpus;  // its cpuset
  IdSet allowed_memory_nodes;
  std::int64_t memory_limit_bytes = 0;  // of its cgroup; 0: none
  IdSet gpu_files;                      // the N of each /dev/nvidiaN
  IdSet usable_gpu_files;
};

struct TaskDescription {
  std::int64_t process = 0;
  Message command;
  Environment environment;  // the user's, with Slurm's variables and an image's
  TaskLimits limits;
};

std::string pack_step(const StepDescription& step);
std::string pack_task(const TaskDescription& task);

// These throw std::exception if the bytes are damaged.
StepDescription unpack_step(std::string_view bytes);
TaskDescription unpack_task(std::string_view bytes);

}  // namespace presto
