#include "common/probing/probe_session.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <system_error>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/judgement/judgement.hpp"
#include "common/model/ports.hpp"
#include "common/probing/probe_environment.hpp"
#include "common/probing/probe_faults.hpp"
#include "common/probing/probe_messages.hpp"
#include "common/probing/probe_process.hpp"
#include "common/probing/slot_probe_messages.hpp"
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
        {slot.index, {exchange_listen_address, slot.http_port == 0 ? 0 : slot.http_port + ucx_port_offset}});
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
  if (spreads_tcp_soundly(result.ucx_version)) slot.keeps_to_route = false;
  if (!slot.gpu) return;
  slot.host_staging = std::ranges::find_first_of(slot.rails, result.host_staged_rails) != slot.rails.end();
  const auto gpu = std::ranges::find(result.gpus, slot.index, &GpuSeen::slot);
  if (gpu == result.gpus.end()) return;
  slot.host_staging = slot.host_staging || has_small_bar1(*gpu);
  slot.gpu->nvlink_domain = gpu->nvlink_domain;
  if (gpu->has_nvml && std::ranges::max(result.gpus, {}, &GpuSeen::active_nvlinks).active_nvlinks == 0)
    slot.nvlink = false;
}

struct ProbeSession::Child {
  std::optional<int> slot;  // whose GPU it tries
  std::string path;
  bool program_exists = false;
  std::size_t rails = 0;  // the most that a slot has
  std::unique_ptr<ProbeProcess> process;
  std::string doing;  // empty until the probe has spoken
  std::optional<NodeSeen> answer;
  std::optional<Finding> failure;

  bool is_done() const { return answer || failure; }
  void take_answer();  // if it has come
  void await_answer(const Deadline& deadline);
  void fail(Finding finding);
  Finding explain_end();
};

void ProbeSession::Child::fail(Finding finding) {
  failure = std::move(finding);
  process->end();
}

Finding ProbeSession::Child::explain_end() {
  const std::optional<int> status = process->end();
  const std::string words = process->last_words();
  if (doing.empty() && !(status && WIFSIGNALED(*status)))
    return cannot_run(path,
                      words.empty() ? "it " + (status ? describe_wait_status(*status) : "ended") : words);
  return explain_probe_end(status, words, doing.empty() ? "starting" : doing, rails, go_on_unchecked);
}

void ProbeSession::Child::take_answer() {
  // Bounded, so that a probe that talks without end cannot keep an event loop here.
  for (int lines = 0; lines < 4096 && !is_done(); ++lines) {
    LineChannel& channel = process->channel();
    const std::optional<std::string> line = channel.receive();
    if (!line) {
      if (channel.ended()) fail(channel.overflowed() ? garbled_answer(path) : explain_end());
      return;
    }
    std::optional<ProbeReport> report = decode_line<ProbeReport>(*line);
    if (!report) break;
    answer = std::move(report->node);
    if (report->exec_errno != 0) {
      const bool no_loader = report->exec_errno == ENOENT && program_exists;
      fail(cannot_run(
          path, no_loader ? "glibc's dynamic loader is missing here" : describe_errno(report->exec_errno)));
    }
    doing = report->doing;
  }
  if (!is_done()) fail(garbled_answer(path));
}

void ProbeSession::Child::await_answer(const Deadline& deadline) {
  for (take_answer(); !is_done(); take_answer()) {
    if (deadline.passed() || !wait_until_ready(process->channel().descriptor(), POLLIN, deadline))
      fail(explain_probe_hang(doing.empty() ? "starting" : doing, deadline.allowed_seconds(),
                              go_on_unchecked));
  }
}

