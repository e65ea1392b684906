#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/judgement/judgement.hpp"
#include "common/worker/ucx_profile.hpp"

namespace presto {
namespace {

using UcxRelease = std::pair<std::int64_t, std::int64_t>;

// 1.19 brought the transport srd, and 1.20 its RDMA read and write.
constexpr UcxRelease least_ucx_for_efa{1, 20};
constexpr UcxRelease least_ucx{1, 10};

constexpr const char* choose_ucx = "Put its lib folder first in LD_LIBRARY_PATH or in the worker's run path.";

UcxRelease release_of(const std::string& version) {
  std::vector<std::string> numbers = split(version, '.');
  numbers.resize(2);
  return {parse_integer(numbers[0]).value_or(0), parse_integer(numbers[1]).value_or(0)};
}

// "1.2" does not lead "1.22.0", nor "/opt/ucx" "/opt/ucx-old/lib".
bool leads(std::string head, const std::string& whole, char separator) {
  if (!head.ends_with(separator)) head += separator;
  return (whole + separator).starts_with(head);
}

Finding mixed_ucx(const std::string& evidence) {
  return make_finding(
      Code::ucx_mixed, "UCX is a mix of installations: " + evidence,
      "Leave one UCX in LD_LIBRARY_PATH, LD_PRELOAD and the worker's run path, with its modules in "
      "the folder ucx beside libucs, and unset UCX_MODULE_DIR.");
}

Finding unloadable_ucx(const std::string& error) {
  if (error.find("undefined symbol") != std::string::npos) return mixed_ucx(error);
  return make_finding(Code::ucx_missing, "cannot load UCX as the worker would: " + error,
                      "Install UCX, or add its lib folder to LD_LIBRARY_PATH. For workers without UCX use "
                      "--presto-ucx=off; for one that finds it by itself, --presto-verify=off.");
}

Finding no_cuda(const std::string& evidence) {
  return make_finding(Code::ucx_cuda_missing, "UCX cannot move GPU memory: " + evidence,
                      "Use a UCX built --with-cuda, and see that UCX_TLS has cuda_copy; or run CPU workers "
                      "with --presto-gpus=off.");
}

Findings judge_module(const CheckRequest& request, const UcxSeen& ucx, const UcxModuleSeen& module) {
  if (!module.path.empty() && module.error.empty()) return {};
  const std::string evidence = module.path.empty() ? text("UCX {} at {} has no module libuct_{}.so",
                                                          ucx.version, ucx.library, module.name)
                                                   : text("{} does not load: {}", module.path, module.error);
  if (module.error.find("undefined symbol") != std::string::npos) return {mixed_ucx(evidence)};
  if (module.name == "cuda") {
    // The GPU checks tell of a missing libcuda. The container runtime brings it, so an image is right to lack
    // it.
    const bool is_told = module.error.starts_with("libcuda.so");
    if (is_told || (request.image_only && module.error.starts_with("libnvidia-"))) return {};
    return {no_cuda(evidence)};
  }
  return {make_finding(
      Code::ucx_module_missing, evidence,
      text("Install a UCX built {} with all its modules, and rdma-core's libraries.",
           module.name == "ib_efa" ? "--with-efa"
                                   : (module.name == "ib" ? "--with-verbs" : "--with-" + module.name)))};
}

Findings judge_policy(const UcxPolicy& policy, const UcxSeen& ucx) {
  Findings findings;
  if (!policy.version.empty() && !leads(policy.version, ucx.version, '.')) {
    findings += make_finding(
        Code::ucx_version_pinned,
        text("{} is UCX {}, and this site requires {}", ucx.library, ucx.version, policy.version),
        text("Use UCX {}. {}", policy.version, choose_ucx));
  }
  const std::string& prefix = ucx.required_prefix.empty() ? policy.prefix : ucx.required_prefix;
  if (!prefix.empty() && !leads(prefix, ucx.library, '/')) {
    findings +=
        make_finding(Code::ucx_wrong_prefix,
                     text("UCX comes from {}, and this site requires it from {}", ucx.library, policy.prefix),
                     text("Use the UCX in {}. {}", policy.prefix, choose_ucx));
  }
  return findings;
}

std::vector<RailFault> rails_without_transport(const CheckRequest& request, const UcxSeen& ucx) {
  const char* transport = request.fabric == Fabric::efa ? "srd" : (is_rdma(request.fabric) ? "RDMA" : "tcp");
  const Finding missing =
      make_finding(Code::ucx_transport_missing,
                   text("UCX {} offers no {} transport on it with UCX_TLS={}{}", ucx.version, transport,
                        ucx.transports_setting.empty() ? "all" : ucx.transports_setting,
                        is_rdma(request.fabric) ? ", and would fall back to TCP" : ""),
                   "Run `UCX_LOG_LEVEL=debug ucx_info -d` in the workers' environment to see why it passes "
                   "the device over. A bridge needs UCX_TCP_BRIDGE_ENABLE=y.");
  std::vector<RailFault> faults;
  for (const Slot& slot : request.slots) {
    for (const std::string& rail : slot.rails) {
      const auto serves = [&](const UcxResource& resource) {
        return resource.device == rail &&
               transports_admit(resource.transport, fabric_of_rails(request.fabric));
      };
      const auto is_told = [&](const RailFault& fault) { return fault.rail == rail; };
      if (std::none_of(ucx.resources.begin(), ucx.resources.end(), serves) &&
          std::none_of(faults.begin(), faults.end(), is_told)) {
        faults.push_back({rail, missing});
      }
    }
  }
  return faults;
}

// The proof exchanges UCX's addresses by itself, so it would pass where workers cannot connect.
Findings judge_address_devices(const CheckRequest& request, const UcxSeen& ucx) {
  if (!sets_up_over_tcp_alone(ucx.setup_setting, request.fabric)) return {};
  Findings findings;
  for (const Slot& slot : request.slots) {
    const auto serves = [&](const UcxResource& resource) {
      return resource.device == slot.address_device && resource.transport == "tcp";
    };
    const bool judged_as_rail = std::ranges::count(slot.rails, slot.address_device) > 0;
    if (slot.address_device.empty() || judged_as_rail || std::ranges::any_of(ucx.resources, serves)) continue;
    findings +=
        make_finding(Code::ucx_address_unusable,
                     text("UCX {} offers no tcp transport on {}, which has the workers' address, so "
                          "they cannot set up connections",
                          ucx.version, slot.address_device),
                     "If it is a bridge, export UCX_TCP_BRIDGE_ENABLE=y. Otherwise see that UCX_TLS has "
                     "tcp, or choose another device with --presto-address.")
            .for_slot(slot.index);
  }
  return findings;
}

}  // namespace

Finding cannot_listen(Code code, const std::string& what, const std::string& why) {
  return make_finding(code, text("{} cannot listen on the slot's port: {}", what, why),
                      "See that the address is up and the port free (ss -ltnp), or choose others with "
                      "--presto-address and --presto-port.");
}

Finding ucx_does_not_start(Code code, const std::string& message) {
  return make_finding(
      code, message,
      "Check the UCX_* variables of the job, the UCX profile in helperd.toml and the memlock limit.");
}

bool spreads_tcp_soundly(const std::string& ucx_version) {
  return release_of(ucx_version) >= UcxRelease{1, 14};
}

std::vector<std::string> ucx_installations(const UcxSeen& ucx) {
  const auto folder_of = [](const std::string& path) { return path.substr(0, path.rfind('/')); };
  std::vector<std::string> folders{folder_of(ucx.library)};
  for (const std::string& part : ucx.parts) {
    std::string folder = folder_of(part);
    const bool is_module = part.find('_', folder.size()) != std::string::npos;
    if (is_module && folder.ends_with("/ucx")) folder = folder_of(folder);
    if (std::find(folders.begin(), folders.end(), folder) == folders.end()) folders.push_back(folder);
  }
  return folders;
}

Findings judge_ucx_installation(const CheckRequest& request, const UcxSeen& ucx) {
  if (!ucx.load_error.empty()) return {unloadable_ucx(ucx.load_error)};
  Findings findings = judge_policy(request.policy, ucx);
  if (const std::vector<std::string> folders = ucx_installations(ucx); folders.size() > 1) {
    return findings += mixed_ucx("its libraries and modules come from " + join(folders, " and "));
  }
  const UcxRelease least = request.fabric == Fabric::efa ? least_ucx_for_efa : least_ucx;
  if (release_of(ucx.version) < least) {
    return findings +=
           make_finding(Code::ucx_too_old,
                        text("{} is UCX {}, too old for {}, which needs {}.{}", ucx.library, ucx.version,
                             title_of(request.fabric), least.first, least.second),
                        text("Use UCX {}.{} or later. {}", least.first, least.second, choose_ucx));
  }
  for (const UcxModuleSeen& module : ucx.modules) findings += judge_module(request, ucx, module);
  return findings;
}

Findings judge_ucx_at_work(const CheckRequest& request, const UcxSeen& ucx) {
  Findings findings;
  if (ucx.started) findings += name_rails(request, rails_without_transport(request, ucx));
  if (!ucx.start_error.empty() && findings.empty()) {
    return {ucx_does_not_start(Code::ucx_start_failed,
                               text("UCX {} does not start: {}", ucx.version, ucx.start_error))};
  }
  if (ucx.started) findings += judge_address_devices(request, ucx);
  const auto copies_cuda = [](const UcxResource& resource) { return resource.transport == "cuda_copy"; };
  if (has_gpu_workers(request) && std::none_of(ucx.resources.begin(), ucx.resources.end(), copies_cuda)) {
    findings += no_cuda("it offers no transport cuda_copy");
  }
  for (const ListenerSeen& listener : ucx.listeners) {
    if (listener.error.empty()) continue;
    findings += cannot_listen(Code::ucx_listener_failed, "UCX", listener.error).for_slot(listener.slot);
  }
  return merge_findings(findings);
}

}  // namespace presto
