#include <netdb.h>
#include <unistd.h>

#include <array>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/probing/tcp_control.hpp"
#include "helperd/cli/node_trial.hpp"

namespace presto {
namespace {

using namespace std::chrono_literals;

// Below the workers' ports.
constexpr int default_meeting_port = 9988;
constexpr const char* meeting_token = "presto-slots fabric";

[[noreturn]] void refuse_meeting(const std::string& message) {
  throw Refusal(
      make_finding(Code::fabric_no_peer, message,
                   "Run `presto-slots fabric` on one host and `presto-slots fabric THAT-HOST` on the other, "
                   "with the same --port, which no firewall may block."));
}

std::vector<std::string> addresses_of_host(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int failure = ::getaddrinfo(host.c_str(), nullptr, &hints, &found); failure != 0) {
    refuse_usage(text("cannot find the host '{}': {}", host, ::gai_strerror(failure)),
                 "Give its name or its address.");
  }
  std::vector<std::string> addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> digits{};
    ::getnameinfo(entry->ai_addr, entry->ai_addrlen, digits.data(), digits.size(), nullptr, 0,
                  NI_NUMERICHOST);
    addresses.emplace_back(digits.data());
  }
  ::freeaddrinfo(found);
  return addresses;
}

// The host that waits speaks first, so that the caller knows it has come to the right place.
std::string meet_caller(int port, const std::string& contact, const Deadline& deadline) {
  Descriptor listener = listen_at({"::", port});
  if (!listener) listener = listen_at({"0.0.0.0", port});
  if (!listener) refuse_meeting(text("cannot listen on port {}: {}", port, describe_errno(errno)));
  for (Doorway doorway(std::move(listener), meeting_token); !deadline.passed(); ::usleep(10000)) {
    std::optional<Visitor> visitor = doorway.admit();
    if (!visitor || !visitor->channel.send(contact)) continue;
    const std::optional<std::string> theirs = visitor->channel.receive(Deadline(5s));
    if (theirs && decode_line<Contact>(*theirs)) return *theirs;
  }
  refuse_meeting(text("no other host called on port {} within {:g} s", port, deadline.allowed_seconds()));
}

// The other host may be started later than this one.
std::string meet_host(const std::vector<std::string>& addresses, int port, const std::string& contact,
                      const Deadline& deadline) {
  std::string reason;
  for (std::size_t attempt = 0; !deadline.passed(); ++attempt, ::usleep(100000)) {
    ControlCall call({addresses[attempt % addresses.size()], port}, {meeting_token});
    for (const Deadline patience(5s); call.error().empty() && !patience.passed() && !deadline.passed();
         ::usleep(2000)) {
      const std::optional<std::string> theirs = call.receive();
      if (theirs && decode_line<Contact>(*theirs) && call.channel().send(contact)) return *theirs;
    }
    reason = call.why_unanswered();
  }
  refuse_meeting(text("cannot reach {} on port {} within {:g} s: {}", addresses.front(), port,
                      deadline.allowed_seconds(), reason));
}

void require_same_fabric(Fabric ours, const std::string& their_contact) {
  const Fabric theirs = decode_line<Contact>(their_contact).value_or(Contact{}).fabric;
  if (theirs == ours) return;
  throw Refusal(make_finding(Code::fabrics_differ,
                             text("this host uses {}, and the other {}", title_of(ours), title_of(theirs)),
                             "Name one fabric with --ucx on both."));
}

Findings judge_hosts(Fabric fabric, const std::string& our_contact, const std::string& their_contact) {
  const auto host_of = [](const std::string& contact) {
    return decode_line<Contact>(contact).value_or(Contact{}).host;
  };
  if (host_of(our_contact) != host_of(their_contact)) return {};
  return {
      make_finding(Code::fabric_same_host, error_unless(!is_rdma(fabric)),
                   "both ends are on this host, so nothing crosses the wire",
                   "Run `presto-slots fabric` on one host and `presto-slots fabric THAT-HOST` on another.")};
}

