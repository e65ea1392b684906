// The two ends of a leg. The caller connects by socket address, and then:
//
//     callee: greeting, with a ticket     small messages cross one way
//     caller: header                      and the other
//     callee: go ahead                    not a synchronous send, for which UCX would work out more
//     protocols;
//                                         with its worker address, if the payload is to go by that
//     caller: payload                     the callee checks every byte
//     callee: receipt
//     caller: payload in GPU memory       only between GPU workers
//     callee: receipt
//     caller: chunks, then their count    only where bandwidth is measured
//     callee: receipt
//
// Nothing here blocks. An end must outlive the worker's progress, as UCX holds on to its buffers.
#pragma once

#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "common/probing/slot_probe_messages.hpp"
#include "helperd/probe/cuda.hpp"
#include "helperd/probe/ucx.hpp"

namespace presto {

// What all ends in one probe share.
struct LegPlace {
  const Ucx& ucx;
  ucp_worker_h worker;
  Fabric fabric;
  bool handles_peer_errors;
  const Cuda* cuda;  // null without a GPU
};

struct LegHeader {
  std::uint64_t payload_bytes = 0;
  std::uint64_t is_timed = 0;
  std::uint64_t gpu_bytes = 0;
  std::uint64_t wants_address = 0;
};

// One connection, with the transfers that are under way on it.
class LegConnection {
 public:
  LegConnection(const LegPlace& place, bool handles_peer_errors, ucp_ep_params_t parameters);
  LegConnection(const LegConnection&) = delete;
  LegConnection& operator=(const LegConnection&) = delete;

  ucs_status_ptr_t send(ucp_tag_t tag, const void* bytes, std::size_t size) const;
  ucs_status_ptr_t send_and_confirm(ucp_tag_t tag, const void* bytes, std::size_t size) const;
  ucs_status_ptr_t receive(ucp_tag_t tag, void* bytes, std::size_t size) const;

  // Whether the transfer has succeeded. One that has failed fails the connection.
  bool is_done(ucs_status_ptr_t& transfer);

  bool failed() const { return status_ != UCS_OK; }
  ucs_status_t status() const { return status_; }
  std::vector<std::string> data_transports() const { return ucx_.data_transports_of(endpoint_); }
  bool has_cuda_ipc() const { return ucx_.has_cuda_ipc(endpoint_); }

 private:
  const Ucx& ucx_;
  ucp_worker_h worker_;
  ucp_ep_h endpoint_ = nullptr;
  ucs_status_t status_ = UCS_OK;
};

class Caller {
 public:
  Caller(const LegPlace& place, const Dial& dial, std::uint64_t token);

  // Whether it got any further. It starts to measure only once `timed_for` is given.
  bool advance(std::optional<std::chrono::milliseconds> timed_for);

  bool has_receipt_or_failed() const { return stage_ >= Stage::proven || connection_.failed(); }
  bool is_measuring() const { return stage_ == Stage::chunks && !connection_.failed(); }
  bool is_finished() const { return stage_ == Stage::finished || connection_.failed(); }
  const LegHeader& header() const { return header_; }
  LegResult result() const;

 private:
  enum class Stage { greeting, header, payload, gpu_payload, proven, chunks, last_receipt, finished };

  void send_payload();
  bool send_chunks();
  bool is_off_fabric() const;

  LegPlace place_;
  Dial dial_;
  SocketAddress address_;
  LegConnection connection_;
  std::vector<std::byte> callees_address_;
  std::optional<LegConnection> by_worker_address_;
  Stage stage_ = Stage::greeting;
  ucs_status_ptr_t awaited_ = nullptr;
  std::uint64_t ticket_ = 0;
  LegHeader header_;
  std::uint64_t intact_ = 0;
  std::uint64_t gpu_intact_ = 1;
  std::vector<std::string> transports_;
  bool has_cuda_ipc_ = false;

  std::span<std::byte> chunk_;
  std::deque<ucs_status_ptr_t> chunks_under_way_;
  std::uint64_t chunks_sent_ = 0;
  std::optional<Deadline> timing_ends_;
  Deadline::Clock::time_point timing_began_;
  double gbps_ = 0;
};

class Callee {
 public:
  Callee(const LegPlace& place, ucp_conn_request_h request, ucp_tag_t greeting, std::uint64_t ticket);

  bool advance();
  bool is_measuring() const { return stage_ == Stage::chunks && !connection_.failed(); }
  bool is_served() const { return stage_ == Stage::served; }

 private:
  enum class Stage { header, payload, gpu_payload, chunks, served };

  void await_payload();
  void check_payload();
  bool receive_chunks();

  LegPlace place_;
  LegConnection connection_;
  Stage stage_ = Stage::header;
  ucs_status_ptr_t awaited_ = nullptr;
  std::uint64_t ticket_;
  LegHeader header_;
  std::vector<std::uint64_t> payload_;
  std::byte* on_gpu_ = nullptr;
  std::uint64_t intact_ = 0;
  std::uint64_t gpu_intact_ = 0;

  std::span<std::byte> chunk_;
  std::deque<ucs_status_ptr_t> chunks_under_way_;
  std::uint64_t chunks_received_ = 0;
  std::uint64_t chunks_sent_ = 0;
};

// The tag under which the listener on `port` of the node with this token greets.
ucp_tag_t greeting_tag(std::uint64_t token, int port);

}  // namespace presto
