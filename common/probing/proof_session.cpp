#include "common/probing/proof_session.hpp"

#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include <system_error>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/ports.hpp"
#include "common/probing/memlock_exit.hpp"
#include "common/probing/port_trial.hpp"
#include "common/probing/probe_environment.hpp"
#include "common/probing/probe_messages.hpp"
#include "common/system/counter_files.hpp"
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

Finding cannot_listen(Code code, const std::string& what, const std::string& why) {
  return make_finding(code, text("{} on the slot's address: {}", what, why),
                      "See that the address is up and the port free (ss -ltnp), or choose others with "
                      "--presto-address and --presto-port.");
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
                           std::unique_ptr<ProbeProcess> idle)
    : request_(std::move(request)), node_(proof_node_of(request_.node, request_.fabric, request_.slots)) {
  if (::getrandom(&node_.token, sizeof node_.token, 0) < 0)
    throw std::system_error(errno, std::generic_category(), "getrandom");
  const std::vector<int> groups = node_.groups();
  for (int slot = 0; request_.fabric != Fabric::off && slot < std::ssize(groups); ++slot) {
    if (groups[slot] == slot) probes_.emplace_back().group = slot;
    std::ranges::find(probes_, groups[slot], &GroupProbe::group)->slots.insert(slot);
  }
  if (!probes_.empty()) probes_.front().process = std::move(idle);
  for (GroupProbe& probe : probes_) start_probe(program, probe, round);
  node_.spare_port = port_of(plain_listeners_.emplace_back(listen_on_every_address(0)));
  for (const Slot& slot : request_.slots) {
    if (plain_listeners_.emplace_back(listen_at({slot.address, slot.http_port}))) continue;
    start_faults_ += cannot_listen(Code::port_busy, "the HTTP port cannot be opened", describe_errno(errno))
                         .for_slot(slot.index);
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
  ListenOrder order{request_.fabric, request_.worker_command, node_.token, slot.address};
  for (const int member : probe.slots) {
    order.ports.push_back(request_.slots[member].http_port + ucx_port_offset);
    if (request_.bind) order.cpus |= request_.slots[member].cpus;
  }
  environment = slot_probe_environment(request_.fabric, std::move(environment));
  const auto changes =
      probe.process ? changes_for_new_context(probe.process->environment(), environment) : std::nullopt;
  if (changes) {
    order.variables = *changes;
  } else {
    probe.process = std::make_unique<ProbeProcess>(program, environment, 2s);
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
    return std::nullopt;
  }
  if (!channel.ended()) {
    faults += for_slots(make_finding(Code::probe_hung, text("the probe hung while {}", doing),
                                     text("A worker would probably hang there too. Read dmesg. If the node "
                                          "is only slow, raise --presto-timeout "
                                          "(presto-slots: --timeout). {}",
                                          leave_proof_out)),
                        probe.slots);
    return std::nullopt;
  }
  const std::optional<int> status = probe.process->end();
  const std::string words = probe.process->last_words();
  if (const auto exhausted = explain_memlock_exit(status, words, request_.slots[probe.group].rails.size())) {
    faults += for_slots(*exhausted, probe.slots);
    return std::nullopt;
  }
  faults += for_slots(
      make_finding(Code::probe_crashed,
                   text("the probe {} while {}{}", status ? describe_wait_status(*status) : "failed", doing,
                        words.empty() ? "" : ": " + words),
                   text("A worker would probably crash there too. Read dmesg. {}", leave_proof_out)),
      probe.slots);
  return std::nullopt;
}

ProofNode ProofSession::await_listening(const Deadline& deadline, Findings& faults) {
  Findings own = start_faults_;
  for (GroupProbe& probe : probes_) {
    const auto answer = await_answer<ListenAnswer>(probe, "starting UCX as a worker would", deadline, own);
    if (!answer) continue;
    if (!answer->start_error.empty()) {
      own += for_slots(
          make_finding(
              Code::fabric_setup_failed,
              "UCX does not start with the slot's variables: " + answer->start_error,
              "Check the UCX_* variables of the job, the UCX profile in helperd.toml and the memlock limit."),
          probe.slots);
    }
    for (std::size_t i = 0; i < answer->listener_errors.size(); ++i) {
      if (answer->listener_errors[i].empty()) continue;
      own += cannot_listen(Code::ucx_listener_failed, "UCX cannot listen", answer->listener_errors[i])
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

NodeResult ProofSession::try_legs(const Round& round, const ProofNode& target, const ProofNode& source,
                                  std::chrono::milliseconds timeout) {
  const std::vector<Leg> outgoing = legs_between(node_, target, round);
  const std::vector<Leg> incoming = legs_between(source, node_, round);
  const std::chrono::milliseconds quiet = std::min<std::chrono::milliseconds>(timeout / 5, 20s);
  const Deadline answers(timeout * 11 / 20);
  for (GroupProbe& probe : probes_) {
    DialOrder order{.token = target.token,
                    .callers = static_cast<int>(std::ranges::count_if(
                        incoming, [&](const Leg& leg) { return probe.slots.contains(leg.to_slot); })),
                    .timed_milliseconds = round.timed_milliseconds,
                    .quiet_milliseconds = in_milliseconds(quiet),
                    .most_milliseconds = in_milliseconds(timeout / 2)};
    const std::uint64_t timed_bytes = (round.timed_megabytes * node_.slots[probe.group].rails.size()) << 20U;
    for (const Leg& leg : outgoing) {
      const ProofSlot& to = target.slots[leg.to_slot];
      if (leg.from_slot == probe.group)
        order.dials.push_back({leg.from_slot, leg.to_slot, to.address, to.http_port + ucx_port_offset,
                               leg.payload_bytes, leg.timed ? timed_bytes : 0});
    }
    probe.asked = order.dials.size();
    probe.process->channel().send(encode_line(order));
  }
  PortTrial ports(target, outgoing, Deadline(quiet));
  if (uses_ephemeral_ports_)
    ports.try_spare_port(Deadline(std::min<std::chrono::milliseconds>(quiet, 500ms)));

  NodeResult result;
  std::ptrdiff_t served = 0;
  for (GroupProbe& probe : probes_) {
    const DialAnswer answer =
        await_answer<DialAnswer>(probe, "proving the fabric", answers, result.faults).value_or(DialAnswer{});
    result.legs.insert(result.legs.end(), answer.legs.begin(), answer.legs.end());
    served += answer.served;
  }
  if (request_.fabric == Fabric::off) {
    for (const Leg& leg : outgoing) result.legs.push_back({leg.from_slot, leg.to_slot, LegOutcome::passed});
  }
  ports.explain(result.legs, listens_on_tcp_,
                Deadline(std::min<std::chrono::milliseconds>(timeout / 15, 3s)));
  const bool all_arrived = served == std::ssize(incoming);
  result.rails = read_rails(
      round, incoming, Deadline(all_arrived ? std::min<std::chrono::milliseconds>(timeout / 30, 1s) : 0ms));
  return result;
}

}  // namespace presto
