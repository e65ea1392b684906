#include "helperd/probe/fabric_proof.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/probing/probe_process.hpp"
#include "common/system/files.hpp"
#include "helperd/probe/library_output.hpp"
#include "helperd/probe/rail_trial.hpp"

namespace presto {
namespace {

[[noreturn]] void throw_errno() {
  throw std::runtime_error(describe_errno(errno));
}

Descriptor listen_on_free_port(Endpoint& endpoint) {
  Descriptor listener = listen_at({endpoint.address, 0});
  if (!listener) throw_errno();
  endpoint.port = port_of(listener);
  return listener;
}

// With unequal counts, the node with fewer rails uses them again, so that every rail of both takes part.
std::size_t legs_of_rail(std::size_t rail, std::size_t own_rails, std::size_t other_rails) {
  return (std::max(own_rails, other_rails) - rail + own_rails - 1) / own_rails;
}

}  // namespace

FabricProof::FabricProof(const CheckOrder& order, const WorkerLibraries& libraries) {
  if (order.rails.empty()) throw std::runtime_error("the slots have no rails");
  contact_ = {
      {order.rails.front().address},
      text("{:016x}", random_word()),
      static_cast<int>(order.rails.size()),
      order.fabric,
      read_attribute("/proc/sys/kernel/hostname") + ' ' + read_attribute("/proc/sys/kernel/random/boot_id")};
  for (const RailOrder& rail : order.rails) start_rail(order.fabric, rail, libraries);
  door_.emplace(listen_on_free_port(contact_.door), contact_.token);
}

void FabricProof::start_rail(Fabric fabric, const RailOrder& order, const WorkerLibraries& libraries) {
  Descriptor listener = listen_on_free_port(directory_.rails.emplace_back(Endpoint{order.address}));
  Descriptor output(::memfd_create("presto-rail-output", MFD_CLOEXEC));
  std::array<int, 2> ends{};
  if (!output || ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno();
  LineChannel near_end{Descriptor(ends[0])};
  LineChannel far_end{Descriptor(ends[1])};
  const pid_t parent = ::getpid();
  const pid_t pid = ::fork();
  if (pid < 0) throw_errno();
  if (pid > 0) {
    rails_.push_back({order.name, pid, std::move(near_end), std::move(output)});
    return;
  }
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent) ::_exit(1);
  // Standard input is the session's channel, which must close when the probe itself ends.
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(output.get(), number);
  try {
    serve_rail(fabric, order.name, libraries, Doorway(std::move(listener), contact_.token), far_end);
  } catch (const std::exception& error) {
    write_all(STDERR_FILENO, text("Fatal: {}\n", error.what()));
    ::_exit(1);
  }
}

std::string FabricProof::contact_when_ready() {
  const Deadline deadline(std::chrono::hours(1));  // the session's own comes first
  for (Rail& rail : rails_) rail.channel.receive(deadline);
  return encode_line(contact_);
}

// A contact is too short for the addresses of 32 rails, so the previous node comes and asks for them.
void FabricProof::answer_door() {
  if (std::optional<Visitor> visitor = door_->admit()) visitor->channel.send(encode_line(directory_));
}

RailDirectory FabricProof::ask_next(const Contact& next, const Deadline& deadline, std::string& error) {
  ControlCall call(next.door, {next.token});
  while (call.error().empty() && !deadline.passed()) {
    answer_door();
    if (const std::optional<std::string> line = call.receive()) {
      RailDirectory directory = decode_line<RailDirectory>(*line).value_or(RailDirectory{});
      if (directory.rails.empty()) error = "its answer is of another release";
      return directory;
    }
    ::usleep(200);
  }
  error = call.why_unanswered();
  return {};
}

RailProof FabricProof::collect(Rail& rail, const Deadline& deadline) {
  std::optional<std::string> line;
  do {
    answer_door();
    line = rail.channel.receive(Deadline(std::chrono::milliseconds(2)));
  } while (!line && !rail.channel.ended() && !deadline.passed());
  if (std::optional<RailProof> proof = decode_line<RailProof>(line.value_or(""))) return *proof;
  if (!rail.channel.ended()) return {.rail = rail.name, .hung = true};
  int status = 0;
  ::waitpid(rail.pid, &status, 0);
  const std::string words = first_printed_line(rail.output.get(), "Fatal: ");
  return {.rail = rail.name,
          .crash = describe_wait_status(status) + (words.empty() ? "" : " (" + words + ')')};
}

std::vector<RailProof> FabricProof::prove(const ProofOrder& order) {
  const Deadline deadline{std::chrono::milliseconds(order.milliseconds)};
  const Contact previous = decode_line<Contact>(order.previous).value_or(Contact{});
  const Contact next = decode_line<Contact>(order.next).value_or(Contact{});
  std::string door_error;
  const RailDirectory theirs = ask_next(next, Deadline(ProofPatience(order.milliseconds).door), door_error);

  for (std::size_t index = 0; index < rails_.size(); ++index) {
    RailTask task{
        .next_token = next.token,
        .callers = static_cast<int>(
            legs_of_rail(index, rails_.size(), static_cast<std::size_t>(std::max(previous.rails, 0)))),
        .megabytes = order.megabytes,
        .milliseconds = deadline.milliseconds_left() - std::min(deadline.milliseconds_left() / 20, 500)};
    for (std::size_t leg = 0;
         door_error.empty() && leg < legs_of_rail(index, rails_.size(), theirs.rails.size()); ++leg) {
      task.calls.push_back(theirs.rails[(index + leg * rails_.size()) % theirs.rails.size()]);
    }
    rails_[index].channel.send(encode_line(task));
  }
  std::vector<RailProof> proofs;
  for (Rail& rail : rails_) {
    proofs.push_back(collect(rail, deadline));
    if (!door_error.empty()) proofs.back().control_error = door_error;
  }
  return proofs;
}

}  // namespace presto
