// The folder $WIRE, which all made-up nodes share. It holds the queue pairs' sockets, the devices' counters,
// and switches. A switch is a file with a number in it, and is read when a process first needs it.
//
//   drop              Every packet is lost. Its send fails after that many milliseconds, or never if 0.
//   drop.HOST         The same for what HOST sends.
//   drop.HOST.INDEX   The same for all that leaves or enters that device of HOST, counted from 0.
//   mtu.HOST          Packets of more bytes than this are lost on their way to or from HOST.
//   planes            With 1, device K reaches only device K of other nodes.
//   gpu-dma.HOST      RDMA between GPU memory and HOST's devices never ends (1), or changes a byte (2).
//   gpu-dma.HOST.INDEX  The same for one device.
//   zone.HOST         ibv_create_ah() answers EINVAL between hosts of different zones.
//   rdma              0 for no RDMA, 1 for reads only as on a p4d, 3 for reads and writes (the default).
//   dmabuf.INDEX      That device takes a dma-buf with atomics, as a ConnectX does and no EFA.
//   cost, cost.HOST   How many microseconds each control call takes.
//   broken.HOST.INDEX That device does not open, and gives this errno.
//   crash.HOST        A process that opens a device there gets this signal.
//   speed, width, lmc The port's active_speed (32), active_width (2) and lmc (1).
//
// cuda/made_up_gpu.hpp lists the switches of the GPUs.
//
// If the file calls.HOST exists, each control call on HOST adds a line to it: "open" for a device that is
// opened, "mr BYTES" for memory that is registered, and so on.
#pragma once

#include <sys/un.h>

#include <cstdint>
#include <optional>
#include <string>

namespace efa_double {

// One device of one node. It travels in a GID, which has room for six letters of the host's name.
struct WirePort {
  std::string host;
  int index = 0;
};

struct WireTotals {
  std::int64_t bytes = 0;
  std::int64_t packets = 0;
};

// What the switches do to packets from one port to another.
struct PathFaults {
  std::optional<std::int64_t> drop_milliseconds;
  std::optional<std::int64_t> largest_packet;
  std::optional<std::int64_t> gpu_dma;
};

std::string own_host();
std::optional<std::int64_t> read_switch(const std::string& name);
PathFaults faults_between(const WirePort& from, const WirePort& to);
bool is_gpu_memory(const void* address);
sockaddr_un socket_of(const WirePort& port, std::uint32_t queue_pair);

// Logs a call that would enter the kernel, and takes the time that `cost` asks for.
void control_call(const std::string& what);

// Adds to a device's hw_counters. `direction` is "rx" or "tx".
void count(const std::string& host, const std::string& device, const char* direction,
           const WireTotals& traffic);

}  // namespace efa_double
