#pragma once

#include <string>
#include <string_view>

namespace presto {

// The program that a file of srun --multi-prog gives to the task `rank`; empty if it gives none.
std::string program_of_rank(std::string_view file, int rank);

// Whether the file has a line for "*".
bool covers_every_rank(std::string_view file);

}  // namespace presto
