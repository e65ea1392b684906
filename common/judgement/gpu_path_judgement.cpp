// Which way GPU memory takes onto an RDMA fabric. A slow way works, so these are warnings.
#include <algorithm>

#include "common/base/format.hpp"
#include "common/judgement/judgement.hpp"

namespace presto {
namespace {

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
      "in "
      "4 KB copies",
      "Have the workers take GPU memory from cudaMalloc (cudf.memory_resource=pool), or use an instance type "
      "whose EFA writes, such as p5 or g7e.");
}

}  // namespace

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
