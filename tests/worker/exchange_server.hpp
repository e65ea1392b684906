#pragma once

#include <ucp/api/ucp.h>

#include <functional>
#include <string>
#include <vector>

#include "common/probing/probe_messages.hpp"

namespace presto {

// A UCX worker with a listener, used as a native Presto worker's exchange uses its own. It lives as long as
// the process. Members throw std::runtime_error.
class ExchangeServer {
 public:
  explicit ExchangeServer(const Endpoint& endpoint);
  ExchangeServer(const ExchangeServer&) = delete;
  ExchangeServer& operator=(const ExchangeServer&) = delete;

  ucp_ep_h connect(const Endpoint& peer);
  void disconnect(ucp_ep_h connection);
  ucp_ep_h caller() const { return caller_; }  // the latest
  bool caller_left() const { return caller_left_; }

  // These return a request for finish().
  void* send(ucp_ep_h connection, ucp_tag_t tag, const std::vector<std::uint32_t>& words);
  void* receive(ucp_tag_t tag, std::vector<std::uint32_t>& words);
  void finish(void* request, const std::string& what);

  void progress();
  void progress_until(const std::function<bool()>& done, const std::string& what);

 private:
  void accept(ucp_conn_request_h request);

  ucp_worker_h worker_ = nullptr;
  ucp_ep_h caller_ = nullptr;
  bool caller_left_ = false;
};

}  // namespace presto
