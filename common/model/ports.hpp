#pragma once

namespace presto {

// Peers dial a worker's UCX listener at its HTTP port + 3, so blocks 3 apart would collide.
inline constexpr int ucx_port_offset = 3;
inline constexpr int port_stride = 10;
inline constexpr int https_port_offset = 1;

inline constexpr int lowest_port = 1024;
inline constexpr int highest_port = 65535;

}  // namespace presto
