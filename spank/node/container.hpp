// A plugin before this one, such as pyxis, may have moved the task into a container.
#pragma once

#include <sys/types.h>

#include <string>
#include <utility>

#include "common/model/finding.hpp"
#include "spank/slurm_api.hpp"

namespace presto {

// In the init hook, after which Slurm takes every plugin's options out of the step's environment.
void note_container_option(spank_t spank);

// The value of --container-image, or else of --container-name; empty without them.
const std::string& container_image();

struct RootIdentity {
  std::pair<dev_t, ino_t> folder;  // tells one root folder from another
  std::string mounts;              // as /proc/self/mountinfo lists them
};

RootIdentity identify_root();

// In a task: warns of a container that is still to be entered, or that would swallow the run folder.
Findings check_container(const RootIdentity& host_root, const std::string& run_folder);

}  // namespace presto
