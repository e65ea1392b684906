// The data path of a made-up EFA. A send is a Unix datagram, and RDMA is process_vm_readv() or its twin, for
// which a remote key is its owner's process id. Each type extends the verbs structure that UCX holds.
#pragma once

#include <infiniband/verbs.h>

#include <chrono>
#include <deque>
#include <list>
#include <vector>

#include "tests/doubles/efa/wire.hpp"

namespace efa_double {

inline constexpr std::uint32_t largest_packet_bytes = 8928;

struct QueuePair;

struct AddressHandle : ibv_ah {
  WirePort peer;
  std::string peer_device;
  PathFaults faults;
};

struct Completion {
  ibv_wc work;
  std::chrono::steady_clock::time_point due;
};

struct CompletionQueue : ibv_cq {
  QueuePair* owner = nullptr;
  std::deque<Completion> completions;
};

struct Datagram {
  std::uint64_t work_id = 0;
  sockaddr_un to{};
  std::vector<char> bytes;
};

struct PostedReceive {
  std::uint64_t work_id = 0;
  ibv_sge buffer{};
};

// What the ibv_wr_*() calls have said so far.
struct RdmaRequest {
  bool writes = false;
  std::uint32_t remote_key = 0;
  std::uint64_t remote_address = 0;
  ibv_sge local{};
  const AddressHandle* peer = nullptr;
};

struct QueuePair : ibv_qp_ex {
  QueuePair(ibv_pd* domain, const ibv_qp_init_attr& attributes, WirePort own_port);
  QueuePair(const QueuePair&) = delete;
  QueuePair& operator=(const QueuePair&) = delete;
  ~QueuePair();

  WirePort port;
  ibv_qp_cap capacity;
  int socket;
  std::deque<PostedReceive> receives;
  std::list<Datagram> unsent;
  RdmaRequest rdma;
  WireTotals received;  // since the counters were last written
  WireTotals sent;
};

QueuePair& queue_pair_of(ibv_qp* base);

// The calls that verbs.h makes through a context.
ibv_context_ops data_path();

}  // namespace efa_double
