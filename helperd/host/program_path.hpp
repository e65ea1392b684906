#pragma once

#include <string>

namespace presto {

// The file that execvp() would run for `command` under this process's PATH; empty if there is none.
std::string find_program(const std::string& command);

}  // namespace presto
