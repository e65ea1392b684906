// How the port guard tells a user's connections from all others. See helperd/guard/main.cpp.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "common/model/finding.hpp"

namespace presto {

// What root writes into the acknowledgement number of this user's SYNs. TCP leaves that field 0, and a
// process needs CAP_NET_RAW to set it.
constexpr std::uint32_t stamp_of(uid_t user) {
  return ~static_cast<std::uint32_t>(user);
}

// Makes a TCP socket drop every SYN without that stamp, for as long as it exists. False, with errno set, on
// failure.
bool admit_only(int socket, uid_t user);

// Whether the SYN of an accepted connection had the stamp. Its listener must have TCP_SAVE_SYN.
bool began_with_stamp(int connection, uid_t user);

// Listens for a moment, as a server would. Throws Refusal unless that socket has been guarded.
void expect_guarded_listeners();

// `why` follows "the ports cannot be guarded: ".
Finding guard_unavailable(const std::string& why);

}  // namespace presto
