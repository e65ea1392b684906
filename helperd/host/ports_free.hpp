#pragma once
#include <optional>

namespace presto {

// Whether a server could bind this TCP port on every IPv4 and IPv6 address. Like Presto's and UCX's listeners
// it sets SO_REUSEADDR, so their TIME_WAIT does not count. Throws Refusal if this process may not find out.
bool port_is_free(int port);

// The HTTP or UCX port of this block that something has bound, if any. Throws Refusal like port_is_free().
std::optional<int> bound_port_in(int block);

// The HTTP port of the first free block among every `stride`th from `first` up to `last`. Throws Refusal.
int first_free_block(int first, int last, int stride);

}  // namespace presto
