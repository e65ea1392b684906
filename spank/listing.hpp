// plugstack.conf may list the plugin more than once, and Slurm then calls each hook once for each line. Only
// the first line acts.
#pragma once

namespace presto {

// Call from slurm_spank_init. True for the first line.
bool note_listing() noexcept;

// For any other hook, with a counter of its own. True for the first line.
bool is_first_listing(unsigned& calls) noexcept;

// How many lines list this file or another copy of it.
int listing_count() noexcept;

}  // namespace presto
