#include "helperd/probe/slot_probe.hpp"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <list>
#include <mutex>
#include <thread>

#include "common/base/strings.hpp"
#include "common/probing/probe_faults.hpp"
#include "common/probing/probe_messages.hpp"
#include "common/system/files.hpp"
#include "common/system/suspension.hpp"
#include "helperd/probe/leg_ends.hpp"

namespace presto {
namespace {

using namespace std::chrono_literals;

// The session keeps the deadlines, and our life ends with its own.
constexpr std::chrono::hours session_patience{24};

// Only a measurement depends on it, so a failure is no fault.
void move_to(const IdSet& cpus) {
  std::vector<cpu_set_t> mask(IdSet::max_id / CPU_SETSIZE + 1);
  const std::size_t bytes = mask.size() * sizeof(cpu_set_t);
  for (const int cpu : cpus) CPU_SET_S(cpu, bytes, mask.data());
  if (!cpus.empty()) ::sched_setaffinity(0, bytes, mask.data());
}

IdSet descriptors_in_use() {
  constexpr int gaps = 64;  // that closed sockets have left
  return IdSet::range(STDERR_FILENO + 1, Descriptor(::dup(STDIN_FILENO)).get() + gaps);
}

// A worker must be able to listen on its port at once, whatever UCX_TCP_CM_REUSEADDR says.
void reset_all_connections_on_exit() {
  for (const int number : descriptors_in_use()) reset_on_close(number);
}

std::uint64_t bytes_sent_over_tcp() {
  std::uint64_t total = 0;
  for (const int number : descriptors_in_use()) {
    tcp_info info{};
    socklen_t size = sizeof info;
    if (::getsockopt(number, IPPROTO_TCP, TCP_INFO, &info, &size) == 0) total += info.tcpi_bytes_acked;
  }
  return total;
}

// Where a GPU cannot map its peer's memory, as when IMEX is down, UCX keeps the lane for cuda_ipc and sends
// over TCP without a word. Only the sockets show it.
void blame_if_tcp_took_gpu_memory(const std::vector<Caller*>& callers, std::uint64_t sent_over_tcp,
                                  std::vector<LegResult>& legs) {
  std::uint64_t most = callers.front()->header().gpu_bytes / 2;
  if (most == 0) return;
  for (const Caller* caller : callers) most += caller->header().payload_bytes;
  for (LegResult& leg : legs) {
    if (sent_over_tcp > most && leg.outcome == LegOutcome::passed)
      leg = {leg.from_slot, leg.to_slot, LegOutcome::wrong_transport, leg.gbps, "tcp"};
  }
}

// A worker's queues take 40 MiB on each rail, all touched and registered at its start. The proof needs a
// tenth. Under a limit they keep their size, since the proof must show that they fit.
void shorten_queues() {
  // Shared memory is not locked.
  ::setenv("UCX_MM_FIFO_SIZE", "16", 0);
  ::setenv("UCX_MM_RX_BUFS_GROW", "32", 0);
  if (memlock_is_limited()) return;
  ::setenv("UCX_IB_RX_QUEUE_LEN", "384", 0);
  ::setenv("UCX_IB_RX_BUFS_GROW", "448", 0);
  ::setenv("UCX_IB_TX_BUFS_GROW", "64", 0);
}

// Tells a process that stood still, as on a node that swaps, from one that waits in a call of UCX's.
class PauseWatch {
 public:
  PauseWatch() {
    std::thread([this] {
      for (;; std::this_thread::sleep_for(250ms)) beat();
    }).detach();
  }

  // The longest since the last call.
  int take_milliseconds() {
    beat();
    const std::lock_guard lock(mutex_);
    return static_cast<int>(std::exchange(longest_, {}) / 1ms);
  }

 private:
  void beat() {
    const std::lock_guard lock(mutex_);
    const auto now = std::chrono::steady_clock::now();
    longest_ = std::max(longest_, now - std::exchange(last_beat_, now));
  }

  std::mutex mutex_;
  std::chrono::steady_clock::time_point last_beat_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::duration longest_{};
};

class SlotProbe {
 public:
  // A worker too has its CUDA context before it starts UCX.
  SlotProbe(const ListenOrder& order, const WorkerLibraries& libraries)
      : order_(order),
        cuda_(order.gpu ? &cuda_for(*order.gpu, libraries) : nullptr),
        ucx_(libraries),
        place_{ucx_, ucx_.make_worker(ucx_.make_context()), order.fabric, order.handles_peer_errors, cuda_} {}

  std::vector<std::string> listen();
  DialAnswer try_legs(const DialOrder& order);

  // Other nodes' legs may still need this end.
  void serve_until_readable(const LineChannel& session);

 private:
  struct Listener {
    SlotProbe* probe;
    int port;
  };

  bool serve();
  void rest(bool advanced, bool is_measuring, int waker = -1);

