#pragma once

#include <cstdint>
#include <string>

#include "common/base/environment.hpp"
#include "common/model/site.hpp"
#include "common/model/worker.hpp"

namespace presto {

// Whole GiB, as Presto counts them, rounded down.
std::uint64_t whole_gigabytes(std::uint64_t bytes);

// Unique in a cluster of several steps, and fit for a Java server, which takes no dots.
std::string presto_node_id(const std::string& node, int http_port);

// What follows from the slot alone: its place, ports, GPU and UCX settings. UCX values in `user` win.
Environment slot_environment(Fabric fabric, const Slot& slot, const Site& site, const Environment& user);

// All that a worker gets on top of the user's environment. `etc_folder` may be empty.
Environment worker_environment(const Worker& worker, const std::string& etc_folder, const Site& site,
                               const Environment& user);

// Refuses values that would shut the fabric out, and tells of those that we replace.
Findings check_user_environment(Fabric fabric, const Slot& slot, const Site& site, const Environment& user);

// The user's or the site's value that would keep this slot's GPU memory from being staged through the host,
// and where it stands. Empty if there is none.
std::string setting_against_host_staging(Fabric fabric, Slot slot, const Site& site, const Environment& user);

}  // namespace presto
