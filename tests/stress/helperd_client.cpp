// Stands in for slurmstepd, and for clients that misbehave, on the socket of a test's own daemon.
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <latch>
#include <mutex>
#include <random>
#include <set>
#include <thread>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/protocol/helper_client.hpp"
#include "common/system/local_socket.hpp"
#include "common/system/messages_to_user.hpp"

namespace presto {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view usage = R"(usage: helperd-client SOCKET COMMAND

  lease JOB USER SLOTS [BASE]  print the ports of a lease
  hold JOB USER SLOTS [BASE]   the same, and keep it until killed
  burst COUNT SLOTS            lease COUNT times at once; print each lease's milliseconds and ports
  churn THREADS                lease and let go until SIGTERM; fail if a port is given twice
  repeat COUNT launch|status   ask COUNT times in turn; print the median and the longest, in milliseconds
  stall COUNT silent|half|deaf|garbage
                               open COUNT such connections, print "ready" and keep them until killed
  flood                        connect, send garbage and hang up until killed
  knock                        connect and hang up until killed
  fill-queue                   connect until the socket's queue is full
)";

struct ClientCall {
  std::string socket;
  std::vector<std::string> words;

  int number(std::size_t index) const { return static_cast<int>(parse_integer(words.at(index)).value()); }

  // Longer than the plugin's, so that a loaded machine fails no test.
  LaunchAnswer launch(const LaunchQuery& query) const {
    RawAnswer raw = ask_for_launch(socket, query, Deadline(20s));
    LaunchAnswer answer = parse_launch_answer(raw.bytes, query);
    answer.lease = std::move(raw.attached);
    return answer;
  }
};

void say(const std::string& line) {
  write_all(STDOUT_FILENO, line + '\n');
}

std::string ports_of(const LaunchAnswer& answer) {
  std::vector<std::string> ports;
  ports.reserve(answer.http_ports.size());
  for (const int port : answer.http_ports) ports.push_back(std::to_string(port));
  return join(ports, " ");
}

template <typename Work>
double milliseconds_for(Work work) {
  const auto start = Deadline::Clock::now();
  work();
  return std::chrono::duration<double, std::milli>(Deadline::Clock::now() - start).count();
}

[[noreturn]] void fail_with_current_exception() {
  print_findings({finding_of_current_exception()});
  std::_Exit(1);
}

void lease(const ClientCall& call) {
  LaunchQuery query{.job_id = static_cast<std::uint32_t>(call.number(1)),
                    .user_id = static_cast<std::uint32_t>(call.number(2)),
                    .slots = call.number(3)};
  if (call.words.size() > 4) query.base_port = call.number(4);
  const LaunchAnswer answer = call.launch(query);
  say(ports_of(answer));
  if (call.words[0] == "hold") ::pause();
}

void burst(const ClientCall& call) {
  const int count = call.number(1);
  std::latch all_ready(count);
  std::latch all_served(count);
  std::vector<std::jthread> steps;
  steps.reserve(count);
  for (int job = 0; job < count; ++job) {
    steps.emplace_back([&, job] {
      try {
        all_ready.arrive_and_wait();
        LaunchAnswer answer;
        const double took = milliseconds_for([&] {
          answer = call.launch({.job_id = static_cast<std::uint32_t>(job), .slots = call.number(2)});
        });
        say(text("{:.1f} {}", took, ports_of(answer)));
        all_served.arrive_and_wait();
      } catch (...) {
        fail_with_current_exception();
      }
    });
  }
}

// A port is in the ledger only while its lease is certainly held.
struct Ledger {
  std::mutex guard;
  std::set<int> held;
  std::atomic<int> leases = 0;
};

void lease_for_a_moment(const ClientCall& call, Ledger& ledger, std::minstd_rand& random) {
  const LaunchAnswer answer = call.launch({.slots = static_cast<int>(1 + random() % 4)});
  ++ledger.leases;
  for (const int port : answer.http_ports) {
    const std::scoped_lock lock(ledger.guard);
    if (!ledger.held.insert(port).second) throw std::runtime_error(text("port {} was given twice", port));
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(random() % 4 == 0 ? random() % 200 : 0));
  const std::scoped_lock lock(ledger.guard);
  for (const int port : answer.http_ports) ledger.held.erase(port);
}

