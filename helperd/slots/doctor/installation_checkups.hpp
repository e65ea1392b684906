#pragma once

#include <string>

#include "helperd/slots/doctor/checkup.hpp"

namespace presto {

// The plugin that plugstack.conf lists and the probe beside it: who can use and change them, whether their
// libraries are there, and their versions.
Checkups examine_installation(const std::string& listed_plugin);

}  // namespace presto