  ListenOrder order_;
  const Cuda* cuda_;
  Ucx ucx_;
  LegPlace place_;
  std::list<Listener> listeners_;
  std::list<Callee> callees_;
  std::list<Caller> callers_;
  std::ptrdiff_t served_before_ = 0;
  useconds_t pause_ = 0;
};

std::vector<std::string> SlotProbe::listen() {
  const auto accept = [](ucp_conn_request_h request, void* argument) {
    const auto [probe, port] = *static_cast<Listener*>(argument);
    // Unlike any other listener's, and with room for the tags of one leg.
    const std::uint64_t greeting = greeting_tag(probe->order_.token, port);
    const std::uint64_t ticket = greeting * 0x9e3779b97f4a7c15 + 8 * (probe->callees_.size() + 1);
    probe->callees_.emplace_back(probe->place_, request, greeting, ticket);
  };
  std::vector<std::string> errors;
  for (const int port : order_.ports) {
    ucp_listener_h listener = nullptr;
    errors.push_back(ucx_.listen(place_.worker, {exchange_listen_address, port},
                                 {accept, &listeners_.emplace_back(Listener{this, port})}, listener));
  }
  return errors;
}

bool SlotProbe::serve() {
  bool advanced = false;
  for (Callee& callee : callees_) advanced |= callee.advance();
  return advanced;
}

// EFA cannot wake a sleeper, so this polls: at full speed while packets move, and more and more gently when
// none do. Input on the descriptor `waker` cuts a pause short.
void SlotProbe::rest(bool advanced, bool is_measuring, int waker) {
  if (ucx_.ucp_worker_progress(place_.worker) > 0 || advanced) {
    pause_ = 0;
  } else if (is_measuring && pause_ < 1000) {
    ++pause_;
    ::sched_yield();
  } else {
    pause_ =
        std::clamp<useconds_t>(pause_ + pause_ / (pause_ < 1000 ? 2 : 8), 20, is_measuring ? 1000 : 10000);
    const timespec pause{0, static_cast<long>(pause_) * 1000};
    pollfd input{waker, POLLIN, 0};
    ::ppoll(&input, 1, &pause, nullptr);
  }
}

DialAnswer SlotProbe::try_legs(const DialOrder& order) {
  const bool crosses_nvlink =
      order_.fabric == Fabric::nvlink && !order.dials.empty() && !order.dials.front().is_within_node;
  const std::uint64_t sent_before = crosses_nvlink ? bytes_sent_over_tcp() : 0;
  std::vector<Caller*> callers;
  for (const Dial& dial : order.dials) callers.push_back(&callers_.emplace_back(place_, dial, order.token));
  const auto served = [&] { return std::ranges::count_if(callees_, &Callee::is_served) - served_before_; };
  const std::chrono::milliseconds quiet_time(order.quiet_milliseconds);
  const Deadline end{std::chrono::milliseconds(order.most_milliseconds)};
  for (Deadline quiet(quiet_time); !quiet.passed() && !end.passed();) {
    if (std::ranges::all_of(callers, &Caller::is_finished) && served() >= order.callers) break;
    // Measuring waits for the other legs, which would take some of the bandwidth.
    const auto timed_for = std::ranges::all_of(callers, &Caller::has_receipt_or_failed) ||
                                   quiet.milliseconds_left() < order.quiet_milliseconds / 2
                               ? std::optional(std::chrono::milliseconds(order.timed_milliseconds))
                               : std::nullopt;
    bool advanced = serve();
    for (Caller* caller : callers) advanced |= caller->advance(timed_for);
    if (advanced) quiet = Deadline(quiet_time);
    rest(advanced, std::ranges::any_of(callers, &Caller::is_measuring) ||
                       std::ranges::any_of(callees_, &Callee::is_measuring));
  }
  DialAnswer answer{.served = static_cast<int>(served())};
  served_before_ += answer.served;
  for (const Caller* caller : callers) answer.legs.push_back(caller->result());
  if (crosses_nvlink)
    blame_if_tcp_took_gpu_memory(callers, std::max(bytes_sent_over_tcp(), sent_before) - sent_before,
                                 answer.legs);
  reset_all_connections_on_exit();
  return answer;
}

void SlotProbe::serve_until_readable(const LineChannel& session) {
  const Deadline patience(session_patience);
  while (!wait_until_ready(session.descriptor(), POLLIN, Deadline({})) && !patience.passed())
    rest(serve(), false, session.descriptor());
}

}  // namespace

void serve_as_slot(LineChannel& session) {
  pause_deadlines_while_stopped();
  const auto next_line = [&] { return session.receive(Deadline(session_patience)).value_or(""); };
  const std::optional<ListenOrder> order = decode_line<ListenOrder>(next_line());
  if (!order) ::_exit(1);
  move_to(order->cpus);
  for (const auto& [name, value] : order->variables) {
    if (value.empty()) ::unsetenv(name.c_str());
    if (!value.empty()) ::setenv(name.c_str(), value.c_str(), 1);
  }
  shorten_queues();
  std::optional<SlotProbe> probe;
  ListenAnswer listening;
  try {
    listening.listener_errors =
        probe.emplace(*order, libraries_of(worker_program(order->worker_command))).listen();
  } catch (const std::runtime_error& error) {
    listening.start_error = error.what();
  }
  PauseWatch pauses;
  session.send(encode_line(listening));
  try {
    while (const std::optional<DialOrder> round =
               probe ? decode_line<DialOrder>(next_line()) : std::nullopt) {
      DialAnswer answer = probe->try_legs(*round);
      answer.pause_milliseconds = pauses.take_milliseconds();
      session.send(encode_line(answer));
      probe->serve_until_readable(session);
    }
  } catch (const std::runtime_error& error) {
    write_all(STDERR_FILENO, std::string("\n") + error.what());  // the session tells our last words
    ::_exit(1);
  }
  // Not return: UCX's own thread may still be using the buffers.
  ::_exit(0);
}

}  // namespace presto
