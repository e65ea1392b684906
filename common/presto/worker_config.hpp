#pragma once

#include <string>

#include "common/model/request.hpp"
#include "common/model/site.hpp"
#include "common/model/worker.hpp"
#include "common/presto/config_overrides.hpp"

namespace presto {

// The keys of config.properties as rendering will leave them, but for sizes and paths. It is for the checks,
// which start earlier, and leaves the template's faults to the rendering. Throws Refusal.
Settings foreseen_config(const Request& request, const Site& site, const Worker& worker,
                         const Environment& user);

// Renders request.etc_template into `worker_folder`/etc, with the folders data and tmp beside it.
// `worker_folder` is absolute, new and empty. Runs with the caller's rights; faults come back as findings.
Findings render_worker_config(const Request& request, const Site& site, const Worker& worker,
                              const std::string& worker_folder, const ConfigOverrides& overrides = {},
                              const Environment& user = {});

}  // namespace presto
