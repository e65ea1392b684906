#include <cerrno>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/judgement/judgement.hpp"

namespace presto {
namespace {

constexpr const char* install_providers =
    "Install ibverbs-providers from the same rdma-core release as that libibverbs, in the workers' image if "
    "they have one.";

std::string memlock_size(std::uint64_t bytes) {
  return bytes < (std::uint64_t{1} << 20U) ? text("{} KiB", bytes >> 10U) : text("{} MiB", bytes >> 20U);
}

const char* memlock_fix(bool hard_limit_is_higher) {
  return hard_limit_is_higher
             ? "The hard limit is higher. Leave MEMLOCK out of --propagate, or run `ulimit -l unlimited` "
               "before srun."
             : "Set LimitMEMLOCK=infinity for slurmd.service, which ignores limits.conf, and restart it. "
               "For Docker, pass --ulimit memlock=-1; for a login, set memlock in limits.conf.";
}

Findings judge_memlock(const CheckRequest& request, const NodeSeen& seen) {
  if (!seen.memlock_bytes) return {};
  const std::string limit = memlock_size(*seen.memlock_bytes);
  const char* fix = memlock_fix(seen.hard_memlock_bytes != seen.memlock_bytes);
  if (*seen.memlock_bytes < least_memlock_bytes) {
    return {make_finding(
        Code::memlock_low, error_unless(seen.root),
        text("the memlock limit is {}, too little for RDMA{}", limit, seen.root ? " by anyone but root" : ""),
        fix)};
  }
  const auto outgrows_limit = [&](const Slot& slot) { return slot.memory_bytes > *seen.memlock_bytes; };
  if (std::none_of(request.slots.begin(), request.slots.end(), outgrows_limit)) return {};
  return {make_finding(
      Code::memlock_limited,
      text("the memlock limit is {}, less than a worker's memory, so a large exchange may fail to register",
           limit),
      fix)};
}

Finding unusable_device_node(int number) {
  const char* fix = "Give it mode 0666, as rdma-core's udev rules do.";
  if (number == ENOENT)
    fix = "In a container, mount /dev/infiniband. On a host, see that udev has made the node.";
  if (number == EPERM)
    fix = "A device cgroup forbids it. Allow /dev/infiniband in the container runtime or gres.conf.";
  return make_finding(
      Code::verbs_node_unusable,
      text("cannot open the device node /dev/infiniband/uverbs* ({}), so UCX would fall back to TCP",
           describe_errno(number)),
      fix);
}

std::optional<Finding> judge_verbs_port(const VerbsSeen& verbs, const VerbsPortSeen& port,
                                        bool memlock_too_low, Severity of_library_faults) {
  if (!port.in_sysfs) {
    return make_finding(
        Code::verbs_device_absent, "not in /sys/class/infiniband",
        "See in dmesg whether the device has gone. A container needs the host's /sys and network.");
  }
  if (!port.has_uverbs) {
    return make_finding(Code::verbs_node_unusable,
                        "the kernel offers no uverbs device node, so UCX would fall back to TCP",
                        "Load the module ib_uverbs.");
  }
  if (port.node_errno != 0) return unusable_device_node(port.node_errno);
  if (!verbs.load_error.empty()) return std::nullopt;
  if (!port.listed) {
    return make_finding(
        Code::verbs_provider_missing, of_library_faults,
        text("the kernel lists it but {} does not, so its provider '{}' is missing or of another ABI{}",
             verbs.library, port.provider, verbs.complaint.empty() ? "" : " (" + verbs.complaint + ')'),
        install_providers);
  }
  if (!port.open_error.empty()) {
    return make_finding(
        Code::verbs_open_failed, "libibverbs cannot open the device: " + port.open_error,
        text("Read dmesg, and see that the kernel's driver and the provider '{}' fit each other.",
             port.provider));
  }
  if (port.state != "ACTIVE") {
    return make_finding(
        Code::verbs_port_down, text("the port is {}, not ACTIVE", port.state),
        port.state == "INIT"     ? "The link is up but no subnet manager has configured it. Start one."
        : port.provider == "efa" ? "Reboot or replace the instance, or choose others with --presto-rails."
                                 : "Check its cable and switch port, or choose others with --presto-rails.");
  }
  if (!port.register_error.empty() && !memlock_too_low) {
    return make_finding(Code::verbs_register_failed, "cannot register memory: " + port.register_error,
                        "Read dmesg, and check the memlock limit and the rdma cgroup's limits.");
  }
  if (port.rate_gbps > 0 && port.rate_gbps < port.usual_rate_gbps) {
    return slow_rail(port.rate_gbps, port.usual_rate_gbps, "the node's other ports of its model run");
  }
  return std::nullopt;
}

IdSet slots_on_rail(const CheckRequest& request, const std::string& rail) {
  IdSet slots;
  for (const Slot& slot : request.slots) {
    if (std::find(slot.rails.begin(), slot.rails.end(), rail) != slot.rails.end()) slots.insert(slot.index);
  }
  return slots;
}

// A p5's 32 names would hide the message.
std::string rails_in_words(const CheckRequest& request, const std::vector<std::string>& rails) {
  constexpr std::size_t most_to_list = 4;
  const auto has_only_these = [&](const Slot& slot) {
    return std::ranges::all_of(slot.rails,
                               [&](const std::string& rail) { return std::ranges::count(rails, rail) > 0; });
  };
  if (rails.size() > most_to_list && std::ranges::all_of(request.slots, has_only_these))
    return text("all {} rails", rails.size());
  return text("rail{} {}", rails.size() > 1 ? "s" : "", join(rails, ", "));
}

Findings judge_verbs(const CheckRequest& request, const VerbsSeen& verbs, bool memlock_too_low) {
  // Workers may bring rdma-core in their image, so the host's lack of it says nothing against its devices.
  const Severity of_library_faults = error_unless(request.verbs_only);
  Findings findings;
  if (!verbs.load_error.empty()) {
    findings += make_finding(
        Code::verbs_library_missing, of_library_faults, "cannot load libibverbs: " + verbs.load_error,
        "Install libibverbs1 and ibverbs-providers (rdma-core), in the workers' image if they have one.");
  }
  std::vector<RailFault> faults;
  for (const VerbsPortSeen& port : verbs.ports) {
    if (auto finding = judge_verbs_port(verbs, port, memlock_too_low, of_library_faults))
      faults.push_back({port.rail, *finding});
  }
  return findings += name_rails(request, faults);
}

// Which adapters an image will meet is known only for EFA.
Findings judge_image_providers(Fabric fabric, const VerbsSeen& verbs) {
  const auto serves = [&](const std::string& provider) {
    return (provider == "efa") == (fabric == Fabric::efa);
  };
  if (std::ranges::any_of(verbs.providers, serves)) return {};
  const auto linked = std::ranges::find_if(verbs.linked_providers, serves);
  const bool ucx_links_one = linked != verbs.linked_providers.end();
  return {make_finding(
      Code::verbs_provider_missing, error_unless(ucx_links_one),
      text("no provider for {} that loads is installed with {}{}", title_of(fabric), verbs.library,
           ucx_links_one ? text(", so only '{}' will work, which UCX links itself", *linked) : ""),
      install_providers)};
}

}  // namespace

Finding memlock_exhausted(std::uint64_t limit_bytes, bool hard_limit_is_higher, std::size_t rails) {
  return make_finding(Code::memlock_low, Severity::error,
                      text("the memlock limit is {}, and UCX's queues for a worker with {} need more",
                           memlock_size(limit_bytes), counted(rails, "rail")),
                      memlock_fix(hard_limit_is_higher));
}

Finding slow_rail(double rate_gbps, double others_gbps, const std::string& others) {
  return make_finding(Code::rail_slow,
                      text("the port runs at {:g} Gb/s, where {} at {:g}", rate_gbps, others, others_gbps),
                      "A link that trained low slows every query. Check its cable and switch port.");
}

Findings name_rails(const CheckRequest& request, const std::vector<RailFault>& faults) {
  Findings findings;
  std::vector<std::vector<std::string>> rails;  // for each finding
  for (const RailFault& fault : faults) {
    // The daemon keeps these by rail, and tells a job only of its own.
    const auto same =
        request.verbs_only ? findings.end() : std::find(findings.begin(), findings.end(), fault.finding);
    if (same != findings.end()) {
      rails[static_cast<std::size_t>(same - findings.begin())].push_back(fault.rail);
    } else {
      findings += fault.finding;
      rails.push_back({fault.rail});
    }
  }
  for (std::size_t i = 0; i < findings.size(); ++i) {
    findings[i].message = text("{}: {}", rails_in_words(request, rails[i]), findings[i].message);
    for (const std::string& rail : rails[i]) findings[i].slots |= slots_on_rail(request, rail);
  }
  return findings;
}

Findings judge_node(const CheckRequest& request, const NodeSeen& seen) {
  Findings findings;
  // The daemon's and an image build's limits are not the workers'.
  if (is_rdma(request.fabric) && !request.verbs_only && !request.image_only)
    findings += judge_memlock(request, seen);
  const bool memlock_too_low = has_error(findings);
  if (seen.verbs) findings += judge_verbs(request, *seen.verbs, memlock_too_low);
  if (!seen.absent_program.empty()) {
    findings += make_finding(
        Code::worker_program_absent,
        text("the worker's program {} is not found, so the UCX that was checked may not be its own",
             seen.absent_program),
        "Set PRESTO_WORKER_PROGRAM to the path of the program that links UCX.");
  }
  findings += judge_gpus(request, seen.gpus);
  if (seen.ucx) findings += judge_ucx_installation(request, *seen.ucx);
  if (seen.verbs && request.image_only && !has_error(findings))
    findings += judge_image_providers(request.fabric, *seen.verbs);
  // Whatever was found so far makes UCX fail too, in words that would only hide the cause.
  if (seen.ucx && !request.image_only && !has_error(findings))
    findings += judge_ucx_at_work(request, *seen.ucx);
  if (!has_error(findings)) findings += judge_gpu_paths(request, seen);
  return findings;
}

}  // namespace presto
