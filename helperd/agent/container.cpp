#include "helperd/agent/container.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <tuple>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/launch/decision.hpp"
#include "common/presto/cluster_variables.hpp"
#include "common/system/files.hpp"
#include "common/system/local_socket.hpp"
#include "common/system/spawn.hpp"
#include "common/worker/worker_environment.hpp"
#include "helperd/agent/background.hpp"
#include "helperd/agent/roles.hpp"

namespace presto {
namespace {

// What the leader in the container gets after the usual descriptors.
constexpr int arrival_descriptor = descriptor_of(AgentDescriptor::count);
constexpr int error_descriptor = arrival_descriptor + 1;
constexpr int program_descriptor = arrival_descriptor + 2;

constexpr std::size_t max_env_file_bytes = std::size_t{1} << 20U;

bool lies_on_root_mount([[maybe_unused]] const std::string& path) {
#ifdef STATX_MNT_ID
  const auto mount_of = [](const char* place) {
    struct statx status {};
    return ::statx(AT_FDCWD, place, 0, STATX_MNT_ID, &status) == 0 ? status.stx_mnt_id : 0;
  };
  return mount_of("/") != 0 && mount_of("/") == mount_of(path.c_str());
#else
  return false;
#endif
}

// Such as the container's own /tmp.
bool lies_in_memory_unknown_to_host(const std::string& path, const std::string& host_mounts) {
  struct stat status {};
  struct statfs file_system {};
  if (host_mounts.empty() || ::stat(path.c_str(), &status) != 0 || ::statfs(path.c_str(), &file_system) != 0)
    return false;
  const bool is_made_for_containers = file_system.f_type == TMPFS_MAGIC ||
                                      file_system.f_type == RAMFS_MAGIC ||
                                      file_system.f_type == OVERLAYFS_SUPER_MAGIC;
  return is_made_for_containers &&
         host_mounts.find(text(" {}:{} ", major(status.st_dev), minor(status.st_dev))) == std::string::npos;
}

// Slurm, or a plugin after ours, enters these when our last hook is over.
Findings check_slurms_container(const StepDescription& step, Request& request) {
  const bool is_bundle = step.submitted.contains(oci_bundle_variable);
  if (!is_bundle && (step.container_image.empty() || identify_root() != step.host_root)) return {};
  if (is_bundle && request.verify == Verify::off) return {};
  const bool insists = request.verify_is_typed && request.verify != Verify::off;
  request.verify = Verify::off;
  return {make_finding(
      Code::container_not_entered, error_unless(!insists),
      is_bundle ? "nothing can be checked in the container of srun --container"
                : "the plugin acts before the container is entered, so it can check nothing there, and the "
                  "image's variables beat its own",
      is_bundle ? "Use pyxis or Apptainer, or give --presto-verify=off."
                : "Ask the admin to list spank_presto.so after pyxis in plugstack.conf.")};
}

// A folder of the host's UCX, as in UCX_MODULE_DIR, must not be forced on the image's.
bool is_users_choice(const std::string& name, const Environment& submitted) {
  return (name.starts_with("UCX_") && !name.ends_with("_DIR")) || submitted.contains(env_file_prefix + name);
}

// APPTAINERENV_UCX_TLS is as much the user's value as UCX_TLS is.
void adopt_ucx_copies(Environment& submitted) {
  for (const std::string_view prefix : {"SINGULARITYENV_", "APPTAINERENV_"}) {
    for (const auto& [name, value] : Environment(submitted)) {
      if (name.starts_with(text("{}UCX_", prefix))) submitted[name.substr(prefix.size())] = value;
    }
  }
}

// Apptainer may print warnings first, and its runtime a stack after the cause.
std::string cause_in(const std::string& printed) {
  const std::vector<std::string> lines = split(trim(printed), '\n');
  const auto fatal = std::ranges::find_if(lines, [](const std::string& line) {
    return line.starts_with("FATAL") || line.starts_with("fatal") || line.starts_with("Error");
  });
  return lines.empty() ? "" : (fatal != lines.end() ? *fatal : lines.back()).substr(0, 400);
}

}  // namespace

void WorkersContainer::mount(const std::string& folder) {
  if (!folder.empty() && folder.find_first_of(",:") == std::string::npos)
    mounts_ += (mounts_.empty() ? "" : ",") + folder;
}

// All that reads the host's files. A path that the host lacks is left to be the container's.
Findings WorkersContainer::survey(const StepDescription& step, Request& request,
                                  const Environment& submitted) {
  if (!apptainer_) {
    std::vector<std::string> command = step.command;
    command.push_back(value_of(submitted, "PRESTO_WRAPPER"));
    const std::string program = find_container_program(command, submitted);
    may_use_apptainer_ = !program.empty();
    return program.empty() || request.verify == Verify::off ? Findings{}
                                                            : Findings{forgo_checks(request, program)};
  }
  std::error_code ignored;
  std::filesystem::create_directories(request.run_folder, ignored);
  for (std::string* path : {&request.run_folder, &request.etc_template}) {
    if (std::filesystem::is_directory(*path, ignored)) *path = real_path(*path);
  }
  if (std::filesystem::is_directory(request.run_folder, ignored)) mount(request.run_folder);
  for (const std::string& file : apptainer_->env_files) {
    for (const std::string& line : split(read_file(file, max_env_file_bytes).value_or(""), '\n')) {
      const std::string name(trim(line.substr(0, line.find('='))));
      if (!name.empty() && !name.starts_with('#'))
        apptainer_->variables.push_back(name.substr(name.rfind(' ') + 1));
    }
  }
  return {};
}

Finding WorkersContainer::lead_inside(int parent_slot, const Request& request, const Environment& submitted,
                                      const Deadline& deadline) const {
  auto [arrival, its] = socket_pair(SOCK_STREAM);
  const Descriptor printed = memory_file("presto-container-output");
  const Descriptor program(::open("/proc/self/exe", O_PATH | O_CLOEXEC));
  SpawnRequest launch{.words = apptainer_->entry,
                      .descriptors = {-1, printed.get(), printed.get()},
                      .signal_at_our_end = SIGKILL};
  for (int number = STDERR_FILENO + 1; number < arrival_descriptor; ++number)
    launch.descriptors.push_back(number);
  launch.descriptors.insert(launch.descriptors.end(), {its.get(), STDERR_FILENO, program.get()});
  launch.words.insert(launch.words.end(),
                      {text("{}{}", own_descriptors, program_descriptor), "lead", std::to_string(parent_slot),
                       request.run_folder, request.etc_template, mounts_});
  launch.words.insert(launch.words.end(), apptainer_->variables.begin(), apptainer_->variables.end());

  Environment chosen = submitted;
  std::erase_if(chosen, [&](const auto& variable) { return !is_users_choice(variable.first, submitted); });
  WorkersContainer with_template = *this;
  if (!real_path(request.etc_template).empty()) with_template.mount(request.etc_template);
  launch.environment = with_template.carry({});
  launch.environment.insert(submitted.begin(), submitted.end());
  launch.environment.merge(copies_for_apptainer(chosen, apptainer_->evaluates_values));
  std::erase_if(launch.environment,
                [](const auto& variable) { return variable.first.starts_with(srun_variable_prefix); });
  if (submitted.contains("PATH")) ::setenv("PATH", submitted.at("PATH").c_str(), 1);

  const auto failure = [&](const std::string& why, const char* fix) {
    return make_finding(Code::container_unusable,
                        text("cannot start the container of {}: {}", apptainer_->entry.back(), why), fix);
  };
  pid_t child = -1;
  try {
    child = spawn(std::move(launch));
  } catch (const std::system_error& fault) {
    return failure(text("{}: {}", apptainer_->entry.front(), fault.code().message()),
                   "Give Apptainer's whole path, or load its module before srun.");
  }
  its.reset();
  char sign = 0;
  if (wait_until_ready(arrival.get(), POLLIN, deadline) && ::read(arrival.get(), &sign, 1) == 1 &&
      write_all(arrival.get(), "+")) {
    // The task that waits for this process keeps the deadline.
    int status = 0;
    while (::waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    ::_exit(exit_code_of(status));
  }
  if (const std::optional<int> status = await_child(child, deadline)) {
    const std::string cause = cause_in(whole_content(printed.get()));
    return failure(cause.empty() ? "it " + describe_wait_status(*status) : cause,
                   "Correct the image or Apptainer's options. If the workers do start with them, give "
                   "--presto-verify=off.");
  }
  ::kill(child, SIGKILL);
  return failure(text("it did not start within {:.0f} s", deadline.allowed_seconds()),
                 "Pull the image into a .sif file first, or raise --presto-timeout.");
}

Findings WorkersContainer::enter(const StepDescription& step, int parent_slot, Request& request,
                                 Environment& submitted) {
  const Deadline deadline(std::chrono::milliseconds(request.timeout) * 2 / 3);
  Findings findings = check_slurms_container(step, request);
  if (!step.submitted.contains(multi_prog_variable))
    apptainer_ = parse_apptainer_command(step.command, submitted);
  mounts_ = value_of(
      submitted, submitted.contains("APPTAINER_BINDPATH") ? "APPTAINER_BINDPATH" : "SINGULARITY_BINDPATH");
  // On copies, since a thread that hangs in a file system may wake at any time.
  auto surveyed = in_background([&step, submitted, own = *this, asked = request]() mutable {
    Findings found = own.survey(step, asked, submitted);
    return std::tuple(own, asked, found);
  });
  if (!ends_by(surveyed, deadline)) return {hung_file_system(request, deadline.allowed_seconds())};
  Findings found;
  std::tie(*this, request, found) = surveyed.get();
  findings += found;
  if (apptainer_ || may_use_apptainer_) adopt_ucx_copies(submitted);
  if (!apptainer_ || request.verify == Verify::off) return findings;
  if (apptainer_->has_own_network) {
    return {make_finding(Code::container_unusable,
                         "with Apptainer's --net the workers lack the node's addresses", "Leave out --net.")};
  }
  return {lead_inside(parent_slot, request, submitted, deadline)};
}

void WorkersContainer::arrive(const StepDescription& step, const std::vector<std::string>& words,
                              Request& request, Environment& submitted) {
  // Without an answer the leader outside has given up waiting, and leads itself.
  char sign = 0;
  if (!write_all(arrival_descriptor, "+") || ::read(arrival_descriptor, &sign, 1) != 1) ::_exit(1);
  ::dup2(error_descriptor, STDERR_FILENO);
  apptainer_ = parse_apptainer_command(step.command, submitted).value_or(ApptainerCommand{});
  request.run_folder = words.at(0);
  request.etc_template = words.at(1);
  mounts_ = words.at(2);
  apptainer_->variables.assign(words.begin() + 3, words.end());
  inside_ = parse_environment(environ);
  adopt_ucx_copies(submitted);
  std::erase_if(submitted, [given = submitted](const auto& variable) {
    return variable.first.starts_with("UCX_") && !is_users_choice(variable.first, given);
  });
  // However the user has given a value, the container shows what became of it. The rest is the image's.
  for (const auto& [name, value] : *inside_) {
    const bool is_given = submitted.contains(name) || std::ranges::count(apptainer_->variables, name) > 0;
    if (is_given && is_users_choice(name, submitted)) submitted[name] = value;
  }
}

TaskDescription WorkersContainer::seen_inside(TaskDescription task) const {
  if (!inside_ || !apptainer_) return task;
  task.command = apptainer_->inside;
  // These tell what Slurm has granted to this very task, and what the user has asked of the checks.
  Environment variables = *inside_;
  variables.erase("CUDA_VISIBLE_DEVICES");
  for (const auto& [name, value] : task.environment) {
    if (name.starts_with("SLURM") || name.starts_with("PRESTO_") || name == "CUDA_VISIBLE_DEVICES" ||
        name == "CUDA_DEVICE_ORDER")
      variables[name] = value;
  }
  task.environment = std::move(variables);
  return task;
}

Findings WorkersContainer::check_variables(const Plan& plan, const Site& site,
                                           const Environment& user) const {
  if (!inside_ || !apptainer_) return {};
  for (const Slot& slot : plan.slots) {
    for (const auto& [name, ours] : slot_environment(plan.fabric, slot, site, user)) {
      if (std::ranges::count(apptainer_->variables, name) == 0 || value_of(*inside_, name) == ours) continue;
      return {make_finding(Code::container_unusable,
                           text("Apptainer's --env or --env-file would replace each worker's own {}", name),
                           "Leave it out there. The workers' variables reach the container by themselves.")};
    }
  }
  return {};
}

Findings WorkersContainer::placed_inside(Findings findings) const {
  if (!inside_ || !apptainer_) return findings;
  // The options' values are left out, since those of --env may be secret.
  std::string command = "apptainer exec ";
  for (const std::string& word : apptainer_->entry) {
    if (word.starts_with('-')) command += word.substr(0, word.find('=')) + ' ';
  }
  for (Finding& finding : findings) {
    if (finding.severity == Severity::error)
      finding.fix += text(" This was seen in the container of `{}{}`.", command, apptainer_->entry.back());
  }
  return findings;
}

Environment WorkersContainer::carry(Environment variables) const {
  if (!apptainer_ && !may_use_apptainer_) return variables;
  variables.merge(copies_for_apptainer(variables, !apptainer_ || apptainer_->evaluates_values));
  if (!mounts_.empty()) variables["APPTAINER_BINDPATH"] = variables["SINGULARITY_BINDPATH"] = mounts_;
  return variables;
}

Findings check_container(const StepDescription& step, const std::string& run_folder) {
  if (run_folder.empty() || identify_root() == step.host_root ||
      !(lies_on_root_mount(run_folder) || lies_in_memory_unknown_to_host(run_folder, step.host_mounts)))
    return {};
  return {make_finding(
      Code::run_folder_in_container,
      text("the run folder {} is in the container's own root, unseen from outside", run_folder),
      "Give --presto-dir a full path, and mount it into the container, with pyxis by --container-mounts.")};
}

}  // namespace presto
