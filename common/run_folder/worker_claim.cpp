#include "common/run_folder/worker_claim.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <optional>
#include <set>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/proof/proof_file.hpp"
#include "common/run_folder/run_folder.hpp"
#include "common/system/files.hpp"

namespace presto {
namespace {

constexpr const char* claim_file_name = "/.step";
constexpr std::string_view worker_prefix = "worker-";

// The claim file's line: "JOB STEP RESTARTS", and " started" if it was marked so. Outside Slurm all are 0.
struct Claimant {
  std::int64_t job = 0;
  std::int64_t step = 0;
  std::int64_t restarts = 0;
  bool started = false;

  bool is_earlier_try_of(const Claimant& other) const {
    return job == other.job && restarts < other.restarts;
  }
  friend bool operator==(const Claimant&, const Claimant&) = default;
};

Claimant claimant_of(const Environment& environment) {
  const auto number = [&](const char* name) {
    return parse_integer(value_of(environment, name)).value_or(0);
  };
  return {number("SLURM_JOB_ID"), number("SLURM_STEP_ID"), number("SLURM_RESTART_COUNT")};
}

// Nothing for a folder that has no claim file, which is never moved.
std::optional<Claimant> read_claimant(const std::string& worker_folder) {
  const std::vector<std::string> words =
      split(read_file(worker_folder + claim_file_name, 100).value_or(""), ' ');
  if (words.size() < 3) return std::nullopt;
  const auto number = [&](std::size_t index) { return parse_integer(words[index]).value_or(0); };
  return Claimant{number(0), number(1), number(2), words.size() > 3};
}

bool holds_step_file(const std::string& run_folder) {
  return exists_in(AT_FDCWD, text("{}/{}", run_folder, step_file_name).c_str());
}

bool holds_other_record(const std::string& run_folder, const Claimant& self) {
  return std::ranges::any_of(
      list_folder(text("{}/{}", run_folder, record_folder_name)), [&](const std::string& name) {
        return node_of_end_mark(name) && !name.ends_with(record_end_mark(self.job, self.step));
      });
}

// A lock that could be taken, on a file system that has locks, shows that the claimant is gone.
bool was_killed_before_start(const std::string& run_folder, const std::string& worker_folder) {
  const Descriptor file(::open((worker_folder + claim_file_name).c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  if (!file || ::flock(file.get(), LOCK_EX | LOCK_NB) != 0) return false;
  // Only now, as the exec that frees the lock comes after both.
  return !holds_step_file(run_folder) &&
         !read_claimant(worker_folder).value_or(Claimant{.started = true}).started;
}

std::string try_name_of(const Claimant& owner) {
  return text("job-{}.{}-try-{}", owner.job, owner.step, owner.restarts + 1);
}

// A damaged step.json must not keep a requeued job from running.
std::vector<NodeFacts> nodes_of_step(const std::string& run_folder) {
  try {
    return read_step_file(text("{}/{}", run_folder, step_file_name)).nodes;
  } catch (const Refusal&) {
    return {};
  }
}

// A step starts only where these names are free, so beside its step.json they are its own. The user's other
// files stay, since this try may have opened its logs there already.
std::set<std::string> files_of_step(const std::string& run_folder) {
  std::set<std::string> names;
  const std::vector<std::string> records = list_folder(text("{}/{}", run_folder, record_folder_name));
  if (std::ranges::any_of(records,
                          [](const std::string& name) { return node_of_end_mark(name).has_value(); }))
    names.insert(record_folder_name);
  if (!holds_step_file(run_folder)) return names;
  names.insert({std::string(step_file_name), std::string(proof_file_name), rail_idle_file_name});
  for (const NodeFacts& node : nodes_of_step(run_folder)) {
    names.insert(counters_file_name(node.name));
    if (std::ranges::binary_search(records, node.name + ".json")) names.insert(record_folder_name);
  }
  return names;
}

// What no worker of this step would move: the record, and the folders of a step that had more workers.
void move_rest_of_step(const std::string& run_folder, int worker_count, const Claimant& owner) {
  const std::set<std::string> files = files_of_step(run_folder);
  for (const std::string& name : list_folder(run_folder)) {
    const bool is_surplus = name.starts_with(worker_prefix) &&
                            parse_integer(name.substr(worker_prefix.size())) >= worker_count &&
                            read_claimant(text("{}/{}", run_folder, name)) == owner;
    if (is_surplus || files.contains(name)) move_to_earlier(run_folder, name, try_name_of(owner));
  }
}

}  // namespace

WorkerClaim claim_worker_folder(const std::string& run_folder, int worker_id, int worker_count,
                                const Environment& environment) {
  const Claimant self = claimant_of(environment);
  const std::string name = text("{}{}", worker_prefix, worker_id);
  const std::string folder = text("{}/{}", run_folder, name);
  if (const std::optional<Claimant> owner = read_claimant(folder)) {
    if (!owner->is_earlier_try_of(self) && !was_killed_before_start(run_folder, folder))
      refuse_used_run_folder(run_folder);
    if (worker_id == 0) move_rest_of_step(run_folder, worker_count, *owner);
    move_to_earlier(run_folder, name, try_name_of(*owner));
  }
  // After a requeue worker 0 may be about to move step.json, so it alone judges that file.
  if ((worker_id == 0 || self.restarts == 0) && holds_step_file(run_folder))
    refuse_used_run_folder(run_folder);
  if (worker_id == 0 && holds_other_record(run_folder, self)) refuse_used_run_folder(run_folder);
  if (!make_private_folder(folder)) {
    if (errno == EEXIST) refuse_used_run_folder(run_folder);
    refuse_unusable_run_folder(run_folder, errno);
  }
  WorkerClaim claim{
      folder, std::make_shared<Descriptor>(
                  ::open((folder + claim_file_name).c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600))};
  // Where the file system has no locks, a later step fails to lock too, and leaves the folder alone.
  if (*claim.lock) ::flock(claim.lock->get(), LOCK_EX | LOCK_NB);
  if (*claim.lock && write_all(claim.lock->get(), text("{} {} {}", self.job, self.step, self.restarts)))
    return claim;
  const int fault = errno;
  give_up_claim(claim);
  refuse_unusable_run_folder(run_folder, fault);
}

void mark_worker_started(const WorkerClaim& claim) {
  if (claim.lock && !write_all(claim.lock->get(), " started"))
    refuse_unusable_run_folder(claim.folder, errno);
}

void give_up_claim(const WorkerClaim& claim) {
  if (claim.folder.empty()) return;
  // In this order no other step moves the folder meanwhile, and NFS keeps no open file in it.
  ::unlink((claim.folder + claim_file_name).c_str());
  claim.lock->reset();
  std::error_code ignored;
  std::filesystem::remove_all(claim.folder, ignored);
}

bool holds_earlier_try(const std::string& run_folder, const Environment& environment) {
  const std::optional<Claimant> owner = read_claimant(text("{}/{}0", run_folder, worker_prefix));
  return owner && owner->is_earlier_try_of(claimant_of(environment));
}

}  // namespace presto
