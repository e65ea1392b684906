#include "common/probing/probe_session.hpp"

#include <poll.h>
#include <sys/wait.h>

#include <system_error>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/judgement/judgement.hpp"
#include "common/model/ports.hpp"
#include "common/probing/memlock_exit.hpp"
#include "common/probing/probe_environment.hpp"
#include "common/probing/probe_messages.hpp"
#include "common/probing/probe_process.hpp"
#include "common/worker/ucx_profile.hpp"

namespace presto {
namespace {

constexpr const char* go_on_unchecked = "--presto-verify=off starts the workers without these checks.";

CheckOrder order_for(const CheckRequest& request, const Environment& environment) {
  CheckOrder order{.fabric = request.fabric,
                   .check_verbs = is_rdma(request.fabric) || request.verbs_only,
                   .check_ucx = !request.verbs_only,
                   .use_devices = !request.image_only,
                   .offer_proof = request.offer_proof,
                   .check_gpudirect = is_rdma(request.fabric) && has_gpu_workers(request),
                   .worker_command = request.worker_command,
                   .required_prefix = request.policy.prefix};
  if (is_rdma(request.fabric)) order.modules.emplace_back("ib");
  if (request.fabric == Fabric::efa) order.modules.emplace_back("ib_efa");
  const std::string transports = value_of(environment, "UCX_TLS");
  if (!sets_up_over_tcp_alone({}, request.fabric) && !transports.empty() &&
      !transports_admit(transports, Fabric::tcp)) {
    order.modules.emplace_back("rdmacm");
  }
  if (has_gpu_workers(request)) order.modules.emplace_back("cuda");

  const auto add_device = [&devices = order.net_devices](const std::string& name) {
    const bool is_new = !name.empty() && std::find(devices.begin(), devices.end(), name) == devices.end();
    if (is_new) devices.push_back(name);
    return is_new;
  };
  for (const Slot& slot : request.slots) {
    for (const std::string& rail : slot.rails) {
      if (add_device(rail)) order.rails.push_back({rail});
    }
    const std::string rails = join(slot.rails, ",");
    if (is_rdma(request.fabric) && std::ranges::count(order.slot_rails, rails) == 0)
      order.slot_rails.push_back(rails);
  }
  for (const Slot& slot : request.slots) {
    add_device(slot.address_device);
    if (slot.address.empty() || (slot.http_port == 0 && !request.any_port)) continue;
    order.listeners.push_back(
        {slot.index, {slot.address, slot.http_port == 0 ? 0 : slot.http_port + ucx_port_offset}});
  }
  return order;
}

Finding cannot_run(const std::string& path, const std::string& why) {
  return make_finding(
      Code::probe_cannot_run, text("cannot run {}: {}", path, why),
      text("It must be installed and executable; in a container it needs the image to have glibc "
           "2.28 or later. {}",
           go_on_unchecked));
}

}  // namespace

void learn_from_checks(Slot& slot, const CheckResult& result) {
  slot.host_staging =
      slot.gpu && std::ranges::find_first_of(slot.rails, result.host_staged_rails) != slot.rails.end();
  if (spreads_tcp_soundly(result.ucx_version)) slot.keeps_to_route = false;
}

struct ProbeSession::Child {
  CheckRequest request;
  std::string path;
  bool program_exists = false;
  std::unique_ptr<ProbeProcess> process;
  std::string doing;  // empty until the probe has spoken
  std::optional<Finding> failure;
  std::optional<CheckResult> result;

