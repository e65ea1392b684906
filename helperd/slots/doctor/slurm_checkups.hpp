#pragma once

#include "common/model/plugin_settings.hpp"
#include "helperd/slots/doctor/checkup.hpp"

namespace presto {

struct SlurmExamination {
  Checkups checkups;
  PluginSettings settings;      // from the plugin's line; the defaults where there is no good one
  std::string srun_port_range;  // as slurm.conf has it
};

// Whether Slurm on this host will load the plugin, and give it what it needs.
SlurmExamination examine_slurm();

}  // namespace presto
