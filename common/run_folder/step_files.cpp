#include "common/run_folder/step_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/http_uri.hpp"
#include "common/proof/proof_file.hpp"
#include "common/run_folder/run_folder.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/files.hpp"

namespace presto {
namespace {

Findings find_unshared_nodes(const std::string& folder, const StepRecord& record) {
  Finding finding =
      make_finding(Code::run_folder_not_shared,
                   text("the run folder {} is not the one that {} sees, so it has no step.json here", folder,
                        record.nodes.at(0).name),
                   how_to_choose_run_folder);
  for (const Worker& worker : record.workers) {
    if (worker.slot.index == 0 && ::access(text("{}/worker-{}", folder, worker.id).c_str(), F_OK) != 0)
      finding.nodes.push_back(worker.node);
  }
  return finding.nodes.empty() ? Findings{} : Findings{finding};
}

bool is_proof_file(const std::string& path) {
  constexpr std::size_t max_proof_bytes = std::size_t{1} << 30U;
  const std::string bytes = read_file(path, max_proof_bytes).value_or("");
  return bytes.starts_with(R"({"version":1,"mode":")") && bytes.find("\"legs\":[") != std::string::npos;
}

// Those that the step would write, sooner or later, and under which the folder holds something of the user's.
std::vector<std::string> taken_names(const std::string& path, const Descriptor& folder,
                                     const StepRecord& record) {
  std::vector<std::string> names{rail_idle_file_name};
  if (!is_refusal_file(text("{}/{}", path, refusal_file_name))) names.emplace_back(refusal_file_name);
  if (!is_proof_file(text("{}/{}", path, proof_file_name))) names.emplace_back(proof_file_name);
  // By listing, which costs a shared file system less than a look-up for each node.
  std::set<std::string> of_nodes;
  for (const NodeFacts& node : record.nodes)
    of_nodes.insert({counters_file_name(node.name), text("{}/{}.json", record_folder_name, node.name)});
  for (const std::string& below : {std::string(), text("{}/", record_folder_name)}) {
    for (const std::string& name : list_folder(text("{}/{}", path, below))) {
      if (of_nodes.contains(below + name)) names.push_back(below + name);
    }
  }
  std::erase_if(names, [&](const std::string& name) { return !exists_in(folder.get(), name.c_str()); });
  return names;
}

// The proof of a refused step goes with its refusal. One that stands alone may be a copy that the user keeps.
Findings replace_proof_file(const std::string& path, const Descriptor& folder, const Proof& proof,
                            bool follows_refusal) {
  const std::string name(proof_file_name);
  if (follows_refusal) ::unlinkat(folder.get(), name.c_str(), 0);
  if (exists_in(folder.get(), name.c_str())) move_to_earlier(path, name, "proofs");
  if (proof.rounds.empty() || write_whole_file(folder.get(), name, render_proof_file(proof), IfPresent::fail))
    return {};
  return {make_finding(Code::proof_not_saved,
                       text("cannot write {} to the run folder: {}", name, describe_errno(errno)),
                       "Make room there.")};
}

void publish_step(const std::string& path, const Descriptor& folder, const StepRecord& record) {
  const std::string refusal_file(refusal_file_name);
  if (has_error(record.findings)) {
    if (write_whole_file(folder.get(), refusal_file, render_step_file(record), IfPresent::replace)) return;
    refuse_unusable_run_folder(path, errno);
  }
  // Without it, `presto-slots wait` says that the coordinator wants a login.
  if (without_login(record.coordinator) != record.coordinator)
    write_private_file(text("{}/{}", path, login_file_name), record.coordinator);
  ::unlinkat(folder.get(), refusal_file.c_str(), 0);
  if (write_whole_file(folder.get(), std::string(step_file_name), render_step_file(record), IfPresent::fail))
    return;
  if (errno == EEXIST) refuse_used_run_folder(path);
  refuse_unusable_run_folder(path, errno);
}

}  // namespace

Findings write_step_files(const std::string& run_folder, StepRecord record, const Proof& proof) {
  Findings findings;
  try {
    const std::string path = make_run_folder(run_folder);
    const Descriptor folder(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!folder) refuse_unusable_run_folder(path, errno);
    const bool is_refused = has_error(record.findings);
    if (exists_in(folder.get(), std::string(step_file_name).c_str())) {
      // It is another step's, whose `presto-slots wait` must not take this refusal for its own.
      if (is_refused) return {};
      refuse_used_run_folder(path);
    }
    const std::vector<std::string> taken = taken_names(path, folder, record);
    const auto is_taken = [&](std::string_view name) { return std::ranges::count(taken, name) > 0; };
    if (!taken.empty()) {
      findings += make_finding(
          Code::run_folder_in_use,
          text("the run folder {} already holds {}, which a step would overwrite", path, join(taken, ", ")),
          "Give the step a folder of its own, or move those files away.");
    } else if (!is_refused) {
      findings += find_unshared_nodes(path, record);
    }
    if (is_taken(refusal_file_name)) return findings;
    const bool follows_refusal = exists_in(folder.get(), std::string(refusal_file_name).c_str());
    if (!is_taken(proof_file_name)) findings += replace_proof_file(path, folder, proof, follows_refusal);
    record.findings += findings;
    publish_step(path, folder, record);
  } catch (const Refusal& refusal) {
    findings += refusal.finding();
  }
  return findings;
}

}  // namespace presto