void churn(const ClientCall& call) {
  sigset_t stop_signal;
  ::sigemptyset(&stop_signal);
  ::sigaddset(&stop_signal, SIGTERM);
  ::sigprocmask(SIG_BLOCK, &stop_signal, nullptr);
  Ledger ledger;
  const auto keep_leasing = [&](const std::stop_token& stop, int seed) {
    std::minstd_rand random(seed);
    while (!stop.stop_requested()) {
      try {
        lease_for_a_moment(call, ledger, random);
      } catch (...) {
        if (finding_of_current_exception().code != Code::daemon_down) fail_with_current_exception();
        std::this_thread::sleep_for(5ms);
      }
    }
  };
  std::vector<std::jthread> steps;
  for (int seed = 1; seed <= call.number(1); ++seed) steps.emplace_back(keep_leasing, seed);
  int received = 0;
  ::sigwait(&stop_signal, &received);
  steps.clear();
  say(std::to_string(ledger.leases));
}

void repeat(const ClientCall& call) {
  std::vector<double> times(call.number(1));
  for (double& took : times) {
    took = call.words.at(2) == "launch"
               ? milliseconds_for([&] { call.launch({.slots = 8}); })
               : milliseconds_for([&] { ask_for_status(call.socket, Deadline(20s)); });
  }
  std::sort(times.begin(), times.end());
  say(text("{:.2f} {:.2f}", times.at(times.size() / 2), times.back()));
}

std::string garbage(std::minstd_rand& random) {
  std::string bytes(1 + random() % (2 * max_request_bytes), '[');
  if (random() % 4 != 0)
    std::generate(bytes.begin(), bytes.end(), [&] { return static_cast<char>(random()); });
  return bytes;
}

void stall(const ClientCall& call) {
  const std::string& manner = call.words.at(2);
  const std::string request = encode_query(StatusQuery{});
  std::minstd_rand random;
  std::vector<Descriptor> links(call.number(1));
  for (Descriptor& link : links) {
    link = connect_locally(call.socket, Deadline(20s));
    if (!link) throw std::runtime_error("cannot connect: " + describe_errno(errno));
    if (manner == "half") send_with_descriptor(link.get(), request.substr(0, request.size() / 2), -1);
    if (manner == "deaf") send_with_descriptor(link.get(), request, -1);
    if (manner == "garbage") send_with_descriptor(link.get(), garbage(random), -1);
  }
  say("ready");
  ::pause();
}

[[noreturn]] void flood(const ClientCall& call) {
  std::minstd_rand random;
  say("ready");
  for (;;) send_with_descriptor(connect_locally(call.socket, Deadline(1s)).get(), garbage(random), -1);
}

[[noreturn]] void knock(const ClientCall& call) {
  say("ready");
  for (;;) connect_locally(call.socket, Deadline(1s));
}

// A connection stays in the queue after its client has closed it.
void fill_queue(const ClientCall& call) {
  int queued = 0;
  while (connect_locally(call.socket, Deadline(0ms))) ++queued;
  if (errno != EAGAIN) throw std::runtime_error("cannot connect: " + describe_errno(errno));
  say(std::to_string(queued));
}

}  // namespace
}  // namespace presto

int main(int argc, char** argv) {
  using namespace presto;
  const std::map<std::string, void (*)(const ClientCall&)> commands{
      {"lease", lease}, {"hold", lease},  {"burst", burst}, {"churn", churn},          {"repeat", repeat},
      {"stall", stall}, {"flood", flood}, {"knock", knock}, {"fill-queue", fill_queue}};
  if (argc < 3 || !commands.contains(argv[2])) {
    write_all(STDERR_FILENO, usage);
    return 2;
  }
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  try {
    commands.at(argv[2])({argv[1], {argv + 2, argv + argc}});
  } catch (...) {
    fail_with_current_exception();
  }
}
