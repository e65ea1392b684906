#include "common/run_folder/worker_claim.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <optional>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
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

void move_to_earlier(const std::string& run_folder, const std::string& name, const Claimant& owner) {
  const std::string kept = make_run_folder(text("{}/{}/job-{}.{}-try-{}", run_folder, earlier_folder_name,
                                                owner.job, owner.step, owner.restarts + 1));
  std::string target = text("{}/{}", kept, name);
  for (int copy = 2; exists_in(AT_FDCWD, target.c_str()); ++copy) target = text("{}/{}.{}", kept, name, copy);
  if (::rename(text("{}/{}", run_folder, name).c_str(), target.c_str()) != 0 && errno != ENOENT)
    refuse_unusable_run_folder(run_folder, errno);
}

// The user's own files stay, since this try may have opened its logs there already.
bool is_record_of_step(std::string_view name) {
  return name == step_file_name || name == refusal_file_name || name == "proof.json" ||
         name == record_folder_name || name == "rail-idle.txt" ||
         (name.starts_with("counters-") && name.ends_with(".json"));
}

// What no worker of this step would move: the record, and the folders of a step that had more workers.
void move_rest_of_step(const std::string& run_folder, int worker_count, const Claimant& owner) {
  for (const std::string& name : list_folder(run_folder)) {
    const bool is_surplus = name.starts_with(worker_prefix) &&
                            parse_integer(name.substr(worker_prefix.size())) >= worker_count &&
                            read_claimant(text("{}/{}", run_folder, name)) == owner;
    if (is_surplus || is_record_of_step(name)) move_to_earlier(run_folder, name, owner);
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
    move_to_earlier(run_folder, name, *owner);
  }
  // After a requeue worker 0 may be about to move step.json, so it alone judges that file.
  if ((worker_id == 0 || self.restarts == 0) && holds_step_file(run_folder))
    refuse_used_run_folder(run_folder);
  if (worker_id == 0 && holds_other_record(run_folder, self)) refuse_used_run_folder(run_folder);
  if (::mkdir(folder.c_str(), 0777) != 0) {
    if (errno == EEXIST) refuse_used_run_folder(run_folder);
    refuse_unusable_run_folder(run_folder, errno);
  }
  WorkerClaim claim{
      folder, std::make_shared<Descriptor>(
                  ::open((folder + claim_file_name).c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666))};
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
