#include "helperd/probe/rail_trial.hpp"

#include <sched.h>
#include <sys/random.h>
#include <unistd.h>

#include <charconv>
#include <cstdlib>
#include <list>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/judgement/judgement.hpp"
#include "common/system/counter_files.hpp"
#include "common/worker/ucx_profile.hpp"
#include "helperd/probe/node_checks.hpp"
#include "helperd/probe/payload_stream.hpp"

namespace presto {
namespace {

using namespace std::chrono_literals;

// Those of the workers' transports that are the fabric's, so that UCX has nothing to fall back to.
std::string forced_transports(Fabric fabric) {
  if (!is_rdma(fabric)) return "tcp";
  if (fabric == Fabric::efa) return "srd";
  const char* workers = std::getenv("UCX_TLS");
  if (workers == nullptr || workers[0] == '^') return "ib";
  std::vector<std::string> names = split(workers, ',');
  std::erase_if(names,
                [&](const std::string& name) { return name == "all" || !transports_admit(name, fabric); });
  // Workers can set up rc over TCP. Here it needs ud for that.
  return names.empty() ? "ib" : join(names, ",") + ",ud_verbs:aux";
}

// The payload is in host memory, and starting CUDA in each rail's process would cost the launch seconds.
std::string modules_without_cuda() {
  const char* workers = std::getenv("UCX_MODULES");
  const std::string modules = workers != nullptr ? workers : "";
  if (modules.starts_with('^')) return modules + ",cuda,gda";
  std::vector<std::string> names = split(modules, ',');
  std::erase_if(names, [](const std::string& name) { return name == "cuda" || name == "gda"; });
  return names.empty() || modules == "all" || modules == "*" ? "^cuda,gda" : join(names, ",");
}

std::vector<unsigned char> from_hexadecimal(const std::string& digits) {
  std::vector<unsigned char> bytes(digits.size() / 2);
  for (std::size_t i = 0; i < bytes.size(); ++i)
    std::from_chars(&digits[2 * i], &digits[2 * i + 2], bytes[i], 16);
  return bytes;
}

struct IncomingLeg {
  LineChannel channel;
  std::optional<PayloadStream> payload;
  std::optional<RailEnd> neighbour;
};

struct OutgoingLeg {
  ControlCall call;
  bool welcomed = false;
  std::optional<PayloadStream> payload;
  std::optional<RailEnd> neighbour;
};

class RailTrial {
 public:
  RailTrial(Fabric fabric, const std::string& rail, const WorkerLibraries& libraries, Doorway doorway);
  RailProof run(const RailTask& task);

 private:
  // Keeps all legs moving until `done`, until nothing has happened for `patience`, or until `end`.
  template <typename Done>
  void work_until(std::chrono::milliseconds patience, const Deadline& end, Done done);
  bool advance(IncomingLeg& leg);
  bool advance(OutgoingLeg& leg);
  bool admit_caller();
  void start_sending(OutgoingLeg& leg, const Welcome& welcome);
  void await_payloads(std::chrono::milliseconds patience, const Deadline& end);
  void sum_up_payloads();
  void swap_reports(std::chrono::milliseconds patience, const Deadline& end);

