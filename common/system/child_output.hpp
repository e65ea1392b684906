#pragma once

#include <functional>
#include <string>

#include "common/base/deadline.hpp"

namespace presto {

struct ChildOutput {
  std::string bytes;  // all that it wrote, even if it did not finish
  bool succeeded = false;
  bool timed_out = false;
};

// Runs `work`, which may hang or crash, in a fork of this process, and kills that at the deadline. `work`
// writes to the descriptor that it is given, and returns whether it succeeded. Throws std::system_error.
ChildOutput output_of_child(const std::function<bool(int)>& work, const Deadline& deadline);

}  // namespace presto
