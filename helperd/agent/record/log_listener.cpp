#include "helperd/agent/record/log_listener.hpp"

#include <unistd.h>

#include <climits>
#include <thread>

#include "common/base/json.hpp"
#include "common/messaging/step_description.hpp"
#include "common/system/counter_files.hpp"
#include "common/system/local_socket.hpp"

namespace presto {

// The output stays full while srun is stopped.
void LogListener::Source::take(std::string_view logged) {
  constexpr std::size_t most_waiting_bytes = std::size_t{1} << 20U;
  constexpr std::string_view gap =
      "presto: some of UCX's lines are left out here, as the output was not read\n";
  const std::string more = lines.take(logged);
  if (!output) return;
  if (for_user.size() < most_waiting_bytes) {
    for_user += more;
  } else if (!for_user.ends_with(gap)) {
    for_user += gap;
  }
}

// Whole lines, and no more than a pipe that has room takes at once.
void LogListener::Source::pass_on() {
  const std::size_t last = std::min<std::size_t>(for_user.rfind('\n', PIPE_BUF - 1), PIPE_BUF - 1);
  const bool is_written = write_all(output.get(), std::string_view(for_user).substr(0, last + 1));
  for_user.erase(0, is_written ? last + 1 : for_user.size());
}

void LogListener::listen() {
  for (bool open = true; open;) {
    std::vector<pollfd> watched{{.fd = channel_, .events = POLLIN}};
    for (const auto& [slot, source] : sources_)
      watched.push_back({.fd = source.for_user.empty() ? -1 : source.output.get(), .events = POLLOUT});
    if (::poll(watched.data(), watched.size(), -1) < 0) continue;
    auto ready = watched.begin();
    for (auto& [slot, source] : sources_) {
      if ((++ready)->revents != 0) source.pass_on();
    }
    if (watched[0].revents != 0) open = take_message();
  }
  const Deadline output_deadline(std::chrono::seconds(1));
  for (auto& [slot, source] : sources_) {
    while (!source.for_user.empty() && wait_until_ready(source.output.get(), POLLOUT, output_deadline))
      source.pass_on();
    source.output.reset();
  }
  std::this_thread::sleep_for(counter_lag);
  const std::lock_guard lock(mutex_);
  finished_ = true;
  changed_.notify_one();
}

bool LogListener::take_message() {
  std::string bytes;
  Descriptor passed;
  const ssize_t got = receive_with_descriptor(channel_, bytes, passed);
  if (got <= 0) return got < 0 && errno == EAGAIN;
  const Message sent = unpack(bytes);
  const std::lock_guard lock(mutex_);
  if (sent.size() > 1 && (number_in(sent[1]) < 0 || number_in(sent[1]) >= slots_)) return true;
  const auto source = [&]() -> Source& { return sources_[static_cast<int>(number_in(sent.at(1)))]; };
  if (sent.at(0) == packet::folder && !folder_) folder_ = std::exchange(passed, {});
  if (sent[0] == packet::log) source().take(sent.at(2));
  if (sent[0] == packet::worker) {
    source().enrolment = parse_json(sent.at(2)).get<Enrolment>();
    source().output = std::move(passed);
  }
  news_ |= sent[0] != packet::log || source().lines.has_news();
  if (news_) changed_.notify_one();
  return true;
}

Heard LogListener::await(Deadline::Clock::time_point earliest, Deadline::Clock::time_point latest) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, earliest, [&] { return finished_; });
  changed_.wait_until(lock, latest, [&] { return finished_ || news_; });
  Heard heard{.folder = folder_.get(), .has_news = std::exchange(news_, false), .finished = finished_};
  for (const auto& [slot, source] : sources_) {
    if (source.enrolment) heard.workers.emplace_back(*source.enrolment, source.lines.main_process());
  }
  return heard;
}

}  // namespace presto
