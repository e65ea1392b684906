#pragma once

#include "common/system/line_channel.hpp"

namespace presto {

// Stands in for the workers of one group of slots in the fabric proof: starts UCX with their variables and
// libraries, listens on their ports, and tries the legs that the session orders. It ends when the session
// hangs up.
[[noreturn]] void serve_as_slot(LineChannel& session);

}  // namespace presto
