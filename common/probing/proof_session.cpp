#include "common/probing/proof_session.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/judgement/judgement.hpp"
#include "common/model/ports.hpp"
#include "common/probing/gpu_surroundings.hpp"
#include "common/probing/port_trial.hpp"
#include "common/probing/probe_environment.hpp"
#include "common/probing/probe_faults.hpp"
#include "common/probing/probe_messages.hpp"
#include "common/system/counter_files.hpp"
#include "common/system/random.hpp"
#include "common/worker/ucx_profile.hpp"
#include "common/worker/worker_environment.hpp"

namespace presto {
namespace {

using namespace std::chrono_literals;

constexpr const char* leave_proof_out = "--presto-verify=node leaves the proof out.";

Finding for_slots(Finding finding, const IdSet& slots) {
  finding.slots = slots;
  return finding;
}

// What an answer leaves out must not count as passed.
bool is_whole(const ListenAnswer& answer, std::size_t ports) {
  return !answer.start_error.empty() || answer.listener_errors.size() == ports;
}

bool is_whole(const DialAnswer& answer, std::size_t legs) {
  return answer.legs.size() == legs;
}

int in_milliseconds(std::chrono::milliseconds time) {
  return static_cast<int>(time.count());
}

}  // namespace

ProofSession::ProofSession(const ProbeProgram& program, ProofRequest request, const Round& round,
                           IdleProbes idle)
    : request_(std::move(request)),
      node_(proof_node_of(request_.node, request_.fabric, request_.slots, round.distance == 0)) {
  node_.token = random_bits();
  const std::vector<int> groups = node_.groups();
  for (int slot = 0; request_.fabric != Fabric::off && slot < std::ssize(groups); ++slot) {
    if (groups[slot] == slot) probes_.emplace_back().group = slot;
    std::ranges::find(probes_, groups[slot], &GroupProbe::group)->slots.insert(slot);
  }
  for (GroupProbe& probe : probes_) {
    probe.process = std::move(idle[probe.group]);
    start_probe(program, probe, round);
    if (node_.slots[probe.group].has_gpu && node_.gpu_obstacle.empty())
      node_.gpu_obstacle = obstacle_to_peers(request_.slots[probe.group].gpu->pci);
  }
  node_.spare_port = port_of(plain_listeners_.emplace_back(listen_on_every_address(0)));
  for (const Slot& slot : request_.slots) {
    if (plain_listeners_.emplace_back(listen_at({slot.address, slot.http_port}))) continue;
    start_faults_ += cannot_listen(Code::port_busy, "HTTP", describe_errno(errno)).for_slot(slot.index);
  }
}

ProofSession::~ProofSession() {
  dismiss();
}

void ProofSession::dismiss() {
  plain_listeners_.clear();
  for (GroupProbe& probe : probes_) {
    if (probe.process) ::shutdown(probe.process->channel().descriptor(), SHUT_WR);
  }
}

void ProofSession::start_probe(const ProbeProgram& program, GroupProbe& probe, const Round& round) {
  Slot slot = request_.slots.at(probe.group);
  const auto all_rails = std::max<std::ptrdiff_t>(std::ssize(slot.rails), 1);
  slot.rails = round.rails_in_use(slot.rails);
  slot.extra_paths = static_cast<int>(slot.extra_paths * std::ssize(slot.rails) / all_rails);
  Environment environment = slot_environment(request_.fabric, slot, request_.site, request_.users);
  environment.insert(request_.inherited.begin(), request_.inherited.end());
  listens_on_tcp_ =
      sets_up_over_tcp_alone(value_of(environment, "UCX_SOCKADDR_TLS_PRIORITY"), request_.fabric);
  uses_ephemeral_ports_ = listens_on_tcp_ && !environment.contains("UCX_TCP_PORT_RANGE");
  manner_ = exchange_manner(request_.fabric, slot.gpu.has_value(), request_.config, environment);
  ListenOrder order{.fabric = request_.fabric,
                    .worker_command = request_.worker_command,
                    .token = node_.token,
                    .handles_peer_errors = manner_.handles_peer_errors};
  if (node_.slots[probe.group].has_gpu) order.gpu = {slot.gpu->pci, manner_.gpu_memory};
  for (const int member : probe.slots) {
    order.ports.push_back(request_.slots[member].http_port + ucx_port_offset);
    if (request_.bind) order.cpus |= request_.slots[member].cpus;
  }
  environment = slot_probe_environment(request_.fabric, order.gpu.has_value(), std::move(environment));
  std::optional<Environment> changes;
  if (probe.process) {
    changes = order.gpu ? changes_before_ucx(probe.process->environment(), environment)
                        : changes_for_new_context(probe.process->environment(), environment);
  }
  if (changes) {
    order.variables = *changes;
  } else {
    probe.process = std::make_unique<ProbeProcess>(program, environment, order.gpu ? gpu_probe_patience : 2s);
  }
  probe.asked = order.ports.size();
  probe.process->channel().send(encode_line(order));
}

template <typename Answer>
std::optional<Answer> ProofSession::await_answer(GroupProbe& probe, const char* doing,
                                                 const Deadline& deadline, Findings& faults) {
  LineChannel& channel = probe.process->channel();
  const std::optional<std::string> line = channel.receive(deadline);
  std::optional<Answer> answer = decode_line<Answer>(line.value_or(""));
  if (answer && is_whole(*answer, probe.asked)) return answer;
  if (line) {
    faults += for_slots(garbled_answer("the probe"), probe.slots);
  } else if (!channel.ended()) {
    faults += for_slots(explain_probe_hang(doing, deadline.allowed_seconds(), leave_proof_out), probe.slots);
  } else {
    const std::optional<int> status = probe.process->end();
    faults += for_slots(explain_probe_end(status, probe.process->last_words(), doing,
                                          request_.slots[probe.group].rails.size(), leave_proof_out),
                        probe.slots);
  }
  return std::nullopt;
}

ProofNode ProofSession::await_listening(const Deadline& deadline, Findings& faults) {
  Findings own = start_faults_;
  for (GroupProbe& probe : probes_) {
    const auto answer = await_answer<ListenAnswer>(probe, "starting UCX as a worker would", deadline, own);
    if (!answer) continue;
    if (!answer->start_error.empty()) {
      own += for_slots(
          ucx_does_not_start(Code::fabric_setup_failed,
                             "UCX does not start with the slot's variables: " + answer->start_error),
          probe.slots);
    }
    for (std::size_t i = 0; i < answer->listener_errors.size(); ++i) {
      if (answer->listener_errors[i].empty()) continue;
      own += cannot_listen(Code::ucx_listener_failed, "UCX", answer->listener_errors[i])
                 .for_slot(probe.slots.ids()[i]);
    }
  }
  // Now, as another node may begin a round before this one does.
  for (const Slot& slot : is_rdma(request_.fabric) ? request_.slots : std::vector<Slot>{}) {
    for (const std::string& rail : slot.rails) {
      if (std::ranges::count(baseline_, rail, &RailReading::rail) == 0)
        baseline_.push_back(
            {.rail = rail, .counted = read_rail_counters(rail), .rate_gbps = read_rail_rate(rail)});
    }
  }
  faults += own;
  return has_error(own) ? ProofNode{.name = node_.name} : node_;
}

// Counters lag, so they are read until they show the payload.
std::vector<RailReading> ProofSession::read_rails(const Round& round, const std::vector<Leg>& incoming,
                                                  const Deadline& lag) {
  std::vector<RailReading> readings = baseline_;
  for (const Leg& leg : incoming) {
    const std::vector<std::string> rails = round.rails_in_use(node_.slots[leg.to_slot].rails);
    for (RailReading& reading : readings) {
      if (std::ranges::count(rails, reading.rail) > 0)
        reading.expected_bytes += leg.payload_bytes / rails.size();
    }
  }
  for (std::size_t i = 0; i < readings.size(); ++i) {
    RailCounters now;
    for (;; ::usleep(2000)) {
      now = read_rail_counters(readings[i].rail);
      readings[i].counted = now - baseline_[i].counted;
      if (!readings[i].has_counters() || readings[i].shows_payload() || lag.passed()) break;
    }
    baseline_[i].counted = now;
  }
  return readings;
}

// The probes give up after `most`.
std::vector<LegResult> ProofSession::send_legs(const Round& round, const ProofNode& target,
                                               const std::vector<Leg>& outgoing,
                                               const std::vector<Leg>& incoming,
                                               std::chrono::milliseconds timeout,
                                               std::chrono::milliseconds most, Findings& faults) {
  const bool is_local = &target == &node_;
  const std::chrono::milliseconds quiet = std::min<std::chrono::milliseconds>(timeout / 5, 20s);
  const Deadline answers(most + timeout / 20);
  for (GroupProbe& probe : probes_) {
    DialOrder order{.token = target.token,
                    .callers = static_cast<int>(std::ranges::count_if(
                        incoming, [&](const Leg& leg) { return probe.slots.contains(leg.to_slot); })),
                    .timed_milliseconds = round.timed_milliseconds,
                    .quiet_milliseconds = in_milliseconds(quiet),
                    .most_milliseconds = in_milliseconds(most)};
    const std::uint64_t timed_bytes = (round.timed_megabytes * node_.slots[probe.group].rails.size()) << 20U;
    for (const Leg& leg : outgoing) {
      const ProofSlot& to = target.slots[leg.to_slot];
      if (leg.from_slot == probe.group)
        order.dials.push_back({leg.from_slot, leg.to_slot, to.address, to.http_port + ucx_port_offset,
                               leg.payload_bytes, leg.timed ? timed_bytes : 0, is_local,
                               is_local && manner_.by_worker_address_within_node});
    }
    probe.asked = order.dials.size();
    probe.process->channel().send(encode_line(order));
  }
  PortTrial ports(target, outgoing, Deadline(quiet));
  if (uses_ephemeral_ports_ && !is_local)
    ports.try_spare_port(Deadline(std::min<std::chrono::milliseconds>(quiet, 500ms)));

  std::vector<LegResult> legs;
  std::ptrdiff_t served = 0;
  for (GroupProbe& probe : probes_) {
    const DialAnswer answer =
        await_answer<DialAnswer>(probe, "proving the fabric", answers, faults).value_or(DialAnswer{});
    legs.insert(legs.end(), answer.legs.begin(), answer.legs.end());
    served += answer.served;
    if (std::chrono::milliseconds(answer.pause_milliseconds) >=
        std::max<std::chrono::milliseconds>(quiet * 2 / 3, 2s))
      pause_seconds_ = std::max(pause_seconds_, answer.pause_milliseconds / 1000);
  }
  if (request_.fabric == Fabric::off) {
    for (const Leg& leg : outgoing) legs.push_back({leg.from_slot, leg.to_slot, LegOutcome::passed});
  }
  ports.explain(legs, listens_on_tcp_, Deadline(std::min<std::chrono::milliseconds>(timeout / 15, 3s)));
  all_arrived_ = served >= std::ssize(incoming);
  return legs;
}

NodeResult ProofSession::try_legs(const Round& round, const ProofNode& target, const ProofNode& source,
                                  std::chrono::milliseconds timeout) {
  const Deadline end(timeout / 2);
  const std::vector<Leg> incoming = legs_between(source, node_, round);
  NodeResult result;
  if (round.distance != 0) {
    result.legs = send_legs(round, target, legs_between(node_, target, round), incoming, timeout, timeout / 2,
                            result.faults);
    result.rails =
        read_rails(round, incoming,
                   Deadline(all_arrived_ ? std::min<std::chrono::milliseconds>(timeout / 30, 1s) : 0ms));
  }
  result.pause_seconds = std::exchange(pause_seconds_, 0);
  // Only now, as they would move the rails' counters too.
  const std::vector<Leg> local = round.within_nodes ? legs_within(node_) : std::vector<Leg>{};
  const auto has_failed = [](const LegResult& leg) { return leg.outcome != LegOutcome::passed; };
  if (local.empty() || has_error(result.faults) || std::ranges::any_of(result.legs, has_failed))
    return result;
  result.local_legs =
      send_legs(round, node_, local, local, timeout,
                std::max(std::chrono::milliseconds(end.milliseconds_left()), timeout / 8), result.faults);
  result.pause_seconds = std::max(result.pause_seconds, std::exchange(pause_seconds_, 0));
  std::vector<RailReading> readings = read_rails(round, {}, Deadline(0ms));
  if (round.distance == 0) result.rails = std::move(readings);
  return result;
}

}  // namespace presto
