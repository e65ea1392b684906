// A probe gets its worker's environment, with only such changes as cannot change which way the data goes.
#pragma once

#include "common/base/environment.hpp"
#include "common/judgement/check_request.hpp"

namespace presto {

Environment check_environment(const CheckRequest& request, Environment workers);
Environment slot_probe_environment(Fabric fabric, Environment workers);

}  // namespace presto
