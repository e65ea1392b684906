// What presto-agent does for a step on one node.
#pragma once

#include "common/messaging/step_description.hpp"
#include "common/messaging/task_loop.hpp"
#include "common/system/message_socket.hpp"

namespace presto {

constexpr int descriptor_of(AgentDescriptor place) {
  return static_cast<int>(place);
}

// Connects to srun's relay, and says who calls. Throws Refusal.
MessageSocket call_srun(const StepDescription& step, const char* role, const Deadline& deadline);

// For the node's history. Only a role on the host can reach the daemon.
void tell_daemon(const StepDescription& step, const Findings& findings);

// A child of the task in `parent_slot`: plans, checks and proves the node, and gives the tasks their orders.
// It has `handed` words where another leader has started it in the workers' container.
[[noreturn]] void lead(const StepDescription& step, int parent_slot, const std::vector<std::string>& handed);

// Beside the workers, for --presto-record. It is outside their CPUs, memory limit and container, and opens no
// path that the user names: the leader passes descriptors.
[[noreturn]] void record(const StepDescription& step);

// After the node's last worker: reads the counters, completes the record, and gives srun what is to be told.
[[noreturn]] void conclude(const StepDescription& step);

// Tells slurmstepd that the role is over, since a thread that hangs in a file system would delay the exit.
[[noreturn]] void finish_role();

// What the leader leaves for the conclusion. Each packet is one of these, perhaps a text, and a descriptor.
namespace note {
inline constexpr const char* counters = "counters";  // a file in memory with the RailUsage at the start
inline constexpr const char* folder = "folder";      // the run folder
inline constexpr const char* links = "links";        // the folder with the names of UCX's logs
}  // namespace note

}  // namespace presto
