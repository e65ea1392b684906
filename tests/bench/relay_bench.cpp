// srun's share of a proven launch: the product's relay and sockets, with a thread that plays the nodes over
// loopback. Each node has 8 slots on 4 rails with an address each, and sends what a real one would.
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <ctime>
#include <deque>
#include <thread>

#include "common/base/json.hpp"
#include "common/system/tcp_sockets.hpp"
#include "spank/srun/relay_sockets.hpp"
#include "tests/bench/figures.hpp"
#include "tests/fixtures/made_up_fabric.hpp"
#include "tests/fixtures/made_up_reports.hpp"

namespace presto {
namespace {

class BenchedSrun : private RelayHost {
 public:
  explicit BenchedSrun(int nodes)
      : sockets(nodes), relay({.nodes = nodes, .timeout = std::chrono::seconds(60)}, *this) {}

  RelaySockets sockets;
  Relay relay;

 private:
  void send(int peer, const SharedFrame& frame) override { sockets.send(peer, frame); }
  void tell_user(const std::string& lines) override { throw std::logic_error(lines); }
  void end_step() override { throw std::logic_error("the relay has ended the step"); }
  bool all_tasks_forked() override { return true; }
  std::set<std::string> nodes_with_tasks() override { return {}; }
  std::vector<std::string> node_names(const std::string& /*host_list*/) override { return {}; }
  bool job_is_suspended() override { return false; }
};

class PlayedNodes {
 public:
  PlayedNodes(int count, const RelaySockets& srun) : count_(count), srun_(srun) {}

  void launch() {
    const test::MadeUpFabric fabric;
    Proof proof;
    fabric.prove(proof);
    const std::string report = encode_report(test::made_up_report(0));
    const std::string contact = dump_json(fabric.node_of(0));
    const std::string result = dump_json(proof.rounds.at(0).nodes.at(0));

    std::deque<MessageSocket> greeters = call(to_srun::greet);
    std::deque<MessageSocket> leaders = call(to_srun::lead);
    ask(leaders, {to_srun::enter, "addresses", "10.100.10.100 10.101.10.100 10.102.10.100 10.103.10.100"});
    ask(leaders, {to_srun::get, "addresses"});
    ask(leaders, {to_srun::enter, "report", report, "contact", contact});
    for (const char* topic : {"report", name_topic, "contact"}) read_all(leaders.front(), topic);
    for (const char* neighbour : {"0", "1"}) ask(leaders, {to_srun::get, "contact", neighbour});
    ask(leaders, {to_srun::enter, "result", result});
    read_all(leaders.front(), "result");
    leaders.front().send({to_srun::start, ""});
    ask(leaders, {to_srun::enter});
    for (MessageSocket& greeter : greeters) answer_to(greeter);
    greeters.clear();
    leaders.clear();
    std::deque<MessageSocket> concluders = call(to_srun::conclude);
    ask(concluders, {to_srun::ended, "", "", ""});
  }

 private:
  static Message answer_to(MessageSocket& link) {
    return link.receive(Deadline(std::chrono::minutes(1))).value();
  }

  // With pauses, so that srun wakes for each message, which costs it most.
  static void ask(std::deque<MessageSocket>& links, const Message& request) {
    for (MessageSocket& link : links) {
      link.send(request);
      ::usleep(20);
    }
    for (MessageSocket& link : links) answer_to(link);
  }

  void read_all(MessageSocket& link, const char* topic) const {
    link.send({to_srun::get, topic});
    if (std::ssize(answer_to(link)) != count_ + 1) throw std::logic_error("a node's value is missing");
  }

  std::deque<MessageSocket> call(const char* role) const {
    std::deque<MessageSocket> links;
    for (int node = 0; node < count_; ++node) {
      Descriptor socket = start_connecting({"127.0.0.1", srun_.port()});
      if (await_connection(socket, Deadline(std::chrono::minutes(1))) != 0)
        throw std::runtime_error("no connection");
      send_without_delay(socket);
      MessageSocket& link = links.emplace_back(std::move(socket));
      link.send({srun_.secret()});
      link.send(
          {role, relay_version, std::to_string(node), text("n{}", node), "8", text("n[0-{}]", count_ - 1)});
    }
    return links;
  }

  int count_;
  const RelaySockets& srun_;
};

double own_cpu_milliseconds() {
  timespec used{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) * 1e3 + static_cast<double>(used.tv_nsec) / 1e6;
}

double milliseconds_to_relay(int nodes) {
  const double start = own_cpu_milliseconds();
  BenchedSrun srun(nodes);
  std::atomic<bool> has_ended = false;
  const std::jthread others([&] {
    PlayedNodes(nodes, srun.sockets).launch();
    has_ended = true;
    srun.sockets.interrupt();
  });
  while (!has_ended) {
    srun.sockets.serve(srun.relay, 100);
    srun.relay.settle();
  }
  if (!srun.relay.has_started_workers()) throw std::logic_error("the launch has no verdict");
  return own_cpu_milliseconds() - start;
}

bool run_relay_bench() {
  constexpr int rounds = 9;
  std::vector<double> small;
  std::vector<double> large;
  for (int round = 0; round < rounds; ++round) {
    small.push_back(milliseconds_to_relay(100));
    large.push_back(milliseconds_to_relay(1000));
  }
  const bool met = print_goal("srun's CPU time for 1,000 nodes x 8 slots", median_of(large), 1000, "ms");
  return print_goal("that, against 100 nodes", median_of(large) / median_of(small), 12, "x") && met;
}

}  // namespace
}  // namespace presto

int main() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  return presto::run_relay_bench() ? 0 : 1;
}
