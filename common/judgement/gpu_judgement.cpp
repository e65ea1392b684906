// Whether each GPU works, and which way its memory takes. What CUDA refuses is an error, and NVML tells why.
// A GPU that works with a flaw, or by a slow way, draws a warning.
#include <algorithm>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/judgement/judgement.hpp"

namespace presto {
namespace {

// The numbers of cuda.h.
enum CudaCode {
  cuda_out_of_memory = 2,
  cuda_stub_library = 34,
  cuda_driver_too_old = 35,
  cuda_device_unavailable = 46,
  cuda_no_device = 100,
  cuda_invalid_device = 101,
  cuda_ecc_uncorrectable = 214,
  cuda_system_not_ready = 802,
  cuda_driver_mismatch = 803,
  cuda_compatibility_unsupported = 804
};

constexpr std::uint64_t gibibyte = std::uint64_t{1} << 30U;

bool is_unlisted(const GpuSeen& gpu) {
  return gpu.error_code == cuda_no_device || gpu.error_code == cuda_invalid_device;
}

// These are the same for all GPUs of a node, so the words name none.
std::optional<Finding> judge_driver(const GpuSeen& gpu) {
  if (!gpu.load_error.empty() || gpu.error_code == cuda_stub_library) {
    return make_finding(
        Code::gpu_driver_unusable,
        gpu.load_error.empty() ? text("{} is a stub library, made only for linking", gpu.library)
                               : "cannot load NVIDIA's driver library: " + gpu.load_error,
        "Give the workers the node's own libcuda.so.1: take any folder of stubs out of LD_LIBRARY_PATH, "
        "and in a container set NVIDIA_DRIVER_CAPABILITIES=compute,utility. For CPU workers, use "
        "--presto-gpus=off.");
  }
  if (gpu.error_code == cuda_driver_mismatch || gpu.error_code == cuda_compatibility_unsupported ||
      gpu.error_code == cuda_driver_too_old || (gpu.versions_differ && gpu.error_code != 0)) {
    return make_finding(
        Code::gpu_driver_unusable,
        text("there is a version mismatch between {} and the kernel's NVIDIA driver: {}", gpu.library,
             gpu.error),
        "After an update of the driver, reboot the node. In an image, take its own libcuda or cuda-compat "
        "folder off the library path.");
  }
  if (gpu.error_code != cuda_system_not_ready) return std::nullopt;
  return make_finding(Code::gpu_fabric_manager_down,
                      "NVIDIA's fabric manager has not set up the GPUs: " + gpu.error,
                      "Start nvidia-fabricmanager, which must be of the driver's version, and read "
                      "/var/log/fabricmanager.log.");
}

std::optional<Finding> judge_other_users(const GpuSeen& gpu, const std::string& name,
                                         const std::string& evidence) {
  const std::uint64_t used = gpu.total_bytes - gpu.free_bytes;
  const bool is_refused = gpu.error_code == cuda_device_unavailable || gpu.error_code == cuda_out_of_memory;
  // Our own context takes up to 1 GiB.
  if (!is_refused && (!gpu.error.empty() || used <= std::max(gpu.total_bytes / 10, 2 * gibibyte)))
    return std::nullopt;
  // Where the GPU's memory is a NUMA node, the page cache counts as used.
  const bool may_be_cache = gpu.has_nvml && gpu.other_processes.empty();
  const std::string holder =
      gpu.other_processes.empty() ? "another process" : text("process {}", gpu.other_processes.front());
  return make_finding(Code::gpu_busy,
                      error_unless(!is_refused && (may_be_cache || gpu.free_bytes > gpu.total_bytes / 4)),
                      is_refused ? text("{} is held by {}{}", name, holder, evidence)
                                 : text("{} has {} of its {} GiB of memory in use{}", name, used / gibibyte,
                                        gpu.total_bytes / gibibyte, may_be_cache ? "" : " by " + holder),
                      "Find what an earlier job has left with nvidia-smi and end it, or leave the node out "
                      "with --exclude. If nothing is "
                      "there, see that the compute mode is not PROHIBITED, and that no cap on address space "
                      "(ulimit -v, VSizeFactor) stops CUDA.");
}

std::optional<Finding> judge_device(const GpuSeen& gpu, const std::string& name) {
  const bool works = gpu.error.empty();
  const std::string evidence = works ? "" : ": " + gpu.error;
  if (gpu.is_lost && !works) {
    return make_finding(Code::gpu_lost, text("{} has fallen off the bus{}", name, evidence),
                        "Look for Xid 79 in dmesg, and power-cycle or replace the node.");
  }
  if (gpu.is_in_mig_mode) {
    return make_finding(Code::gpu_mig_mode, error_unless(works),
                        text("{} is in MIG mode, and a worker needs a whole GPU{}", name, evidence),
                        "Turn it off with nvidia-smi -mig 0.");
  }
  if (auto busy = judge_other_users(gpu, name, evidence)) return busy;
  if (gpu.error_code == cuda_ecc_uncorrectable || gpu.memory_errors > 0 || gpu.rows_await_remapping) {
    return make_finding(
        Code::gpu_memory_errors, error_unless(works),
        text("{} has uncorrectable memory errors (ECC){}", name, evidence),
        "Reset it with nvidia-smi -r, which remaps the bad rows. If the errors return, replace it.");
  }
  if (works) return std::nullopt;
  return make_finding(
      Code::gpu_unusable, text("{} cannot be used{}", name, evidence),
      "Look for an Xid in dmesg, and see that the user can open /dev/nvidia* and /dev/nvidia-uvm, which "
      "nvidia-modprobe -u makes.");
}

Findings judge_nvlink_fabric(const GpuSeen& gpu, const GpuSeen& first) {
  const auto unavailable = [](const char* message, const char* fix) {
    return Findings{make_finding(Code::nvlink_unavailable, message,
                                 text("{} Or name another fabric in --presto-ucx.", fix))};
  };
  if (!gpu.has_nvml)
    return unavailable("NVML does not answer, and UCX needs it for multi-node NVLink",
                       "Give the workers libnvidia-ml.so.1.");
  if (gpu.nvlink_domain.empty() || gpu.nvlink_domain != first.nvlink_domain) {
    return unavailable(gpu.nvlink_domain.empty()
                           ? "the GPU is in no multi-node NVLink domain"
                           : "the GPU is in another NVLink domain than the node's first",
                       "See under Fabric in nvidia-smi -q that its state is Completed.");
  }
  if (gpu.has_imex_channel) return {};
  return unavailable("the job can open no IMEX channel in /dev/nvidia-caps-imex-channels",
                     "Run nvidia-imex, and give jobs a channel, as SwitchType=switch/nvidia_imex does; a "
                     "container needs it too.");
}

Findings judge_links(const CheckRequest& request, const GpuSeen& gpu, const std::string& name,
                     int most_nvlinks) {
  Findings findings;
  if (gpu.has_nvml && gpu.active_nvlinks < most_nvlinks) {
    findings += make_finding(
        Code::nvlink_down,
        text("{} has {}, where another GPU of the node has {}", name,
             counted(static_cast<std::size_t>(gpu.active_nvlinks), "active NVLink"), most_nvlinks),
        "Its worker slows every query. See nvidia-smi nvlink -s and the fabric manager's log, and reset the "
        "GPU.");
  }
  if (is_rdma(request.fabric) && has_small_bar1(gpu)) {
    findings += make_finding(Code::gpu_bar1_small,
                             text("the GPU's BAR1 shows the network card only {} MiB at a time, so its "
                                  "memory is staged through the host",
                                  gpu.bar1_bytes >> 20U),
                             "Turn on resizable BAR and decoding above 4 GB in the firmware, or put the GPU "
                             "in its compute display mode.");
  }
  return findings;
}

bool lacks_rdma_write(const NodeSeen& seen, const std::string& rail) {
  if (!seen.verbs) return false;
  const auto port = std::ranges::find(seen.verbs->ports, rail, &VerbsPortSeen::rail);
  return port != seen.verbs->ports.end() && !port->rdma_write;
}

Finding no_gpudirect(const CheckRequest& request, bool can_stage) {
  std::string fix =
      request.fabric == Fabric::efa
          ? "Load the kernel module efa_nv_peermem, which AWS's EFA installer brings."
          : "Load the kernel module nvidia_peermem, or use NVIDIA's open kernel module, whose dma-buf does "
            "as well.";
  fix += " See that UCX_IB_GPU_DIRECT_RDMA is not off.";
  if (!request.against_host_staging.empty())
    fix += text(" Until then, take out {}.", request.against_host_staging);
  return make_finding(
      Code::gpudirect_missing,
      text("GPUDirect does not work, as UCX cannot register GPU memory there, so it {}",
           can_stage && request.against_host_staging.empty() ? "is staged through the host"
                                                             : "goes through the host in copies of a few KB"),
      fix);
}

Finding no_rdma_write() {
  return make_finding(
      Code::efa_no_rdma_write,
      "this EFA has no RDMA write, so UCX sends GPU memory that it cannot register, such as an async pool's, "
      "in 4 KB copies",
      "Have the workers take GPU memory from cudaMalloc (cudf.memory_resource=pool), or use an instance type "
      "whose EFA writes, such as p5 or g7e.");
}

}  // namespace

// The staging pool on EFA alone takes 1 GiB.
bool has_small_bar1(const GpuSeen& gpu) {
  return gpu.bar1_bytes > 0 && gpu.bar1_bytes < 2 * gibibyte;
}

Findings judge_gpus(const CheckRequest& request, const std::vector<GpuSeen>& gpus) {
  int most_nvlinks = 0;
  const GpuSeen* in_domain = gpus.data();
  for (const GpuSeen& gpu : gpus) {
    most_nvlinks = std::max(most_nvlinks, gpu.active_nvlinks);
    if (in_domain->nvlink_domain.empty()) in_domain = &gpu;
  }
  const bool one_is_gone = std::ranges::any_of(
      gpus, [](const GpuSeen& gpu) { return is_unlisted(gpu) && (gpu.is_lost || gpu.is_in_mig_mode); });
  Findings findings;
  for (const GpuSeen& gpu : gpus) {
    const SlotGpu& planned = *std::ranges::find(request.slots, gpu.slot, &Slot::index)->gpu;
    // A cgroup may hide it from us alone, and a GPU that is gone renumbers the others.
    const bool is_out_of_sight = planned.hidden || (one_is_gone && !planned.cuda_id.starts_with("GPU-"));
    if (is_out_of_sight && is_unlisted(gpu) && !gpu.is_lost && !gpu.is_in_mig_mode) continue;
    // Without UCX, nothing says that the workers use CUDA at all.
    if (request.fabric == Fabric::off && !gpu.load_error.empty()) continue;
    const std::string name = "GPU " + planned.pci;
    Findings own;
    std::optional<Finding> fault = judge_driver(gpu);
    if (!fault) fault = judge_device(gpu, name);
    if (fault) own += *fault;
    if (!has_error(own)) own += judge_links(request, gpu, name, most_nvlinks);
    if (!has_error(own) && request.fabric == Fabric::nvlink) own += judge_nvlink_fabric(gpu, *in_domain);
    for (Finding& finding : own) findings += std::move(finding).for_slot(gpu.slot);
  }
  return merge_findings(std::move(findings));
}

Findings judge_gpu_paths(const CheckRequest& request, const NodeSeen& seen) {
  if (!has_gpu_workers(request) || !seen.ucx || !seen.verbs) return {};
  std::vector<RailFault> faults;
  for (const std::string& rail : seen.ucx->rails_without_gpudirect)
    faults.push_back({rail, no_gpudirect(request, !lacks_rdma_write(seen, rail))});
  for (const VerbsPortSeen& port : seen.verbs->ports) {
    if (!port.rdma_write) faults.push_back({port.rail, no_rdma_write()});
  }
  return name_rails(request, faults);
}

}  // namespace presto
