#include "tests/worker/exchange_server.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <thread>

#include "common/base/deadline.hpp"
#include "common/worker/worker_contract.hpp"

namespace presto {
namespace {

constexpr ucp_tag_t address_mark = ucp_tag_t{1} << 63U;
constexpr std::size_t most_address_words = 4096;

void expect_ok(ucs_status_t status, const std::string& what) {
  if (status != UCS_OK) throw std::runtime_error(what + ": " + ucs_status_string(status));
}

}  // namespace

ExchangeServer::ExchangeServer(int port, const ExchangeSettings& settings) : settings_(settings) {
  ucp_params_t features{.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG | UCP_FEATURE_AM};
  if (settings.wakeup) features.features |= UCP_FEATURE_WAKEUP;
  ucp_context_h context = nullptr;
  expect_ok(ucp_init(&features, nullptr, &context), "starting UCX");
  const ucp_worker_params_t defaults{};
  expect_ok(ucp_worker_create(context, &defaults, &worker_), "making a UCX worker");

  const auto address = resolve({exchange_listen_address, port});
  const ucp_listener_params_t parameters{
      .field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
      .sockaddr = {address->ai_addr, address->ai_addrlen},
      .conn_handler = {
          [](ucp_conn_request_h request, void* self) { static_cast<ExchangeServer*>(self)->accept(request); },
          this}};
  ucp_listener_h listener = nullptr;
  expect_ok(ucp_listener_create(worker_, &parameters, &listener),
            "listening on port " + std::to_string(port));
}

ucp_ep_params_t ExchangeServer::endpoint_parameters(ucs_status_t* failure) const {
  return {.field_mask = UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER,
          .err_mode = settings_.peer_error_handling ? UCP_ERR_HANDLING_MODE_PEER : UCP_ERR_HANDLING_MODE_NONE,
          .err_handler = {
              [](void* kept, ucp_ep_h, ucs_status_t status) { *static_cast<ucs_status_t*>(kept) = status; },
              failure}};
}

// A connection that fails is for its caller to tell.
void ExchangeServer::accept(ucp_conn_request_h request) {
  ucp_ep_params_t parameters = endpoint_parameters(&callers_status_);
  parameters.field_mask |= UCP_EP_PARAM_FIELD_CONN_REQUEST;
  parameters.conn_request = request;
  ucp_ep_h caller = nullptr;
  ucp_ep_create(worker_, &parameters, &caller);
}

void ExchangeServer::send(const PortAddress& peer, ucp_tag_t tag, std::span<const std::uint32_t> words,
                          std::string what) {
  Transfer& transfer = transfers_.emplace_back(Transfer{std::move(what)});
  const auto address = resolve(peer);
  ucp_ep_params_t parameters = endpoint_parameters(&transfer.connection_status);
  parameters.field_mask |= UCP_EP_PARAM_FIELD_FLAGS | UCP_EP_PARAM_FIELD_SOCK_ADDR;
  parameters.flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER;
  parameters.sockaddr = {address->ai_addr, address->ai_addrlen};
  ucp_ep_h connection = nullptr;
  expect_ok(ucp_ep_create(worker_, &parameters, &connection), transfer.what);
  const ucp_request_param_t defaults{};
  transfer.request = ucp_tag_send_nbx(connection, words.data(), words.size_bytes(), tag, &defaults);
}

void ExchangeServer::send_worker_address(const PortAddress& peer, ucp_tag_t tag, std::string what) {
  if (own_address_.empty()) {
    ucp_address_t* address = nullptr;
    std::size_t size = 0;
    expect_ok(ucp_worker_get_address(worker_, &address, &size), what);
    own_address_.resize(size / sizeof(std::uint32_t) + 1);
    std::memcpy(own_address_.data(), address, size);
  }
  send(peer, tag | address_mark, own_address_, std::move(what));
}

void ExchangeServer::send_by_worker_address(ucp_tag_t peers_tag, ucp_tag_t tag,
                                            std::span<const std::uint32_t> words, std::string what) {
  std::vector<std::uint32_t> address(most_address_words);
  receive(peers_tag | address_mark, address, what);
  progress_until([&] { return transfers_.back().status() != UCS_INPROGRESS; }, what);
  expect_ok(transfers_.back().status(), what);
  const ucp_ep_params_t parameters{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                   .address = reinterpret_cast<const ucp_address_t*>(address.data())};
  ucp_ep_h connection = nullptr;
  expect_ok(ucp_ep_create(worker_, &parameters, &connection), what);
  const ucp_request_param_t defaults{};
  transfers_.push_back(
      {std::move(what), ucp_tag_send_nbx(connection, words.data(), words.size_bytes(), tag, &defaults)});
}

void ExchangeServer::receive(ucp_tag_t tag, std::span<std::uint32_t> words, std::string what) {
  const ucp_request_param_t defaults{};
  transfers_.push_back({std::move(what), ucp_tag_recv_nbx(worker_, words.data(), words.size_bytes(), tag,
                                                          ~ucp_tag_t{0}, &defaults)});
}

ucs_status_t ExchangeServer::Transfer::status() const {
  const ucs_status_t own =
      UCS_PTR_IS_PTR(request) ? ucp_request_check_status(request) : UCS_PTR_RAW_STATUS(request);
  return own != UCS_OK && connection_status != UCS_OK ? connection_status : own;
}

void ExchangeServer::finish_transfers() {
  const auto is_open = [](const Transfer& transfer) { return transfer.status() == UCS_INPROGRESS; };
  const bool in_time = progress_in_time([&] {
    for (const Transfer& transfer : transfers_) {
      if (!is_open(transfer)) expect_ok(transfer.status(), transfer.what);
    }
    return std::ranges::none_of(transfers_, is_open);
  });
  if (!in_time) throw std::runtime_error(std::ranges::find_if(transfers_, is_open)->what + ": timed out");
}

// Many of these share a test machine's few cores, and UCX's wakeup feature would leave EFA out. So a worker
// sleeps the longer, the longer it has had nothing to do.
void ExchangeServer::progress() {
  using namespace std::chrono_literals;
  if (ucp_worker_progress(worker_) != 0) {
    pause_ = 0us;
    return;
  }
  std::this_thread::sleep_for(pause_);
  pause_ = std::min<std::chrono::microseconds>(pause_ + pause_ / 2 + 100us, 50ms);
}

bool ExchangeServer::progress_in_time(const std::function<bool()>& done) {
  for (const Deadline deadline(settings_.patience); !done(); progress()) {
    if (deadline.passed()) return false;
  }
  return true;
}

void ExchangeServer::progress_until(const std::function<bool()>& done, const std::string& what) {
  if (!progress_in_time(done)) throw std::runtime_error(what + ": timed out");
}

}  // namespace presto
