#include "tests/unit/simulation/simulated_srun.hpp"

#include <algorithm>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"

namespace presto::test {

std::string simulated_name(int node) {
  return text("n{}", node + 1);
}

std::optional<Message> SimulatedLink::receive(const Deadline& deadline) {
  time_.wait([&] { return is_closed_ || !inbox_.empty(); }, deadline);
  if (inbox_.empty()) return std::nullopt;
  std::optional<Message> message = std::move(inbox_.front());
  inbox_.pop_front();
  return message;
}

void SimulatedLink::arrive(Message message) {
  inbox_.push_back(std::move(message));
  time_.wake(reader);
}

void SimulatedLink::close() {
  is_closed_ = true;
  time_.wake(reader);
}

SimulatedSrun::SimulatedSrun(const Scenario& scenario, VirtualTime& clock, Ending& ending)
    : time(clock),
      dice(scenario.seed),
      slurmstepd_stopped_until(static_cast<std::size_t>(scenario.nodes)),
      scenario_(scenario),
      ending_(ending),
      relay_({scenario.nodes, scenario.request.timeout, scenario.fault.part == Part::image}, *this) {
  time.after({}, [this] { tick(); });
}

int SimulatedSrun::connect(int node, const char* role, SimulatedLink* link) {
  const auto peer = static_cast<int>(links_.size());
  links_.push_back(link);
  if (is_dead_ && link != nullptr) link->close();
  send_to_srun(peer, Message{role, relay_version, std::to_string(node), simulated_name(node),
                             std::to_string(scenario_.slots), "all"});
  return peer;
}

void SimulatedSrun::send_to_srun(int peer, std::optional<Message> message) {
  inbox_.emplace_back(peer, std::move(message));
  time.after(latency(), [this] { serve(); });
}

void SimulatedSrun::serve() {
  if (is_dead_ || time.now() < stopped_until) return;
  VirtualTime::never_suspended([&] {
    for (; !inbox_.empty(); inbox_.pop_front()) {
      const auto& [peer, message] = inbox_.front();
      message ? relay_.receive(peer, *message) : relay_.disconnect(peer);
    }
    relay_.settle();
  });
}

void SimulatedSrun::tick() {
  serve();
  if (!is_dead_) time.after(std::chrono::milliseconds(250), [this] { tick(); });
}

void SimulatedSrun::send(int peer, const SharedFrame& frame) {
  if (std::exchange(last_frame_, frame) != frame) {
    std::string bytes = *frame;
    last_message_ = take_frame(bytes, bytes.size()).value();
    if (last_message_[0] == from_srun::open) {
      ++ending_.rounds;
      note_progress();
    }
  }
  if (links_.at(peer) == nullptr) return;
  // One delay for all, which keeps the order of a connection's messages.
  time.after(Time(500), [link = links_.at(peer), message = last_message_] { link->arrive(message); });
}

void SimulatedSrun::tell_user(const std::string& lines) {
  for (const std::string& line : split(lines, '\n')) {
    if (line.starts_with("presto: error")) ending_.errors.push_back({line, time.now() - last_progress_});
    if (line.ends_with("[nodes-awaited]")) ending_.notes.push_back(line);
  }
}

std::vector<std::string> SimulatedSrun::node_names(const std::string& /*host_list*/) {
  std::vector<std::string> names;
  for (int node = 0; node < scenario_.nodes; ++node) names.push_back(simulated_name(node));
  return names;
}

void SimulatedSrun::when_heard_from(int node, const std::function<void()>& event) {
  const Time heard = std::max({time.now(), slurmstepd_stopped_until[node], stopped_until});
  time.after(heard - time.now() + Time(1000), [=, this] {
    if (!is_dead_) event();
  });
}

void SimulatedSrun::print_for(int node, const std::string& lines) {
  when_heard_from(node, [=, this] { tell_user(lines); });
}

void SimulatedSrun::end_task(int node, bool has_failed) {
  when_heard_from(node, [=, this] {
    if (has_failed) kill_step();
    if (++tasks_ended_ == scenario_.nodes * scenario_.slots) exit();
  });
}

void SimulatedSrun::kill_step() {
  if (std::exchange(ending_.step_killed, true)) return;
  for (int node = 0; node < scenario_.nodes; ++node) {
    const Time arrives = std::max(time.now(), slurmstepd_stopped_until[node]);
    time.after(arrives - time.now() + 10 * latency(), [this, node] { kill_node(node); });
  }
}

// It then waits only so long for nodes that do not answer.
void SimulatedSrun::end_step() {
  kill_step();
  time.after(std::chrono::seconds(32), [this] { exit(); });
}

void SimulatedSrun::exit() {
  if (is_dead_) return;
  for (const auto& [peer, message] : inbox_)
    message ? relay_.receive(peer, *message) : relay_.disconnect(peer);
  relay_.finish();
  ending_.srun_ended = true;
  ending_.step_killed |= !relay_.has_started_workers();
  die();
}

void SimulatedSrun::die() {
  is_dead_ = true;
  for (SimulatedLink* link : links_) {
    if (link != nullptr) time.after(Time(500), [link] { link->close(); });
  }
}

}  // namespace presto::test
