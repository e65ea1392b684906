#include "common/run_folder/step_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/proof/proof_file.hpp"
#include "common/run_folder/run_folder.hpp"
#include "common/system/descriptor.hpp"

namespace presto {
namespace {

Findings find_unshared_nodes(const std::string& folder, const StepRecord& record) {
  Finding finding =
      make_finding(Code::run_folder_not_shared,
                   text("the run folder {} is not the one that {} sees, so it has no step.json here", folder,
                        record.nodes.at(0).name),
                   "Give --presto-dir a folder on a shared file system. In a container, mount it there.");
  for (const Worker& worker : record.workers) {
    if (worker.slot.index == 0 && ::access(text("{}/worker-{}", folder, worker.id).c_str(), F_OK) != 0)
      finding.nodes.push_back(worker.node);
  }
  return finding.nodes.empty() ? Findings{} : Findings{finding};
}

// An earlier, refused step may have left one.
Findings replace_proof_file(const std::string& path, const Proof& proof) {
  const Descriptor folder(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  const std::string name(proof_file_name);
  if (::faccessat(folder.get(), std::string(step_file_name).c_str(), F_OK, 0) == 0)
    return {};  // another step's
  if (proof.rounds.empty()) ::unlinkat(folder.get(), name.c_str(), 0);
  if (proof.rounds.empty() ||
      write_whole_file(folder.get(), name, render_proof_file(proof), IfPresent::replace))
    return {};
  return {make_finding(Code::proof_not_saved,
                       text("cannot write {} to the run folder: {}", name, describe_errno(errno)),
                       "Make room there.")};
}

}  // namespace

Findings write_step_files(const std::string& run_folder, StepRecord record, const Proof& proof) {
  Findings findings;
  try {
    const std::string folder = make_run_folder(run_folder);
    if (!has_error(record.findings)) findings += find_unshared_nodes(folder, record);
    findings += replace_proof_file(folder, proof);
    record.findings += findings;
    publish_step(folder, record);
  } catch (const Refusal& refusal) {
    findings += refusal.finding();
  }
  return findings;
}

}  // namespace presto
