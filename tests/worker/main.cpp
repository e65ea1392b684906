// A stand-in for a native Presto worker, on real UCX. It keeps to docs/worker-contract.md, by its PRESTO_*
// variables and by the config in $PRESTO_ETC_DIR if there is one.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <numeric>

#include "common/base/environment.hpp"
#include "common/base/format.hpp"
#include "common/base/id_set.hpp"
#include "common/base/strings.hpp"
#include "common/model/ports.hpp"
#include "common/run_folder/run_folder.hpp"
#include "common/step/step_file.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/files.hpp"
#include "common/worker/worker_contract.hpp"
#include "tests/worker/exchange_server.hpp"
#include "tests/worker/payload_memory.hpp"

namespace presto {
namespace {

constexpr const char* worker_usage = R"(usage: ucx-worker serve [IGNORED...]
       ucx-worker exchange DIR [OPTION VALUE]...

`serve` listens until SIGTERM. `exchange` dials every other worker of DIR/step.json by socket address, sends
each a payload, and checks every byte of theirs.

  --megabytes N                 the size of a payload, up to 4096; default 1
  --only ID,ID...               only these workers take part
  --memory host|cuda|cuda-pool  where the payloads lie; the GPU is the made-up one
  --errors on|off               UCX's peer error handling; default as in Presto
  --wakeup on|off               UCX's wakeup feature; default off, unless the config asks for it
  --patience SECONDS            for each wait; default 120
)";

struct ExchangeOrder {
  std::string run_folder;
  std::size_t megabytes = 1;
  IdSet only;
  PayloadMemory memory = PayloadMemory::host;
  std::optional<bool> errors;
  std::optional<bool> wakeup;
  ExchangeSettings settings;
};

std::string required_variable(const std::string& name) {
  std::string value = value_of(parse_environment(environ), name);
  if (value.empty()) throw std::runtime_error(name + " is not set");
  return value;
}

PortAddress own_port(const std::string& port_variable) {
  return {required_variable("PRESTO_INTERNAL_ADDRESS"), std::stoi(required_variable(port_variable))};
}

// The first of two equal keys wins.
ExchangeManner manner_of(const Worker& own) {
  const Environment environment = parse_environment(environ);
  const std::string path = value_of(environment, "PRESTO_ETC_DIR") + "/config.properties";
  Settings config;
  for (const std::string& line : split(read_file(path, 1U << 20U).value_or(""), '\n'))
    config.try_emplace(line.substr(0, line.find('=')), line.substr(line.find('=') + 1));
  return exchange_manner(own.fabric, own.slot.gpu.has_value(), config, environment);
}

// It names both ends, so a payload that reaches the wrong listener is not taken.
ucp_tag_t tag_between(const Worker& from, const Worker& to) {
  return static_cast<ucp_tag_t>(from.id) << 32U | static_cast<ucp_tag_t>(to.id);
}

std::uint32_t first_word_of(const Worker& sender) {
  return static_cast<std::uint32_t>(sender.id + 1) << 20U;
}

bool is_payload_of(const Worker& sender, std::span<const std::uint32_t> words) {
  std::uint32_t expected = first_word_of(sender);
  return std::ranges::all_of(words, [&](std::uint32_t word) { return word == expected++; });
}

std::string describe_peer(const Worker& peer) {
  return text("worker {} on {} at {}", peer.id, peer.node, peer.slot.address);
}

void exchange_with(const std::vector<Worker>& peers, const Worker& own, ExchangeOrder order) {
  const std::span<std::uint32_t> outgoing = allocate_payload(order.memory, order.megabytes);
  std::iota(outgoing.begin(), outgoing.end(), first_word_of(own));
  const ExchangeManner manner = manner_of(own);
  order.settings.peer_error_handling = order.errors.value_or(manner.handles_peer_errors);
  order.settings.wakeup = order.wakeup.value_or(manner.asks_for_wakeup);
  ExchangeServer server(own_port("PRESTO_UCX_PORT").port, order.settings);
  serve_http(own_port("PRESTO_HTTP_PORT"));  // second, so that a worker which answers HTTP can be dialled

  for (const Worker& peer : peers) {
    server.progress_until(
        [&] {
          return is_listening({peer.slot.address, peer.slot.http_port});
        },
        "waiting for " + describe_peer(peer));
    const PortAddress listener{peer.slot.address, peer.slot.http_port + ucx_port_offset};
    if (manner.by_worker_address_within_node && peer.node == own.node) {
      server.send_worker_address(listener, tag_between(own, peer), "greeting " + describe_peer(peer));
    } else {
      server.send(listener, tag_between(own, peer), outgoing, "sending to " + describe_peer(peer));
    }
  }
  for (const Worker& peer : peers) {
    if (!manner.by_worker_address_within_node || peer.node != own.node) continue;
    server.send_by_worker_address(tag_between(peer, own), tag_between(own, peer), outgoing,
                                  "sending to " + describe_peer(peer));
  }
  std::vector<std::span<std::uint32_t>> incoming;
  for (const Worker& peer : peers) {
    incoming.push_back(allocate_payload(order.memory, order.megabytes));
    server.receive(tag_between(peer, own), incoming.back(), "receiving from " + describe_peer(peer));
  }
  server.finish_transfers();
  for (std::size_t i = 0; i < peers.size(); ++i) {
    if (!is_payload_of(peers[i], incoming[i]))
      throw std::runtime_error("the payload of " + describe_peer(peers[i]) + " arrived damaged");
  }

  // Nobody leaves while another still needs them.
  for (const Worker& peer : peers) {
    server.progress_until(
        [&] {
          return tell_finished({peer.slot.address, peer.slot.http_port});
        },
        "taking leave of " + describe_peer(peer));
  }
  server.progress_until([&] { return finished_peers() == std::ssize(peers); },
                        "waiting for the others to finish");
}

void exchange(const ExchangeOrder& order) {
  const int id = std::stoi(required_variable("PRESTO_WORKER_ID"));
  const auto takes_part = [&](int worker) { return order.only.empty() || order.only.contains(worker); };
  if (!takes_part(id)) return;
  std::vector<Worker> peers = read_step_file(order.run_folder + "/step.json").workers;
  const auto found = std::ranges::find(peers, id, &Worker::id);
  if (found == peers.end()) throw std::runtime_error(text("step.json has no worker {}", id));
  const Worker own = std::move(*found);
  peers.erase(found);
  std::erase_if(peers, [&](const Worker& peer) { return !takes_part(peer.id); });
  exchange_with(peers, own, order);
  std::fflush(nullptr);  // UCX's log
  write_all(STDOUT_FILENO,
            text("worker {} on {} exchanged {} MiB intact with {}{}\n", id, own.node, order.megabytes,
                 counted(peers.size(), "worker"), describe_effort(order.memory)));
}

[[noreturn]] void serve() {
  std::signal(SIGTERM, [](int) { ::_exit(0); });
  ExchangeServer server(own_port("PRESTO_UCX_PORT").port, {});
  serve_http(own_port("PRESTO_HTTP_PORT"));
  for (;;) server.progress();
}

bool take_option(ExchangeOrder& order, const std::string& name, const std::string& value) {
  const std::int64_t number = parse_integer(value).value_or(0);
  const bool is_switch = value == "on" || value == "off";
  if (name == "--megabytes" && number >= 1 && number <= 4096) {
    order.megabytes = static_cast<std::size_t>(number);
  } else if (name == "--patience" && number >= 1) {
    order.settings.patience = std::chrono::seconds(number);
  } else if (name == "--only") {
    for (const std::string& id : split(value, ',')) order.only.insert(std::stoi(id));
  } else if (name == "--memory" && (value == "cuda" || value == "cuda-pool")) {
    order.memory = value == "cuda" ? PayloadMemory::cuda : PayloadMemory::cuda_pool;
  } else if (name == "--errors" && is_switch) {
    order.errors = value == "on";
  } else if (name == "--wakeup" && is_switch) {
    order.wakeup = value == "on";
  } else {
    return name == "--memory" && value == "host";
  }
  return true;
}

int run_worker(const std::vector<std::string>& words) {
  if (!words.empty() && words[0] == "serve") serve();
  bool understood = !words.empty() && words[0] == "exchange" && words.size() % 2 == 0;
  ExchangeOrder order{.run_folder = understood ? words[1] : ""};
  for (std::size_t i = 2; understood && i < words.size(); i += 2) {
    understood = take_option(order, words[i], words[i + 1]);
  }
  if (!understood) {
    write_all(STDERR_FILENO, worker_usage);
    return 2;
  }
  exchange(order);
  return 0;
}

}  // namespace
}  // namespace presto

// It ends with _exit, as UCX's thread and the one for HTTP are still at work.
int main(int argc, char** argv) {
  try {
    ::_exit(presto::run_worker({argv + 1, argv + argc}));
  } catch (const std::exception& error) {
    std::fflush(nullptr);
    presto::write_all(STDERR_FILENO, presto::text("ucx-worker: {}\n", error.what()));
    ::_exit(1);
  }
}