std::string counter_words(const RailCounters& counted) {
  if (counted.received_bytes) return text("{} bytes", *counted.received_bytes);
  return counted.received_packets ? text("{} packets", *counted.received_packets) : "-";
}

int report_fabric(const Invocation& invocation, const NodeTrial& trial,
                  const std::vector<RailProof>& proofs) {
  std::vector<std::vector<std::string>> rows{{"RAIL", "RECEIVED", "COUNTED"}};
  Json rails = Json::array();
  for (const RailProof& proof : proofs) {
    const bool arrived = proof.here.arrived && proof.here.intact;
    const std::string bandwidth =
        proof.received_gbps > 0 ? text("{:.3f} Gb/s", proof.received_gbps) : "too little to time";
    rows.push_back({proof.rail, arrived ? bandwidth : "nothing", counter_words(proof.here.counted)});
    rails.push_back({{"rail", proof.rail},
                     {"arrived", arrived},
                     {"received_gbps", proof.received_gbps},
                     {"counters", proof.here.counted}});
  }
  if (!proofs.empty() && !invocation.has("json")) print_output(join(align_columns(rows), "\n") + '\n');
  return report_trial(invocation, trial.findings,
                      text("ok: {} carried the payload both ways on {}\n", title_of(trial.request.fabric),
                           counted(proofs.size(), "rail")),
                      {{"fabric", trial.request.fabric}, {"rails", rails}});
}

int run_fabric(const Invocation& invocation) {
  if (invocation.operands.size() > 1)
    refuse_usage("fabric takes one host at most", "See presto-slots fabric --help.");
  if (invocation.request().fabric == Fabric::off)
    refuse_usage("--ucx=off leaves no fabric to prove", "Name a fabric.");
  const int port = invocation.integer("port", 1, 65535).value_or(default_meeting_port);
  const int megabytes = invocation.integer("megabytes", 1, max_proof_megabytes).value_or(256);
  const std::chrono::seconds timeout(invocation.integer("timeout", 1, 86400).value_or(120));
  const bool calls = !invocation.operands.empty();
  const std::vector<std::string> addresses =
      calls ? addresses_of_host(invocation.operands[0]) : std::vector<std::string>{};

  NodeTrial trial = plan_trial(invocation);
  if (has_error(trial.findings)) return report_fabric(invocation, trial, {});
  trial.request.offer_proof = true;
  trial.request.proof_megabytes = megabytes;
  ProbeSession session(open_probe_program(), trial.request, trial.environment);
  const CheckResult checks = session.await_checks(Deadline(timeout));
  trial.findings += checks.findings;
  if (has_error(trial.findings)) return report_fabric(invocation, trial, {});
  try {
    if (!calls && !invocation.has("json")) {
      write_all(
          STDERR_FILENO,
          text("presto: waiting on port {} for `presto-slots fabric THIS-HOST` on another host\n", port));
    }
    const Deadline patience(timeout);
    const std::string other = calls ? meet_host(addresses, port, checks.contact, patience)
                                    : meet_caller(port, checks.contact, patience);
    require_same_fabric(trial.request.fabric, other);
    trial.findings += judge_hosts(trial.request.fabric, checks.contact, other);
    if (!has_error(trial.findings)) trial.findings += session.prove_fabric(other, other, Deadline(timeout));
  } catch (const Refusal& refusal) {
    trial.findings += refusal.finding();
  }
  return report_fabric(invocation, trial, session.proofs());
}

const CommandRegistration fabric_command({
    .name = "fabric",
    .summary = "Prove that every rail carries traffic between two hosts, and measure it",
    .request_options = trial_request_options(),
    .arguments = trial_arguments({{"port", "PORT", "Where the two hosts meet; default 9988"},
                                  {"megabytes", "N", "How much to send on each rail; default 256"},
                                  {"timeout", "SECONDS",
                                   "How long to wait for the other host, and for the proof; default 120"}}),
    .operands = Argument{"host", "HOST", "The host that waits; without it, this one does"},
    .run = run_fabric,
});

}  // namespace
}  // namespace presto
