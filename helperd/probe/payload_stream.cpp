#include "helperd/probe/payload_stream.hpp"

#include "common/probing/probe_messages.hpp"

namespace presto {
namespace {

constexpr std::size_t chunks_in_flight = 8;

// No two words are equal, so bytes that are shifted, repeated or stale show.
std::vector<std::uint64_t> payload_for(std::uint64_t tag) {
  std::vector<std::uint64_t> words(proof_chunk_bytes / sizeof(std::uint64_t));
  for (std::uint64_t& word : words) word = tag += 0x9e3779b97f4a7c15;
  return words;
}

}  // namespace

PayloadStream::PayloadStream(const Ucx& ucx, ucp_worker_h worker, ucp_ep_h endpoint, std::uint64_t tag,
                             int chunks)
    : ucx_(ucx), worker_(worker), endpoint_(endpoint), tag_(tag), chunks_(chunks) {
  if (endpoint_ != nullptr) buffer_ = payload_for(tag);
  buffer_.resize(proof_chunk_bytes / sizeof(std::uint64_t));
}

void PayloadStream::post() {
  const ucp_request_param_t parameters{};
  requests_.push_back(endpoint_ != nullptr ? ucx_.ucp_tag_send_nbx(endpoint_, buffer_.data(),
                                                                   proof_chunk_bytes, tag_, &parameters)
                                           : ucx_.ucp_tag_recv_nbx(worker_, buffer_.data(), proof_chunk_bytes,
                                                                   tag_, ~ucp_tag_t{0}, &parameters));
}

// Checking every chunk would measure the CPU, not the rail.
void PayloadStream::count_chunk() {
  ++completed_;
  last_at_ = Deadline::Clock::now();
  if (endpoint_ == nullptr && (completed_ == 1 || complete())) {
    intact_ = intact_ && buffer_ == payload_for(tag_);
    std::fill(buffer_.begin(), buffer_.end(), 0);
  }
  if (completed_ == 1) first_at_ = Deadline::Clock::now();
}

bool PayloadStream::advance() {
  if (!error_.empty() || complete()) return false;
  const auto left = static_cast<std::size_t>(chunks_ - completed_);
  while (requests_.size() < (completed_ == 0 ? 1 : std::min(left, chunks_in_flight))) post();

  // In place of a request, UCX gives null for one that is done at once, or the error.
  void* oldest = requests_.front();
  const bool is_request = UCS_PTR_IS_PTR(oldest);
  const ucs_status_t status = is_request ? ucx_.ucp_request_check_status(oldest) : UCS_PTR_RAW_STATUS(oldest);
  if (status == UCS_INPROGRESS) return false;
  if (is_request) ucx_.ucp_request_free(oldest);
  requests_.pop_front();
  if (status != UCS_OK) {
    error_ = ucx_.ucs_status_string(status);
    return false;
  }
  count_chunk();
  return true;
}

double PayloadStream::gigabits_per_second() const {
  if (completed_ < 2) return 0;
  const std::chrono::duration<double, std::nano> time = last_at_ - first_at_;
  return 8.0 * proof_chunk_bytes * (completed_ - 1) / time.count();
}

}  // namespace presto
