// The folder of --presto-dir. Everything here runs with the user's rights, and replaces nothing of a run or
// of the user's.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "common/model/finding.hpp"
#include "common/step/step_file.hpp"

namespace presto {

// Where the files of an earlier try are kept; see worker_claim.hpp.
inline constexpr std::string_view earlier_folder_name = "earlier";

// What the nodes write when their workers have ended.
inline constexpr const char* rail_idle_file_name = "rail-idle.txt";
std::string counters_file_name(const std::string& node);

// What --presto-record writes; see record_files.hpp.
inline constexpr const char* record_folder_name = "record";

// ".JOB.STEP.ended". A node whose workers are gone leaves a file of its name and this in the record.
std::string record_end_mark(std::int64_t job, std::int64_t step);
// The node that left this file, if it is such a mark of any step.
std::optional<std::string> node_of_end_mark(const std::string& file_name);

inline constexpr const char* how_to_choose_run_folder =
    "Give --presto-dir a folder that you can write to, on a file system that all nodes share. In a "
    "container, mount it there.";

[[noreturn]] void refuse_unusable_run_folder(const std::string& folder, int error_number);
[[noreturn]] void refuse_used_run_folder(const std::string& folder);

// Also true for a link that leads nowhere.
bool exists_in(int folder, const char* name);

// Makes the folder with its parents, and returns its absolute path. Throws Refusal.
std::string make_run_folder(const std::string& path);

// Moves `name` to earlier/`try_name`/, where it replaces nothing. Throws Refusal.
void move_to_earlier(const std::string& run_folder, const std::string& name, const std::string& try_name);

// For the step's owner, the URI of --presto-coordinator as it was given.
inline constexpr const char* login_file_name = "worker-0/coordinator.uri";
std::string coordinator_with_login(const std::string& run_folder, const StepRecord& record);

// Throws Refusal if the file is unreadable, damaged or of a later version.
StepRecord read_step_file(const std::string& path);

// Whether it is the step file of a refused step, and not something of the user's under that name.
bool is_refusal_file(const std::string& path);

enum class IfPresent { fail, replace };

// The file appears whole or not at all. False, with errno set, on failure.
bool write_whole_file(int folder, const std::string& name, std::string_view bytes, IfPresent if_present,
                      mode_t mode = 0666);

}  // namespace presto
