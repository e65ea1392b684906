#include "spank/record/log_listener.hpp"

#include <unistd.h>

#include <array>
#include <climits>
#include <thread>

#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/protocol/local_socket.hpp"
#include "common/system/counter_files.hpp"

namespace presto {

pollfd LogListener::Source::awaited() const {
  return for_user.empty() ? pollfd{.fd = log.get(), .events = POLLIN}
                          : pollfd{.fd = output.get(), .events = POLLOUT};
}

// Whole lines, and no more than a pipe that has room takes at once.
void LogListener::Source::pass_on() {
  const std::size_t last = std::min<std::size_t>(for_user.rfind('\n', PIPE_BUF - 1), PIPE_BUF - 1);
  const bool is_written = write_all(output.get(), std::string_view(for_user).substr(0, last + 1));
  for_user.erase(0, is_written ? last + 1 : for_user.size());
}

void LogListener::listen() {
  constexpr int sign_of_life_ms = 1000;
  for (bool open = true; open;) {
    exits_.note_recorder_alive();
    std::vector<pollfd> watched{{.fd = channel_, .events = POLLIN}};
    for (const auto& [slot, source] : sources_) watched.push_back(source.awaited());
    if (::poll(watched.data(), watched.size(), sign_of_life_ms) < 0) continue;
    auto ready = watched.begin();
    for (auto& [slot, source] : sources_) {
      if ((++ready)->revents == 0) continue;
      if (source.for_user.empty()) {
        read_log(source);
      } else {
        source.pass_on();
      }
    }
    if (watched[0].revents != 0) open = take_message();
  }
  // A process that the worker left behind may write for ever.
  const Deadline deadline(std::chrono::milliseconds(500));
  for (auto& [slot, source] : sources_) {
    while (source.log && read_log(source) && !deadline.passed()) {
    }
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
  std::string message;
  Descriptor passed;
  const ssize_t got = receive_with_descriptor(channel_, message, passed);
  if (got <= 0) return got < 0 && errno == EAGAIN;
  const auto kind = static_cast<RecorderMessage>(message[0]);
  const std::string_view content = std::string_view(message).substr(1);
  const auto source = [&]() -> Source& {
    return sources_[static_cast<int>(parse_integer(content).value_or(0))];
  };

  const std::lock_guard lock(mutex_);
  if (kind == RecorderMessage::folder && !folder_)
    folder_ = std::move(passed);
  else if (kind == RecorderMessage::output)
    source().output = std::move(passed);
  else if (kind == RecorderMessage::log)
    source().log = std::move(passed);
  else if (kind == RecorderMessage::terminal)
    source().terminal = std::move(passed);
  else if (kind == RecorderMessage::worker) {
    auto enrolment = parse_json(content).get<Enrolment>();
    Source& enrolled = sources_[enrolment.slot];
    enrolled.enrolment = std::move(enrolment);
  }
  news_ |= kind == RecorderMessage::worker || kind == RecorderMessage::exit;
  changed_.notify_one();
  return true;
}

bool LogListener::read_log(Source& source) {
  std::array<char, 16384> buffer;
  const ssize_t got = ::read(source.log.get(), buffer.data(), buffer.size());
  if (got <= 0) {
    if (got == 0 || errno != EAGAIN) source.log.reset();
    return false;
  }
  const std::lock_guard lock(mutex_);
  const std::string for_user = source.lines.take({buffer.data(), static_cast<std::size_t>(got)});
  if (source.output) source.for_user += for_user;
  if (source.lines.has_news()) {
    news_ = true;
    changed_.notify_one();
  }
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
