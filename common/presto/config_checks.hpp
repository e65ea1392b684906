// What keeps a worker from starting, or from working, in the config that it is about to get. No I/O.
#pragma once

#include "common/presto/jvm_options.hpp"
#include "common/presto/main_files.hpp"
#include "common/presto/sizing.hpp"

namespace presto {

// The keys that make the worker part of a cluster.
Findings check_membership(const MainFiles& files, const Worker& worker);

// The template's own sizes, against the slot.
Findings check_slot_memory(const MainFiles& files, const Sizes& sizes);
Findings check_heap(const MainFiles& files, const JvmOptions& options, const Sizes& sizes);

// A native worker's sizes, ours among them, against each other.
Findings check_size_order(const MainFiles& files);

}  // namespace presto
