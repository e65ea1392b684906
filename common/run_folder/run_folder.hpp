// The folder of --presto-dir. Everything here runs with the user's rights, and replaces nothing of a run.
#pragma once

#include <string>
#include <string_view>

#include "common/model/finding.hpp"
#include "common/step/step_file.hpp"

namespace presto {

// Makes the folder with its parents, and returns its absolute path. Throws Refusal.
std::string make_run_folder(const std::string& path);

// Makes `run_folder`/worker-ID and returns its path. Throws Refusal if an earlier step has used the folder.
std::string claim_worker_folder(const std::string& run_folder, int worker_id);

// Writes step.json, or refused.json if a finding is an error. Throws Refusal.
void publish_step(const std::string& run_folder, const StepRecord& record);

// Throws Refusal if the file is unreadable, damaged or of a later version.
StepRecord read_step_file(const std::string& path);

enum class IfPresent { fail, replace };

// The file appears whole or not at all. False, with errno set, on failure.
bool write_whole_file(int folder, const std::string& name, std::string_view bytes, IfPresent if_present);

}  // namespace presto
