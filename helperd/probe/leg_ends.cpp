#include "helperd/probe/leg_ends.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "common/base/strings.hpp"
#include "common/worker/ucx_profile.hpp"

namespace presto {
namespace {

// A message's tag is the leg's ticket plus one of these.
enum TagOffset : std::uint64_t {
  header_tag,
  go_ahead_tag,
  payload_tag,
  receipt_tag,
  chunk_tag,
  count_tag,
  gpu_tag
};

constexpr std::size_t word_bytes = sizeof(std::uint64_t);
constexpr std::size_t most_chunks_under_way = 8;
constexpr std::size_t most_payload_bytes = std::size_t{64} << 20U;

constexpr std::size_t most_address_bytes = 65536;

// So much more than the host's payload that TCP's own counters tell which way it took.
constexpr std::size_t nvlink_payload_bytes = std::size_t{4} << 20U;

enum class ChunkUse { sending, receiving };

// Nobody reads a chunk, so all legs share these. UCX keeps a buffer locked in memory once it has used it, and
// the rounds of a mesh would add up.
// Only NVLink is measured with GPU memory, as it carries no other.
std::span<std::byte> chunk_for(const LegPlace& place, ChunkUse use, std::size_t payload_bytes) {
  static std::map<std::pair<ChunkUse, std::size_t>, std::byte*> chunks;
  const bool is_on_gpu = place.fabric == Fabric::nvlink && place.cuda != nullptr;
  const std::size_t bytes =
      is_on_gpu ? 8 * nvlink_payload_bytes : std::max(payload_bytes, std::size_t{1} << 20U);
  std::byte*& chunk = chunks[{use, bytes}];
  if (chunk == nullptr) chunk = is_on_gpu ? place.cuda->allocate(bytes) : new std::byte[bytes]();
  return {chunk, bytes};
}

// All legs send from one pattern, so that it is made and registered once. No two of its words are equal, and
// each leg begins at a word of its own, so bytes that are shifted, repeated or stale show.
constexpr std::size_t pattern_starts = 4093;

std::uint64_t pattern_word(std::size_t index) {
  return (index + 1) * 0x9e3779b97f4a7c15;
}

const std::uint64_t* payload_for(std::uint64_t ticket, std::size_t bytes) {
  static std::map<std::size_t, std::vector<std::uint64_t>> patterns;
  std::vector<std::uint64_t>& words = patterns[bytes];
  words.reserve(bytes / word_bytes + pattern_starts);
  while (words.size() < bytes / word_bytes + pattern_starts) words.push_back(pattern_word(words.size()));
  return &words[ticket % pattern_starts];
}

const std::byte* gpu_payload_for(const Cuda& cuda, std::uint64_t ticket, std::size_t bytes) {
  static std::map<std::size_t, std::byte*> patterns;
  std::byte*& pattern = patterns[bytes];
  if (pattern == nullptr) {
    const std::size_t whole = bytes + pattern_starts * word_bytes;
    pattern = cuda.allocate(whole);
    cuda.copy(pattern, payload_for(0, bytes), whole);
  }
  return pattern + ticket % pattern_starts * word_bytes;
}

std::size_t gpu_bytes_for(const LegPlace& place, const Dial& dial) {
  if (place.cuda == nullptr) return 0;
  return place.fabric == Fabric::nvlink && !dial.is_within_node ? nvlink_payload_bytes : dial.payload_bytes;
}

bool is_payload_for(std::uint64_t ticket, const std::vector<std::uint64_t>& words) {
  std::size_t index = ticket % pattern_starts;
  return std::ranges::all_of(words, [&](std::uint64_t word) { return word == pattern_word(index++); });
}

const ucp_request_param_t plain_transfer{};

}  // namespace

ucp_tag_t greeting_tag(std::uint64_t token, int port) {
  return token + static_cast<ucp_tag_t>(port);
}

// Also without error handling, the handler keeps UCX from aborting when a packet is lost for good.
LegConnection::LegConnection(const LegPlace& place, bool handles_peer_errors, ucp_ep_params_t parameters)
    : ucx_(place.ucx), worker_(place.worker) {
  parameters.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
  parameters.err_mode = handles_peer_errors ? UCP_ERR_HANDLING_MODE_PEER : UCP_ERR_HANDLING_MODE_NONE;
  parameters.err_handler = {
      [](void* kept, ucp_ep_h, ucs_status_t why) { *static_cast<ucs_status_t*>(kept) = why; }, &status_};
  if (const ucs_status_t made = ucx_.ucp_ep_create(worker_, &parameters, &endpoint_); made != UCS_OK)
    status_ = made;
}

ucs_status_ptr_t LegConnection::send(ucp_tag_t tag, const void* bytes, std::size_t size) const {
  return failed() ? nullptr : ucx_.ucp_tag_send_nbx(endpoint_, bytes, size, tag, &plain_transfer);
}

ucs_status_ptr_t LegConnection::send_and_confirm(ucp_tag_t tag, const void* bytes, std::size_t size) const {
  return failed() ? nullptr : ucx_.ucp_tag_send_sync_nbx(endpoint_, bytes, size, tag, &plain_transfer);
}

ucs_status_ptr_t LegConnection::receive(ucp_tag_t tag, void* bytes, std::size_t size) const {
  return ucx_.ucp_tag_recv_nbx(worker_, bytes, size, tag, ~ucp_tag_t{0}, &plain_transfer);
}

// In place of a request, UCX gives null for a transfer that is done at once, or the error.
bool LegConnection::is_done(ucs_status_ptr_t& transfer) {
  if (failed()) return false;
  const bool is_request = UCS_PTR_IS_PTR(transfer);
  const ucs_status_t status =
      is_request ? ucx_.ucp_request_check_status(transfer) : UCS_PTR_RAW_STATUS(transfer);
  if (status == UCS_INPROGRESS) return false;
  if (is_request) ucx_.ucp_request_free(transfer);
  transfer = nullptr;
  status_ = status;
  return !failed();
}

Caller::Caller(const LegPlace& place, const Dial& dial, std::uint64_t token)
    : place_(place),
      dial_(dial),
      address_(socket_address_of({dial.address, dial.port}).value()),
      connection_(place, place.handles_peer_errors,
                  {.field_mask = UCP_EP_PARAM_FIELD_FLAGS | UCP_EP_PARAM_FIELD_SOCK_ADDR,
                   .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER,
                   .sockaddr = {address_.get(), address_.size}}),
      callees_address_(dial.by_worker_address ? most_address_bytes : 0),
      header_{dial.payload_bytes, dial.timed_bytes > 0 ? 1U : 0U, gpu_bytes_for(place, dial),
              dial.by_worker_address ? 1U : 0U} {
  awaited_ = connection_.receive(greeting_tag(token, dial.port), &ticket_, sizeof ticket_);
}

bool Caller::advance(std::optional<std::chrono::milliseconds> timed_for) {
  if (is_finished() || (stage_ == Stage::proven && !timed_for)) return false;
  if (stage_ == Stage::chunks) return send_chunks();
  if (!connection_.is_done(awaited_)) return false;
  switch (stage_) {
    case Stage::greeting:
      connection_.send(ticket_ + header_tag, &header_, sizeof header_);
      awaited_ =
          connection_.receive(ticket_ + go_ahead_tag, callees_address_.data(), callees_address_.size());
      stage_ = Stage::header;
      break;
    case Stage::header:
      send_payload();
      break;
    case Stage::payload:
      transports_ = (by_worker_address_ ? *by_worker_address_ : connection_).data_transports();
      if (header_.gpu_bytes > 0) {
        has_cuda_ipc_ = connection_.has_cuda_ipc();
        connection_.send(ticket_ + gpu_tag, gpu_payload_for(*place_.cuda, ticket_, header_.gpu_bytes),
                         header_.gpu_bytes);
        awaited_ = connection_.receive(ticket_ + receipt_tag, &gpu_intact_, sizeof gpu_intact_);
        stage_ = Stage::gpu_payload;
        break;
      }
      [[fallthrough]];
    case Stage::gpu_payload:
      stage_ = dial_.timed_bytes > 0 ? Stage::proven : Stage::finished;
      break;
    case Stage::proven:
      chunk_ = chunk_for(place_, ChunkUse::sending, dial_.payload_bytes);
      timing_ends_.emplace(*timed_for);
      timing_began_ = RunningClock::now();
      stage_ = Stage::chunks;
      break;
    default:
      gbps_ = 8.0 * static_cast<double>(chunks_sent_ * chunk_.size()) /
              std::chrono::duration<double, std::nano>(RunningClock::now() - timing_began_).count();
      stage_ = Stage::finished;
  }
  return true;
}

void Caller::send_payload() {
  if (dial_.by_worker_address) {
    by_worker_address_.emplace(
        place_, false,
        ucp_ep_params_t{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                        .address = reinterpret_cast<const ucp_address_t*>(callees_address_.data())});
  }
  (by_worker_address_ ? *by_worker_address_ : connection_)
      .send(ticket_ + payload_tag, payload_for(ticket_, dial_.payload_bytes), dial_.payload_bytes);
  awaited_ = connection_.receive(ticket_ + receipt_tag, &intact_, sizeof intact_);
  stage_ = Stage::payload;
}

// More go at once as they arrive, so that a slow link is not left with a long queue when the time is up.
bool Caller::send_chunks() {
  const std::size_t bytes = chunk_.size();
  const bool one_arrived = !chunks_under_way_.empty() && connection_.is_done(chunks_under_way_.front());
  if (one_arrived) chunks_under_way_.pop_front();
  const auto wants_more = [&] {
    return chunks_sent_ == 0 || (chunks_sent_ * bytes < dial_.timed_bytes && !timing_ends_->passed());
  };
  const std::size_t window =
      std::min<std::size_t>(1 + chunks_sent_ - chunks_under_way_.size(), most_chunks_under_way);
  for (; chunks_under_way_.size() < window && wants_more(); ++chunks_sent_)
    chunks_under_way_.push_back(connection_.send_and_confirm(ticket_ + chunk_tag, chunk_.data(), bytes));
  if (!chunks_under_way_.empty() || wants_more()) return one_arrived;
  connection_.send(ticket_ + count_tag, &chunks_sent_, sizeof chunks_sent_);
  awaited_ = connection_.receive(ticket_ + receipt_tag, &intact_, sizeof intact_);
  stage_ = Stage::last_receipt;
  return true;
}

bool Caller::is_off_fabric() const {
  // Within a node, shared memory and cuda_ipc are better than the fabric.
  if (dial_.is_within_node) {
    return is_rdma(place_.fabric) && place_.cuda != nullptr && !has_cuda_ipc_ &&
           std::ranges::count(transports_, "tcp") > 0;
  }
  if (place_.fabric == Fabric::nvlink) return place_.cuda != nullptr && !has_cuda_ipc_;
  // The slot's rails are its only verbs devices, so any transport of theirs is the fabric's.
  const auto is_fabrics = [](const std::string& transport) {
    return transports_admit(transport, Fabric::ib) || transports_admit(transport, Fabric::efa);
  };
  return is_rdma(place_.fabric) && !std::ranges::all_of(transports_, is_fabrics);
}

LegResult Caller::result() const {
  LegResult result{dial_.from_slot, dial_.to_slot, LegOutcome::passed, gbps_,
                   join(transports_, ",") + (has_cuda_ipc_ ? ",cuda_ipc" : "")};
  if (stage_ == Stage::finished) {
    if (is_off_fabric()) result.outcome = LegOutcome::wrong_transport;
    if (gpu_intact_ == 0) result.outcome = LegOutcome::gpu_corrupt;
    if (intact_ == 0) result.outcome = LegOutcome::corrupt;
    return result;
  }
  const ucs_status_t status = by_worker_address_ && by_worker_address_->failed()
                                  ? by_worker_address_->status()
                                  : connection_.status();
  if (status != UCS_OK) result.error = place_.ucx.ucs_status_string(status);
  const bool was_refused =
      status == UCS_ERR_UNREACHABLE || status == UCS_ERR_REJECTED || status == UCS_ERR_NOT_CONNECTED;
  result.outcome = stage_ >= Stage::payload ? LegOutcome::stalled
                                            : (was_refused ? LegOutcome::setup_failed : LegOutcome::silent);
  if (stage_ == Stage::gpu_payload) result.outcome = LegOutcome::gpu_stalled;
  if (place_.fabric == Fabric::efa &&
      first_printed_line(STDOUT_FILENO, "ibv_create_ah(").ends_with("Invalid argument")) {
    result.outcome = LegOutcome::other_zone;
    result.error = "ibv_create_ah: Invalid argument";
  }
  return result;
}

Callee::Callee(const LegPlace& place, ucp_conn_request_h request, ucp_tag_t greeting, std::uint64_t ticket)
    : place_(place),
      connection_(place, place.handles_peer_errors,
                  {.field_mask = UCP_EP_PARAM_FIELD_CONN_REQUEST, .conn_request = request}),
      ticket_(ticket) {
  connection_.send(greeting, &ticket_, sizeof ticket_);
  awaited_ = connection_.receive(ticket_ + header_tag, &header_, sizeof header_);
}

bool Callee::advance() {
  if (stage_ == Stage::served) return false;
  if (stage_ == Stage::chunks) return receive_chunks();
  if (!connection_.is_done(awaited_)) return false;
  if (stage_ == Stage::header) {
    await_payload();
  } else {
    check_payload();
  }
  return true;
}

void Callee::await_payload() {
  payload_.resize(std::min<std::size_t>(header_.payload_bytes, most_payload_bytes) / word_bytes);
  awaited_ = connection_.receive(ticket_ + payload_tag, payload_.data(), payload_.size() * word_bytes);
  ucp_address_t* address = nullptr;
  std::size_t address_bytes = 0;
  if (header_.wants_address != 0)
    place_.ucx.require(place_.ucx.ucp_worker_get_address(place_.worker, &address, &address_bytes));
  connection_.send(ticket_ + go_ahead_tag, address, address_bytes);
  stage_ = Stage::payload;
}

void Callee::check_payload() {
  if (on_gpu_ != nullptr) place_.cuda->copy(payload_.data(), on_gpu_, payload_.size() * word_bytes);
  std::uint64_t& intact = stage_ == Stage::payload ? intact_ : gpu_intact_;
  intact = is_payload_for(ticket_, payload_) ? 1 : 0;
  connection_.send(ticket_ + receipt_tag, &intact, sizeof intact);
  if (stage_ == Stage::payload && header_.gpu_bytes > 0) {
    payload_.assign(std::min<std::size_t>(header_.gpu_bytes, most_payload_bytes) / word_bytes, 0);
    const std::size_t bytes = payload_.size() * word_bytes;
    if (place_.cuda != nullptr) on_gpu_ = place_.cuda->allocate(bytes);
    awaited_ = connection_.receive(ticket_ + gpu_tag,
                                   on_gpu_ != nullptr ? on_gpu_ : static_cast<void*>(payload_.data()), bytes);
    stage_ = Stage::gpu_payload;
    return;
  }
  stage_ = header_.is_timed != 0 ? Stage::chunks : Stage::served;
  if (stage_ == Stage::chunks) {
    chunk_ = chunk_for(place_, ChunkUse::receiving,
                       std::min<std::size_t>(header_.payload_bytes, most_payload_bytes));
    awaited_ = connection_.receive(ticket_ + count_tag, &chunks_sent_, sizeof chunks_sent_);
  }
  payload_ = std::vector<std::uint64_t>();
}

// The chunks are not checked, which would measure the CPU and not the rail.
bool Callee::receive_chunks() {
  while (chunks_under_way_.size() < most_chunks_under_way)
    chunks_under_way_.push_back(connection_.receive(ticket_ + chunk_tag, chunk_.data(), chunk_.size()));
  if (connection_.is_done(chunks_under_way_.front())) {
    chunks_under_way_.pop_front();
    ++chunks_received_;
    return true;
  }
  if (!connection_.is_done(awaited_) || chunks_received_ < chunks_sent_) return false;
  connection_.send(ticket_ + receipt_tag, &intact_, sizeof intact_);
  stage_ = Stage::served;
  return true;
}

}  // namespace presto