  // The probe's next answer if it has come. Sets `failure` once none can come.
  std::optional<ProbeReport> take_answer();
  std::optional<ProbeReport> await_answer(const Deadline& deadline);
  void fail(Finding finding);
  Finding explain_end();
  void conclude_checks(const std::optional<ProbeReport>& answer);
};

void ProbeSession::Child::fail(Finding finding) {
  failure = std::move(finding);
  process->end();
}

Finding ProbeSession::Child::explain_end() {
  const std::optional<int> status = process->end();
  const std::string how = status ? describe_wait_status(*status) : "ended";
  const std::string words = process->last_words();
  std::size_t most_rails = 0;
  for (const Slot& slot : request.slots) most_rails = std::max(most_rails, slot.rails.size());
  if (std::optional<Finding> exhausted = explain_memlock_exit(status, words, most_rails)) return *exhausted;
  if (doing.empty() && !(status && WIFSIGNALED(*status)))
    return cannot_run(path, words.empty() ? "it " + how : words);
  return make_finding(
      Code::probe_crashed,
      text("the probe {} while {}{}", how, doing.empty() ? "starting" : doing,
           words.empty() ? "" : ": " + words),
      text("A worker would probably crash there too. See that UCX, libibverbs and its providers "
           "belong together, and read dmesg. {}",
           go_on_unchecked));
}

std::optional<ProbeReport> ProbeSession::Child::take_answer() {
  // Bounded, so that a probe that talks without end cannot keep an event loop here.
  for (int lines = 0; lines < 4096 && !failure; ++lines) {
    LineChannel& channel = process->channel();
    const std::optional<std::string> line = channel.receive();
    if (!line) {
      if (channel.ended()) fail(channel.overflowed() ? garbled_answer(path) : explain_end());
      return std::nullopt;
    }
    std::optional<ProbeReport> report = decode_line<ProbeReport>(*line);
    if (!report) break;
    if (report->node) return report;
    if (report->exec_errno != 0) {
      const bool no_loader = report->exec_errno == ENOENT && program_exists;
      fail(cannot_run(
          path, no_loader ? "glibc's dynamic loader is missing here" : describe_errno(report->exec_errno)));
    }
    doing = report->doing;
  }
  if (!failure) fail(garbled_answer(path));
  return std::nullopt;
}

std::optional<ProbeReport> ProbeSession::Child::await_answer(const Deadline& deadline) {
  for (;;) {
    std::optional<ProbeReport> answer = take_answer();
    if (answer || failure) return answer;
    if (deadline.passed() || !wait_until_ready(process->channel().descriptor(), POLLIN, deadline)) break;
  }
  fail(make_finding(
      Code::probe_hung,
      text("the probe hung while {}, and was stopped after {:.0f} s", doing.empty() ? "starting" : doing,
           deadline.allowed_seconds()),
      text("A worker would probably hang there too. Look in dmesg for a stuck device or file "
           "system. If the node is only slow, raise --presto-timeout (presto-slots: --timeout). {}",
           go_on_unchecked)));
  return std::nullopt;
}

void ProbeSession::Child::conclude_checks(const std::optional<ProbeReport>& answer) {
  if (failure) {
    result = {.findings = {*failure}};
  } else if (answer) {
    const NodeSeen& seen = *answer->node;
    result = {.findings = judge_node(request, seen)};
    if (seen.ucx) {
      result->ucx_version = seen.ucx->version;
      result->ucx_library = seen.ucx->library;
      result->host_staged_rails = seen.ucx->rails_without_gpudirect;
    }
  }
}

ProbeSession::ProbeSession(const ProbeProgram& program, const CheckRequest& request,
                           const Environment& environment)
    : child_(std::make_unique<Child>()) {
  child_->request = request;
  child_->path = program.path;
  child_->program_exists = static_cast<bool>(program.file);
  if (request.fabric == Fabric::off && !request.verbs_only) {
    child_->result.emplace();
    return;
  }
  try {
    // An event loop cannot wait long for a probe that is stuck in a driver.
    child_->process =
        std::make_unique<ProbeProcess>(program, check_environment(request, environment),
                                       std::chrono::milliseconds(request.verbs_only ? 100 : 2000));
    // If this fails the probe has ended, and reading its answer tells why.
    child_->process->channel().send(encode_line(order_for(request, environment)));
  } catch (const std::system_error& error) {
    child_->failure = cannot_run(program.path, error.code().message());
  }
}

ProbeSession::~ProbeSession() = default;

std::unique_ptr<ProbeProcess> ProbeSession::release_probe() {
  return child_->result && !has_error(child_->result->findings) ? std::move(child_->process) : nullptr;
}

int ProbeSession::descriptor() const {
  return child_->process ? child_->process->channel().descriptor() : -1;
}

std::optional<CheckResult> ProbeSession::poll_checks() {
  if (!child_->result) child_->conclude_checks(child_->take_answer());
  return child_->result;
}

CheckResult ProbeSession::await_checks(const Deadline& deadline) {
  if (!child_->result) child_->conclude_checks(child_->await_answer(deadline));
  return *child_->result;
}

}  // namespace presto
