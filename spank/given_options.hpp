// Our options as Slurm hands them over: typed, or inherited from sbatch or salloc.
#pragma once

#include "common/model/plugin_settings.hpp"
#include "spank/slurm_api.hpp"

namespace presto {

// Called for each --presto-workers as Slurm meets it. given_request() throws what it threw.
using WorkersCallback = void (*)(bool is_off);

// `on_workers` may be null.
void register_options(spank_t spank, WorkersCallback on_workers);

// For an sbatch or salloc that runs inside a job: that job's options are for its steps, not for other jobs.
void forget_inherited_options();

// Whether any was given, and none of them is --presto-workers=off.
bool options_given() noexcept;

// By name, without the prefix.
const OptionValues& given_values();

// The given options over the site's defaults. Throws Refusal.
Request given_request(const PluginSettings& settings);

}  // namespace presto