  Fabric fabric_;
  Doorway doorway_;
  std::optional<Ucx> ucx_;
  ucp_worker_h worker_ = nullptr;
  std::string address_;
  RailTask task_;
  std::list<IncomingLeg> incoming_;
  std::list<OutgoingLeg> outgoing_;
  RailProof proof_;
};

RailTrial::RailTrial(Fabric fabric, const std::string& rail, const WorkerLibraries& libraries,
                     Doorway doorway)
    : fabric_(fabric), doorway_(std::move(doorway)), proof_{.rail = rail} {
  proof_.here.rate_gbps = rate_of_rail(rail);
  ::setenv("UCX_TLS", forced_transports(fabric).c_str(), 1);
  ::setenv("UCX_MODULES", modules_without_cuda().c_str(), 1);
  ::setenv("UCX_NET_DEVICES", rail.c_str(), 1);
  try {
    ucx_.emplace(libraries);
    ucp_worker_h worker = ucx_->make_worker(ucx_->make_context());
    ucp_address_t* address = nullptr;
    std::size_t size = 0;
    ucx_->require(ucx_->ucp_worker_get_address(worker, &address, &size));
    for (std::size_t i = 0; i < size; ++i)
      address_ += text("{:02x}", reinterpret_cast<unsigned char*>(address)[i]);
    worker_ = worker;
  } catch (const std::runtime_error& error) {
    proof_.here.setup_error = error.what();
  }
}

bool RailTrial::admit_caller() {
  if (std::ssize(incoming_) >= task_.callers) return false;
  std::optional<Visitor> visitor = doorway_.admit();
  if (!visitor) return false;
  IncomingLeg& leg = incoming_.emplace_back(IncomingLeg{std::move(visitor->channel)});
  const Welcome welcome{address_, random_word()};
  if (worker_ != nullptr) {
    leg.payload.emplace(*ucx_, worker_, nullptr, welcome.tag,
                        std::clamp(visitor->greeting.megabytes, 1, max_proof_megabytes));
  }
  leg.channel.send(encode_line(welcome));
  return true;
}

void RailTrial::start_sending(OutgoingLeg& leg, const Welcome& welcome) {
  if (worker_ == nullptr || welcome.ucx_address.empty()) return;
  const std::vector<unsigned char> address = from_hexadecimal(welcome.ucx_address);
  // Without peer error handling, UCX aborts when a packet is lost for good. With it EFA loses RDMA read, so
  // its workers do without.
  const ucp_ep_params_t parameters{
      .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                    UCP_EP_PARAM_FIELD_ERR_HANDLER,
      .address = reinterpret_cast<const ucp_address_t*>(address.data()),
      .err_mode = fabric_ == Fabric::efa ? UCP_ERR_HANDLING_MODE_NONE : UCP_ERR_HANDLING_MODE_PEER,
      .err_handler = {[](void*, ucp_ep_h, ucs_status_t) {}, nullptr}};
  ucp_ep_h endpoint = nullptr;
  if (const ucs_status_t status = ucx_->ucp_ep_create(worker_, &parameters, &endpoint); status != UCS_OK) {
    proof_.here.transfer_error = ucx_->ucs_status_string(status);
    return;
  }
  leg.payload.emplace(*ucx_, worker_, endpoint, welcome.tag, task_.megabytes);
}

bool RailTrial::advance(IncomingLeg& leg) {
  if (const std::optional<std::string> line = leg.channel.receive())
    leg.neighbour = decode_line<RailEnd>(*line);
  return leg.payload && leg.payload->advance();
}

bool RailTrial::advance(OutgoingLeg& leg) {
  const std::optional<std::string> line = leg.call.receive();
  if (line && leg.welcomed) leg.neighbour = decode_line<RailEnd>(*line);
  if (line && !leg.welcomed) {
    leg.welcomed = true;
    start_sending(leg, decode_line<Welcome>(*line).value_or(Welcome{}));
    return true;
  }
  return leg.payload && leg.payload->advance();
}

template <typename Done>
void RailTrial::work_until(std::chrono::milliseconds patience, const Deadline& end, Done done) {
  Deadline stalled(patience);
  Deadline idle(1ms);
  while (!done() && !stalled.passed() && !end.passed()) {
    bool advanced = admit_caller();
    for (IncomingLeg& leg : incoming_) advanced |= advance(leg);
    for (OutgoingLeg& leg : outgoing_) advanced |= advance(leg);
    if (advanced) stalled = Deadline(patience);
    // EFA cannot wake a sleeper, so this polls: at full speed while packets move, and gently when none do.
    if ((worker_ != nullptr && ucx_->ucp_worker_progress(worker_) > 0) || advanced) {
      idle = Deadline(1ms);
    } else if (idle.passed()) {
      ::usleep(500);
    } else {
      ::sched_yield();
    }
  }
}

// A rail that is slow gets more time for as long as packets come in, unless their sender has given up.
void RailTrial::await_payloads(std::chrono::milliseconds patience, const Deadline& end) {
  const auto is_settled = [](const IncomingLeg& leg) {
    const bool sender_is_out = leg.channel.ended() || (leg.neighbour && !leg.neighbour->setup_error.empty());
    return sender_is_out || !leg.payload || leg.payload->complete() || !leg.payload->error().empty();
  };
  const auto has_hope = [&](const IncomingLeg& leg) {
    return !is_settled(leg) && (!leg.neighbour || leg.neighbour->arrived);
  };
  RailCounters earlier;
  do {
    earlier = read_rail_counters(proof_.rail);
    work_until(patience, end, [&] { return std::ranges::all_of(incoming_, is_settled); });
  } while (!end.passed() && std::ranges::any_of(incoming_, has_hope) &&
           (read_rail_counters(proof_.rail) - earlier).received_packets.value_or(0) > 0);
}

void RailTrial::sum_up_payloads() {
  RailEnd& here = proof_.here;
  proof_.called = std::ssize(incoming_) == task_.callers;
  here.arrived = proof_.called && worker_ != nullptr;
  for (const IncomingLeg& leg : incoming_) {
    if (!leg.payload) continue;
    here.arrived = here.arrived && leg.payload->complete();
    here.intact = here.intact && leg.payload->intact();
    if (here.transfer_error.empty()) here.transfer_error = leg.payload->error();
    proof_.received_gbps += leg.payload->gigabits_per_second();
  }
  for (const OutgoingLeg& leg : outgoing_) {
    if (!leg.welcomed) proof_.control_error = leg.call.why_unanswered();
    if (leg.payload && here.transfer_error.empty()) here.transfer_error = leg.payload->error();
  }
}

// A neighbour's report also says that it needs our worker no more.
void RailTrial::swap_reports(std::chrono::milliseconds patience, const Deadline& end) {
  outgoing_.remove_if([](const OutgoingLeg& leg) { return !leg.welcomed; });
  task_.callers = 0;
  const std::string report = encode_line(proof_.here);
  for (IncomingLeg& leg : incoming_) leg.channel.send(report);
  for (OutgoingLeg& leg : outgoing_) leg.call.channel().send(report);
  work_until(patience, end, [&] {
    return std::ranges::all_of(incoming_,
                               [](const IncomingLeg& leg) { return leg.neighbour || leg.channel.ended(); }) &&
           std::ranges::all_of(
               outgoing_, [](const OutgoingLeg& leg) { return leg.neighbour || !leg.call.error().empty(); });
  });
  for (const IncomingLeg& leg : incoming_) proof_.neighbours.push_back(leg.neighbour);
  for (const OutgoingLeg& leg : outgoing_) proof_.neighbours.push_back(leg.neighbour);
}

RailProof RailTrial::run(const RailTask& task) {
  task_ = task;
  const ProofPatience patience(task.milliseconds);
  const Deadline end(std::chrono::milliseconds(task.milliseconds));
  const Deadline time_to_report(std::chrono::milliseconds(task.milliseconds) - patience.counters);
  const RailCounters before = read_rail_counters(proof_.rail);
  for (const Endpoint& endpoint : task.calls)
    outgoing_.push_back({ControlCall(endpoint, {task.next_token, task.megabytes})});

  work_until(patience.control, time_to_report, [&] {
    return std::ssize(incoming_) == task.callers &&
           std::ranges::all_of(
               outgoing_, [](const OutgoingLeg& leg) { return leg.welcomed || !leg.call.error().empty(); });
  });
  await_payloads(patience.payload, time_to_report);
  sum_up_payloads();
  work_until(patience.counters, end, [&] {
    const RailCounters& counted = proof_.here.counted = read_rail_counters(proof_.rail) - before;
    return !proof_.here.arrived || counters_show_payload(counted) ||
           (!counted.received_bytes && !counted.received_packets);
  });
  swap_reports(patience.neighbours, end);
  return proof_;
}

}  // namespace

ProofPatience::ProofPatience(int milliseconds) {
  const auto scaled = [&](int seconds) {
    return std::chrono::milliseconds(seconds * std::min(milliseconds / 12, 2000));
  };
  door = scaled(4);
  control = scaled(6);
  payload = scaled(7);
  counters = scaled(2);
  neighbours = door + control + payload + counters;
}

std::uint64_t random_word() {
  std::uint64_t word = 0;
  if (::getrandom(&word, sizeof word, 0) < 0) throw std::runtime_error("getrandom: " + describe_errno(errno));
  return word;
}

void serve_rail(Fabric fabric, const std::string& rail, const WorkerLibraries& libraries, Doorway doorway,
                LineChannel& parent) {
  RailTrial trial(fabric, rail, libraries, std::move(doorway));
  parent.send("ready");
  const std::optional<RailTask> task = decode_line<RailTask>(parent.receive(Deadline(24h)).value_or(""));
  if (task) parent.send(encode_line(trial.run(*task)));
  // Here, and not after the trial's buffers are gone: UCX's own thread may still be using them.
  ::_exit(0);
}

}  // namespace presto
