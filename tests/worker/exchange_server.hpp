#pragma once

#include <ucp/api/ucp.h>

#include <chrono>
#include <deque>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tests/worker/http_port.hpp"

namespace presto {

struct ExchangeSettings {
  bool peer_error_handling = true;
  bool wakeup = false;
  std::chrono::seconds patience{120};  // for each wait
};

// A UCX worker with a listener, used as a native Presto worker's exchange uses its own. It lives as long as
// the process. Members throw std::runtime_error.
class ExchangeServer {
 public:
  ExchangeServer(int port, const ExchangeSettings& settings);
  ExchangeServer(const ExchangeServer&) = delete;
  ExchangeServer& operator=(const ExchangeServer&) = delete;

  // These start a transfer, which finish_transfers() completes. A send dials the peer by socket address.
  void send(const PortAddress& peer, ucp_tag_t tag, std::span<const std::uint32_t> words, std::string what);
  // The CPU exchange's way within a node. The second waits for the peer's first.
  void send_worker_address(const PortAddress& peer, ucp_tag_t tag, std::string what);
  void send_by_worker_address(ucp_tag_t peers_tag, ucp_tag_t tag, std::span<const std::uint32_t> words,
                              std::string what);
  void receive(ucp_tag_t tag, std::span<std::uint32_t> words, std::string what);
  void finish_transfers();

  void progress();
  void progress_until(const std::function<bool()>& done, const std::string& what);

 private:
  struct Transfer {
    std::string what;
    void* request = nullptr;
    ucs_status_t connection_status = UCS_OK;

    ucs_status_t status() const;
  };

  ucp_ep_params_t endpoint_parameters(ucs_status_t* failure) const;
  void accept(ucp_conn_request_h request);
  bool progress_in_time(const std::function<bool()>& done);

  ExchangeSettings settings_;
  ucp_worker_h worker_ = nullptr;
  std::vector<std::uint32_t> own_address_;
  std::deque<Transfer> transfers_;  // UCX holds pointers into it
  ucs_status_t callers_status_ = UCS_OK;
  std::chrono::microseconds pause_{0};
};

}  // namespace presto
