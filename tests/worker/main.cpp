// A stand-in for a native Presto worker, on real UCX. By its PRESTO_* variables it listens for UCX and
// answers HTTP.
//
//   ucx-worker serve [IGNORED...]             until SIGTERM
//   ucx-worker exchange DIR [--megabytes N]   sends to a worker of DIR/step.json on the next node, receives
//                                             from one on the previous, and checks every byte
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <numeric>
#include <thread>

#include "common/base/environment.hpp"
#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/ports.hpp"
#include "common/probing/tcp_control.hpp"
#include "common/run_folder/run_folder.hpp"
#include "common/step/step_file.hpp"
#include "tests/worker/exchange_server.hpp"

namespace presto {
namespace {

using namespace std::chrono_literals;

constexpr ucp_tag_t payload_tag = 1;
constexpr ucp_tag_t receipt_tag = 2;

struct Peer {
  int id = 0;
  std::string node;
  Endpoint http;
  Endpoint ucx;
};

std::string required_variable(const std::string& name) {
  std::string value = value_of(parse_environment(environ), name);
  if (value.empty()) throw std::runtime_error(name + " is not set");
  return value;
}

Endpoint own_endpoint(const std::string& port_variable) {
  return {required_variable("PRESTO_INTERNAL_ADDRESS"), std::stoi(required_variable(port_variable))};
}

void answer_http(const Descriptor& listener) {
  for (;;) {
    wait_until_ready(listener.get(), POLLIN, Deadline(1h));
    LineChannel client{Descriptor(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC))};
    const Deadline deadline(2s);
    std::optional<std::string> line;
    do line = client.receive(deadline);
    while (line && !trim(*line).empty());
    if (line) client.send("HTTP/1.1 200 OK\r\nContent-Length: 3\r\nConnection: close\r\n\r\n{}");
  }
}

// After the UCX listener, so that a worker which answers HTTP can be dialled.
void start_http() {
  Descriptor listener = listen_at(own_endpoint("PRESTO_HTTP_PORT"));
  if (!listener) throw std::runtime_error("listening for HTTP: " + describe_errno(errno));
  std::thread(answer_http, std::move(listener)).detach();
}

// The workers that have the same slot as `id` on their nodes; on a single node, all of them.
std::vector<Peer> ring_of(int id, const std::string& run_folder) {
  const std::vector<Worker> workers = read_step_file(run_folder + "/step.json").workers;
  const auto own = std::ranges::find(workers, id, &Worker::id);
  if (own == workers.end()) throw std::runtime_error(text("step.json has no worker {}", id));
  const bool one_node = std::ranges::count(workers, own->node, &Worker::node) == std::ssize(workers);
  std::vector<Peer> ring;
  for (const Worker& worker : workers) {
    const Slot& slot = worker.slot;
    if (!one_node && slot.index != own->slot.index) continue;
    ring.push_back({worker.id,
                    worker.node,
                    {slot.address, slot.http_port},
                    {slot.address, slot.http_port + ucx_port_offset}});
  }
  return ring;
}

std::vector<std::uint32_t> payload_of(const Peer& sender, std::size_t megabytes) {
  std::vector<std::uint32_t> words((megabytes << 20U) / sizeof(std::uint32_t));
  std::iota(words.begin(), words.end(), static_cast<std::uint32_t>(sender.id + 1) << 20U);
  return words;
}

void await_worker(ExchangeServer& server, const Peer& peer) {
  std::optional<ControlCall> call;
  Deadline next_try(0ms);
  server.progress_until(
      [&] {
        if (next_try.passed() && (!call || !call->error().empty())) {
          call.emplace(peer.http, Greeting{});
          next_try = Deadline(20ms);
        }
        call->receive();
        return call->connected();
      },
      text("waiting for worker {}", peer.id));
}

void exchange(const std::string& run_folder, std::size_t megabytes) {
  const int id = std::stoi(required_variable("PRESTO_WORKER_ID"));
  const std::vector<Peer> ring = ring_of(id, run_folder);
  const auto place = static_cast<std::size_t>(std::ranges::find(ring, id, &Peer::id) - ring.begin());
  const Peer& next = ring[(place + 1) % ring.size()];
  const Peer& previous = ring[(place + ring.size() - 1) % ring.size()];
  const std::vector<std::uint32_t> outgoing = payload_of(ring[place], megabytes);
  std::vector<std::uint32_t> incoming(outgoing.size());
  const std::vector<std::uint32_t> our_receipt(1);
  std::vector<std::uint32_t> their_receipt(1);

  ExchangeServer server(own_endpoint("PRESTO_UCX_PORT"));
  start_http();
  void* receiving = server.receive(payload_tag, incoming);
  await_worker(server, next);
  ucp_ep_h connection = server.connect(next.ucx);
  server.finish(server.send(connection, payload_tag, outgoing), text("sending to worker {}", next.id));
  server.finish(receiving, text("receiving from worker {}", previous.id));
  if (incoming != payload_of(previous, megabytes)) throw std::runtime_error("the payload arrived damaged");

  // Nobody leaves while another still needs them.
  void* receipting = server.send(server.caller(), receipt_tag, our_receipt);
  server.finish(server.receive(receipt_tag, their_receipt), "waiting for the receipt");
  server.disconnect(connection);
  server.progress_until([&] { return server.caller_left(); },
                        text("waiting for worker {} to leave", previous.id));
  if (UCS_PTR_IS_PTR(receipting)) ucp_request_free(receipting);
  write_all(
      STDOUT_FILENO,
      text("worker {} on {} sent {} MiB to worker {} on {} and received {} MiB intact from worker {} on {}\n",
           id, ring[place].node, megabytes, next.id, next.node, megabytes, previous.id, previous.node));
}

[[noreturn]] void serve() {
  std::signal(SIGTERM, [](int) { ::_exit(0); });
  ExchangeServer server(own_endpoint("PRESTO_UCX_PORT"));
  start_http();
  for (;; ::usleep(20000)) server.progress();
}

int run_worker(const std::vector<std::string>& words) {
  if (!words.empty() && words[0] == "serve") serve();
  const bool sized = words.size() == 4 && words[2] == "--megabytes";
  const std::int64_t megabytes = sized ? parse_integer(words[3]).value_or(0) : 1;
  if ((words.size() != 2 && !sized) || words[0] != "exchange" || megabytes < 1 || megabytes > 4096) {
    write_all(STDERR_FILENO, "usage: ucx-worker serve | ucx-worker exchange DIR [--megabytes 1..4096]\n");
    return 2;
  }
  exchange(words[1], static_cast<std::size_t>(megabytes));
  return 0;
}

}  // namespace
}  // namespace presto

// It ends with _exit, as UCX's thread and the one for HTTP are still at work.
int main(int argc, char** argv) {
  try {
    ::_exit(presto::run_worker({argv + 1, argv + argc}));
  } catch (const std::exception& error) {
    presto::write_all(STDERR_FILENO, presto::text("ucx-worker: {}\n", error.what()));
    ::_exit(1);
  }
}
