#include "helperd/slots/cluster/cluster_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/model/path_pattern.hpp"
#include "common/record/query_record.hpp"
#include "common/run_folder/run_folder.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/files.hpp"
#include "helperd/host/gate.hpp"
#include "helperd/slots/cluster/allocation.hpp"
#include "helperd/start/start_contract.hpp"

namespace presto {

PRESTO_JSON_FIELDS(SrunProcess, pid, start_time, step)
PRESTO_JSON_FIELDS(ClusterRecord, state, job, restarts, server, coordinator_node, host, coordinator, workers,
                   grace_seconds, workers_log_shown, is_guarded, gate, faults, settings, repeated_settings,
                   successor)

namespace {

constexpr const char* cluster_file_name = "cluster.json";
constexpr int cluster_file_version = 1;
constexpr std::size_t max_cluster_file_bytes = std::size_t{16} << 20U;

// False if the file is there and may not be replaced.
bool save_cluster_file(const ClusterRecord& record, IfPresent if_present) {
  Json file{{"version", cluster_file_version}};
  file.update(Json(record));
  const Descriptor folder(::open(record.folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (folder && write_whole_file(folder.get(), cluster_file_name, dump_json(file, 2) + '\n', if_present,
                                 S_IRUSR | S_IWUSR))
    return true;
  if (errno == EEXIST) return false;
  const std::string why = describe_errno(errno);
  throw Refusal(make_finding(Code::run_folder_unusable,
                             text("cannot write {}: {}", record.path(cluster_file_name), why),
                             "Give --dir a folder that you can write to, and that all nodes share."));
}

std::string numbered_folder(const std::string& first, int number) {
  return number == 1 ? first : text("{}-{}", first, number);
}

bool holds(const std::string& folder, std::string_view name) {
  return exists_in(AT_FDCWD, text("{}/{}", folder, name).c_str());
}

// A start that was refused has left only its reasons, and the user is trying again. These names were free
// when it began.
void clear_refused_start(const ClusterRecord& earlier) {
  std::error_code ignored;
  for (const char* name : {workers_log_name, ended_folder_name, gate_folder_name, cluster_file_name})
    std::filesystem::remove_all(earlier.path(name), ignored);
}

// The workers' step looks after its own names.
void expect_cluster_names_free(const std::string& folder) {
  std::vector<std::string> taken{workers_log_name,  coordinator_log_name, coordinator_folder_name,
                                 ended_folder_name, gate_folder_name,     queries_file_name};
  std::erase_if(taken, [&](const std::string& name) { return !holds(folder, name); });
  if (taken.empty()) return;
  throw Refusal(
      make_finding(Code::run_folder_in_use,
                   text("{} already holds {}, which a cluster would overwrite", folder, join(taken, ", ")),
                   "Give --dir a folder of its own, such as one within this."));
}

}  // namespace

bool holds_cluster_file(const std::string& folder) {
  return holds(folder, cluster_file_name);
}

ClusterRecord read_cluster_file(const std::string& folder) {
  const std::string path = text("{}/{}", folder, cluster_file_name);
  try {
    const auto bytes = read_file(path, max_cluster_file_bytes);
    if (!bytes) throw std::runtime_error(describe_errno(errno));
    const Json file = parse_json(*bytes);
    if (file.at("version") != cluster_file_version) throw std::runtime_error("it is of a later version");
    auto record = file.get<ClusterRecord>();
    record.folder = real_path(folder);
    return record;
  } catch (const std::exception& fault) {
    throw Refusal(make_finding(Code::cluster_unknown, text("cannot read {}: {}", path, fault.what()),
                               "Give --dir the run folder that presto-slots cluster up printed."));
  }
}

void write_cluster_file(const ClusterRecord& record) {
  save_cluster_file(record, IfPresent::replace);
}

std::string wanted_run_folder(const OptionValues& options, const Environment& environment) {
  if (!options.contains("dir")) {
    const std::string restarts = value_of(environment, "SLURM_RESTART_COUNT");
    return text("presto-{}{}{}", job_name_for_slurm(environment), restarts.empty() ? "" : ".", restarts);
  }
  std::string folder = expand_run_folder(options.at("dir"), environment);
  while (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
  return folder;
}

void claim_run_folder(ClusterRecord& record, bool is_typed) {
  const std::string first = record.folder;
  for (int number = 1;; ++number) {
    record.folder = make_run_folder(numbered_folder(first, number));
    std::optional<ClusterRecord> earlier;
    if (holds_cluster_file(record.folder)) earlier = read_cluster_file(record.folder);
    const bool has_run = holds(record.folder, step_file_name);
    if (earlier && earlier->state == "down" && !has_run) clear_refused_start(*earlier);
    if (!has_run && !holds_cluster_file(record.folder)) expect_cluster_names_free(record.folder);
    if (!has_run && save_cluster_file(record, IfPresent::fail)) break;
    if (earlier && earlier->job == record.job && (!is_typed || earlier->restarts != record.restarts))
      continue;
    throw Refusal(make_finding(Code::run_folder_in_use, text("{} holds an earlier run", record.folder),
                               "Give another --dir, or remove this one once its cluster is down. In a job "
                               "array, put %a into the folder's name."));
  }
  // An earlier start's refusal would be taken for this one's.
  if (const std::string path = record.path(refusal_file_name); is_refusal_file(path)) ::unlink(path.c_str());
  make_cluster_folders(record);
}

void make_cluster_folders(const ClusterRecord& record) {
  for (const char* name : {ended_folder_name, gate_folder_name}) {
    if (!make_private_folder(record.path(name))) refuse_unusable_run_folder(record.folder, errno);
  }
}

ClusterRecord latest_cluster(const std::string& first) {
  constexpr int most_removed_in_a_row = 32;
  std::optional<ClusterRecord> latest;
  for (int number = 1, last_found = 0; number <= last_found + most_removed_in_a_row; ++number) {
    if (!holds_cluster_file(numbered_folder(first, number))) continue;
    last_found = number;
    ClusterRecord next = read_cluster_file(numbered_folder(first, number));
    if (!latest || next.state != "down" || latest->state == "down" || next.job != latest->job)
      latest = std::move(next);
  }
  return latest ? *latest : read_cluster_file(first);
}

std::optional<ClusterRecord> running_cpu_setup(const ClusterRecord& record) {
  if (!holds_cluster_file(record.path(cpu_setup_folder_name))) return std::nullopt;
  const ClusterRecord setup = read_cluster_file(record.path(cpu_setup_folder_name));
  return setup.state == "down" ? std::nullopt : std::optional(setup);
}

IdSet ended_workers(const ClusterRecord& record) {
  IdSet ids;
  for (const std::string& name : list_folder(record.path(ended_folder_name))) {
    const std::int64_t id = parse_integer(name).value_or(-1);
    if (id >= 0 && id <= IdSet::max_id) ids.insert(static_cast<int>(id));
  }
  return ids;
}

std::string own_host_name() {
  utsname system{};
  ::uname(&system);
  return system.nodename;
}

}  // namespace presto
