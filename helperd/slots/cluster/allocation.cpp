#include "helperd/slots/cluster/allocation.hpp"

#include <algorithm>
#include <iterator>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/command/command.hpp"
#include "helperd/host/program_output.hpp"

namespace presto {
namespace {

constexpr std::chrono::seconds scontrol_time{10};
constexpr std::chrono::minutes outline_time{10};  // the job's first step may wait for a Prolog
constexpr std::string_view option_mark = "_SLURM_SPANK_OPTION_presto_presto_";

std::string ask_scontrol(const std::string& what, const std::string& which) {
  return program_output({"scontrol", "--oneliner", "show", what, which}, Deadline(scontrol_time))
      .value_or("");
}

// From " NAME=VALUE ".
std::string field_in(const std::string& line, const std::string& name) {
  const std::size_t found = line.find(text(" {}=", name));
  if (found == std::string::npos) return "";
  const std::size_t start = found + name.size() + 2;
  return line.substr(start, line.find_first_of(" \n", start) - start);
}

// From "4", or "a100:2,h100:2".
std::int64_t count_in(const std::string& request) {
  std::int64_t count = 0;
  for (const std::string& part : split(request, ','))
    count += parse_integer(part.substr(part.rfind(':') + 1)).value_or(0);
  return count;
}

// Slurm 24.11 tells --gpus-per-task only as SLURM_TRES_PER_TASK, such as "cpu=2,gres/gpu:a100=1".
std::int64_t gpus_per_task(const Environment& environment) {
  std::int64_t count = 0;
  for (const std::string& part : split(value_of(environment, "SLURM_TRES_PER_TASK"), ',')) {
    if (part.starts_with("gres/gpu=") || part.starts_with("gres/gpu:") || part.starts_with("gres:gpu:"))
      count += parse_integer(part.substr(part.find_last_of("=:") + 1)).value_or(0);
  }
  return std::max(count, count_in(value_of(environment, "SLURM_GPUS_PER_TASK")));
}

// What a step of the whole job gets on each node. 0 where the variables do not tell, as after --gres.
int requested_gpus_per_node(const Environment& environment) {
  const auto number = [&](const char* name) { return count_in(value_of(environment, name)); };
  const std::int64_t nodes = std::max<std::int64_t>(number("SLURM_JOB_NUM_NODES"), 1);
  const auto tasks =
      std::max<std::int64_t>({number("SLURM_NTASKS") / nodes, number("SLURM_NTASKS_PER_NODE"), 1});
  return static_cast<int>(std::max(
      {number("SLURM_GPUS_PER_NODE"), number("SLURM_GPUS") / nodes, gpus_per_task(environment) * tasks}));
}

std::string ask_for_outline(const std::string& node, const Environment& environment) {
  std::vector<std::string> words{
      "/bin/sh", "-c",
      "echo \" numa=$(lscpu --parse=NODE | grep -v '^#' | sort -u | wc -l) gpus=$SLURM_GPUS_ON_NODE\" "
      "$(test -d /sys/module/mlx5_core && echo mellanox=yes) $(test -d /sys/module/efa && echo efa=yes)"};
  if (value_of(environment, "SLURMD_NODENAME") != node) {
    std::vector<std::string> srun{"env"};
    for (const auto& [name, value] : environment) {
      if (asks_for_gpus(name)) srun.push_back("--unset=" + name);
    }
    srun.insert(srun.end(),
                {"srun", "--presto-workers=off", "--job-name=outline", "--overlap", "--export=ALL"});
    if (requested_gpus_per_node(environment) > 0) srun.emplace_back("--gres=none");
    std::ranges::copy(one_task_on(node), std::back_inserter(srun));
    words.insert(words.begin(), srun.begin(), srun.end());
  }
  return program_output(words, Deadline(outline_time)).value_or("no answer");
}

}  // namespace

std::string job_name_for_slurm(const Environment& environment) {
  const std::string task = value_of(environment, "SLURM_ARRAY_TASK_ID");
  return task.empty() ? value_of(environment, "SLURM_JOB_ID")
                      : text("{}_{}", value_of(environment, "SLURM_ARRAY_JOB_ID"), task);
}

OptionValues job_options(const Environment& environment) {
  OptionValues values;
  for (const Option& option : options()) {
    std::string name = text("{}{}", option_mark, option.name);
    std::ranges::replace(name, '-', '_');
    // Slurm writes the second form, and the first is the one that srun reads.
    for (const std::string& variable : {"SLURM_SPANK_" + name, name}) {
      if (environment.contains(variable))
        values.try_emplace(option.name, option.argument != nullptr ? environment.at(variable) : "");
    }
  }
  if (values.contains("workers") && values.at("workers") == "off") values.erase("workers");
  return values;
}

Environment environment_for_steps(Environment environment) {
  // Slurm does not spread a step's total of GPUs evenly over its nodes.
  if (const int each = requested_gpus_per_node(environment);
      each > 0 && environment.erase("SLURM_GPUS") > 0) {
    environment["SLURM_GPUS_PER_NODE"] = std::to_string(each);
  }
  const bool is_in_step = environment.contains("SLURM_STEP_ID");
  std::erase_if(environment, [&](const auto& variable) {
    const std::string& name = variable.first;
    return name.find(option_mark) != std::string::npos || name == "PRESTO_ETC_DIR" ||
           name == "SLURM_LABELIO" ||
           (is_in_step && (name.starts_with("SLURM_CPU_BIND") || name.starts_with("SLURM_MEM_BIND") ||
                           name == "SLURM_NNODES"));
  });
  return environment;
}

std::vector<std::string> one_task_on(const std::string& node) {
  return {"--nodes=1", "--ntasks=1", "--ntasks-per-node=1", "--nodelist=" + node};
}

bool asks_for_gpus(std::string_view variable) {
  return variable.starts_with("SLURM_") &&
         (variable.find("GPU") != std::string_view::npos || variable.starts_with("SLURM_TRES"));
}

NodeNames names_in_host_list(const std::string& list) {
  // scontrol would read a file of that name.
  if (list.empty() || list.starts_with('-') || list.find('/') != std::string::npos) return {};
  const std::string answer(trim(ask_scontrol("hostnames", list)));
  return answer.find(' ') == std::string::npos ? split(answer, '\n') : NodeNames{};
}

NodeNames nodes_of_job(const Environment& environment) {
  if (environment.contains("SLURM_HET_SIZE")) {
    throw Refusal(make_finding(
        Code::cluster_needs_job, "a cluster or survey cannot span the parts of a heterogeneous job",
        "Ask for one set of equal nodes. The coordinator shares one of them with workers."));
  }
  const std::string list = value_of(environment, "SLURM_JOB_NODELIST");
  if (value_of(environment, "SLURM_JOB_ID").empty() || list.empty()) {
    throw Refusal(make_finding(Code::cluster_needs_job,
                               "this runs inside a Slurm job, and there is none here",
                               "Submit a template with sbatch, or get nodes with salloc first."));
  }
  NodeNames nodes = names_in_host_list(list);
  if (!nodes.empty()) return nodes;
  throw Refusal(make_finding(Code::cluster_needs_job,
                             text("scontrol does not list the job's nodes, {}", list),
                             "Put Slurm's commands on the PATH."));
}

NodeNames excluded_nodes(const std::string& list, const NodeNames& of_job) {
  if (list.empty()) return {};
  const NodeNames named = names_in_host_list(list);
  if (named.empty())
    refuse_usage(text("--exclude cannot be '{}'", list),
                 "Give node names as Slurm writes them, such as gpu[17,203].");
  NodeNames excluded = nodes_without(of_job, nodes_without(of_job, named));
  if (excluded.empty()) print_message(text("presto: --exclude={} names none of the job's nodes\n", list));
  return excluded;
}

Findings find_lost_nodes(const NodeNames& nodes, const Environment& environment) {
  const NodeNames held =
      names_in_host_list(field_in(ask_scontrol("job", job_name_for_slurm(environment)), "NodeList"));
  Finding lost = make_finding(Code::node_silent, "the job no longer holds the node",
                              "If you did not resize the job, sinfo -R tells why Slurm has taken it.");
  lost.nodes = nodes_without(nodes, held);
  return lost.nodes.empty() || lost.nodes == nodes ? Findings{} : Findings{lost};
}

// "srun: error: Task launch for StepId=8.0 failed on node n2: Communication connection failure"
Findings find_failed_launch(const std::string& output) {
  constexpr std::string_view mark = " failed on node ";
  Findings errors;
  for (const std::string& line : split(output, '\n')) {
    const std::size_t start = line.find(mark);
    const std::size_t colon = line.find(": ", start);
    if (line.find("error: Task launch for ") == std::string::npos || colon == std::string::npos) continue;
    errors += make_finding(Code::node_silent, "Slurm cannot start tasks there" + line.substr(colon),
                           "The node or its slurmd is down. Tell the admin.");
    errors.back().nodes = {line.substr(start + mark.size(), colon - start - mark.size())};
  }
  return errors;
}

CoordinatorNode choose_coordinator_node(const NodeNames& nodes, const Environment& environment) {
  std::string node = value_of(environment, "SLURMD_NODENAME");
  if (std::ranges::count(nodes, node) == 0) node = nodes.at(0);
  // Under PrivateData=nodes a user learns only the name.
  const std::string address = field_in(ask_scontrol("node", node), "NodeAddr");
  return {node, address.empty() ? node : address};
}

NodeOutline outline_of_nodes(const NodeNames& nodes, const Environment& environment) {
  std::string node;
  std::string answer;
  for (const std::string& next : nodes) {
    answer = ask_for_outline(node = next, environment);
    if (find_failed_launch(answer).empty()) break;
  }
  const int requested_gpus = requested_gpus_per_node(environment);
  const auto count = [&](const char* name) {
    return static_cast<int>(parse_integer(field_in(answer, name)).value_or(0));
  };
  if (count("numa") == 0) {
    throw Refusal(make_finding(Code::cluster_not_up,
                               text("cannot count the NUMA nodes of {}: {}", node, trim(answer)),
                               "See that srun works in this job, and that the node has lscpu."));
  }
  return {count("numa"), requested_gpus > 0 ? requested_gpus : count("gpus"),
          !field_in(answer, "mellanox").empty(), !field_in(answer, "efa").empty()};
}

std::vector<JobStep> steps_of_clusters(const std::string& job) {
  std::vector<JobStep> steps;
  for (const std::string& line : split(ask_scontrol("step", job), '\n')) {
    const std::string name = field_in(line, "Name");
    if (!line.starts_with(text("StepId={}.", job)) ||
        (name != "workers" && name != "coordinator" && name != "gate"))
      continue;
    const auto number_after = [](char mark, const std::string& word) {
      return static_cast<int>(parse_integer(word.substr(word.rfind(mark) + 1)).value_or(0));
    };
    steps.push_back({number_after('.', line.substr(0, line.find(' '))), name,
                     number_after(':', field_in(line, "SrunHost:Pid"))});
  }
  return steps;
}

std::optional<Finding> end_of_job(const std::string& job) {
  const std::string answer = ask_scontrol("job", job);
  const std::string state = field_in(answer, "JobState");
  if (state.empty() || state == "RUNNING" || state == "SUSPENDED" || state == "CONFIGURING")
    return std::nullopt;
  if (state == "TIMEOUT" || field_in(answer, "Reason") == "TimeLimit") {
    return make_finding(
        Code::cluster_interrupted, text("job {} has reached its time limit", job),
        "Raise --time. With sbatch --signal=B:TERM@SECONDS, the servers are stopped that long "
        "before the limit, and have time to write their profiles.");
  }
  return make_finding(Code::cluster_interrupted, text("Slurm is ending job {}", job),
                      "If you did not cancel it, sacct tells whether it was preempted or lost a node.");
}

}  // namespace presto
