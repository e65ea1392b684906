// What presto-start takes from `presto-slots cluster`, and what it leaves in the run folder.
#pragma once

namespace presto {

inline constexpr const char* start_program_name = "presto-start";

inline constexpr const char* run_folder_variable = "PRESTO_RUN_DIR";
inline constexpr const char* coordinator_port_variable = "PRESTO_COORDINATOR_PORT";
inline constexpr const char* guarded_variable = "PRESTO_GUARDED";  // empty under --open
inline constexpr const char* worker_folder_variable = "PRESTO_WORKER_DIR";
inline constexpr const char* wrapper_variable = "PRESTO_WRAPPER";
inline constexpr const char* wrapped_workers_variable = "PRESTO_WRAPPED_WORKERS";  // "0,4-7" or "all"

inline constexpr const char* coordinator_folder_name = "coordinator";
inline constexpr const char* pid_file_name = "pid";          // in a server's folder
inline constexpr const char* step_id_file_name = "step-id";  // in the coordinator's
// In the folder of a server that is to be stopped by this signal in place of SIGTERM, which it then gets.
inline constexpr const char* stop_signal_file_name = "stop-by-WINCH";
inline constexpr const char* worker_log_name = "worker.log";
// Has a file for each worker that has ended, by its id. It names the programs that outlived the task and were
// killed.
inline constexpr const char* ended_folder_name = "ended";

}  // namespace presto
