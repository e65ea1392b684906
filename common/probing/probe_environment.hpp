// A probe gets its worker's environment, with only such changes as cannot change which way the data goes.
#pragma once

#include "common/base/environment.hpp"
#include "common/judgement/check_request.hpp"

namespace presto {

Environment check_environment(const CheckRequest& request, Environment workers);
Environment slot_probe_environment(Fabric fabric, bool with_cuda, Environment workers);

// What a probe that has not loaded UCX must set, or with an empty value unset, to have `wanted`.
Environment changes_before_ucx(const Environment& started_with, Environment wanted);

// What a running probe must set so that its next UCX context is as under `wanted`. Nothing if the two differ
// in a variable that UCX may have read when it was loaded.
std::optional<Environment> changes_for_new_context(const Environment& started_with, Environment wanted);

}  // namespace presto