ProbeSession::ProbeSession(const ProbeProgram& program, const CheckRequest& request,
                           const Environment& environment)
    : request_(request) {
  std::size_t most_rails = 0;
  for (const Slot& slot : request.slots) most_rails = std::max(most_rails, slot.rails.size());
  const auto start = [&](std::optional<int> slot, const CheckOrder& order, const Environment& variables,
                         std::chrono::milliseconds patience) {
    children_.push_back({slot, program.path, static_cast<bool>(program.file), most_rails});
    try {
      children_.back().process = std::make_unique<ProbeProcess>(program, variables, patience);
      // If this fails the probe has ended, and reading its answer tells why.
      children_.back().process->channel().send(encode_line(order));
    } catch (const std::system_error& error) {
      children_.back().failure = cannot_run(program.path, error.code().message());
    }
  };
  // An event loop cannot wait long for a probe that is stuck in a driver.
  if (request.fabric != Fabric::off || request.verbs_only) {
    start(std::nullopt, order_for(request, environment), check_environment(request, environment),
          std::chrono::milliseconds(request.verbs_only ? 100 : 2000));
  }
  if (!has_gpu_workers(request) || request.verbs_only || request.image_only) return;
  Environment variables = slot_probe_environment(request.fabric, true, environment);
  variables.erase(slot_probe_variable);
  const GpuMemory memory = exchange_manner(request.fabric, true, request.config, environment).gpu_memory;
  for (const Slot& slot : request.slots) {
    variables["CUDA_VISIBLE_DEVICES"] = slot.gpu->cuda_id;
    start(slot.index,
          {.offer_proof = request.offer_proof && request.fabric != Fabric::off && !slot.gpu->hidden,
           .worker_command = request.worker_command,
           .gpu = GpuOrder{slot.gpu->pci, memory, request.fabric == Fabric::nvlink}},
          variables, gpu_probe_patience);
  }
}

// Told first, they all give up their contexts at once.
ProbeSession::~ProbeSession() {
  for (Child& child : children_) {
    if (child.process) ::shutdown(child.process->channel().descriptor(), SHUT_WR);
  }
}

void ProbeSession::conclude() {
  NodeSeen seen;
  Findings of_gpu_probes;
  std::optional<Finding> of_node_probe;
  for (const Child& child : children_) {
    if (!child.slot) {
      seen = child.answer.value_or(NodeSeen{});
      of_node_probe = child.failure;
    } else if (child.failure) {
      of_gpu_probes += Finding(*child.failure).for_slot(*child.slot);
    } else if (!child.answer->gpus.empty()) {
      seen.gpus.emplace_back(child.answer->gpus.front()).slot = *child.slot;
    }
  }
  result_ = {.gpus = seen.gpus};
  Findings& findings = result_->findings;
  // A bad GPU also makes UCX crash or hang, and a probe that cannot run at all needs saying only once.
  findings =
      of_node_probe || !of_gpu_probes.empty() ? judge_gpus(request_, seen.gpus) : judge_node(request_, seen);
  if (of_node_probe && (of_gpu_probes.empty() || of_node_probe->code != Code::probe_hung)) {
    if (!has_error(findings)) findings += *of_node_probe;
  } else {
    findings += merge_findings(std::move(of_gpu_probes));
  }
  if (!seen.ucx) return;
  result_->ucx_version = seen.ucx->version;
  result_->ucx_library = seen.ucx->library;
  result_->host_staged_rails = seen.ucx->rails_without_gpudirect;
}

IdleProbes ProbeSession::release_probes() {
  IdleProbes idle;
  if (!result_ || has_error(result_->findings)) return idle;
  const bool has_gpus = has_gpu_workers(request_);
  for (Child& child : children_) {
    if (child.slot.has_value() == has_gpus && !(has_gpus && request_.slots.front().gpu->hidden))
      idle[child.slot.value_or(0)] = std::move(child.process);
  }
  return idle;
}

int ProbeSession::descriptor() const {
  return !children_.empty() && children_.front().process ? children_.front().process->channel().descriptor()
                                                         : -1;
}

std::optional<CheckResult> ProbeSession::poll_checks() {
  for (Child& child : children_) child.take_answer();
  if (!result_ && std::ranges::all_of(children_, &Child::is_done)) conclude();
  return result_;
}

CheckResult ProbeSession::await_checks(const Deadline& deadline) {
  for (Child& child : children_) child.await_answer(deadline);
  if (!result_) conclude();
  return *result_;
}

}  // namespace presto
