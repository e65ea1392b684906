#include "helperd/slots/doctor/slurm_checkups.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/installation.hpp"
#include "helperd/installed/plugin_file.hpp"
#include "helperd/installed/slurm_files.hpp"
#include "helperd/slots/doctor/installation_checkups.hpp"

namespace presto {
namespace {

// Slurm's own plugins carry its version, and reading one runs nothing and asks no controller.
std::optional<SlurmRelease> installed_slurm_release(const std::vector<std::string>& folders) {
  for (const char* file : {"auth_munge.so", "auth_slurm.so", "auth_none.so"}) {
    const std::string path = find_plugin(file, folders);
    if (const auto plugin = path == file ? std::nullopt : read_plugin_file(path)) return plugin->release;
  }
  return std::nullopt;
}

Checkup checkup_listed(const std::vector<const PlugstackEntry*>& ours, const Plugstack& stack,
                       const SlurmConf& conf) {
  if (ours.empty()) {
    const char* where =
        conf.is_configless_copy
            ? "plugstack.conf on the controller and run scontrol reconfigure: a configless node "
              "gets that file, but not the files that it includes"
            : stack.path.c_str();
    return checkup_missed(
        "plugin-listed",
        make_finding(Code::plugin_not_listed,
                     text("neither {} nor a file that it includes lists the plugin", stack.path),
                     text("Add the line 'required {}' to {}.", installed_plugin_path(), where)));
  }
  if (ours.size() == 1) return {"plugin-listed", "the plugin is listed once, at " + ours[0]->place};
  std::vector<std::string> places;
  for (const PlugstackEntry* entry : ours) places.push_back(entry->place);
  return checkup_missed(
      "plugin-listed",
      make_finding(Code::plugin_listed_twice,
                   text("the plugin is listed {} times, at {}", ours.size(), join(places, " and ")),
                   "Keep one line, in a file that is included once: Slurm runs the plugin for each."));
}

Checkup checkup_required(const PlugstackEntry& ours) {
  if (ours.required) return {"plugin-required", "the plugin is required"};
  return checkup_missed(
      "plugin-required",
      make_finding(Code::plugin_optional,
                   text("the plugin is optional at {}, so Slurm disregards its failures", ours.place),
                   "Change 'optional' to 'required'."));
}

Checkup checkup_order(const PlugstackEntry& ours, const Plugstack& stack) {
  const std::vector<const PlugstackEntry*> pyxis = entries_of(stack, "pyxis");
  if (pyxis.empty()) return {"plugin-order", "pyxis is not listed, so the order does not matter"};
  if (pyxis.back() < &ours) return {"plugin-order", "the plugin comes after pyxis"};
  return checkup_missed(
      "plugin-order",
      make_finding(
          Code::plugin_before_pyxis,
          text("the plugin at {} comes before pyxis at {}, so it would check the host and not the "
               "container, and an image's variables would beat its own",
               ours.place, pyxis.back()->place),
          "Move its line below that of pyxis. Included files are read in the order of their names."));
}

// Throws Refusal if they contradict each other. What a step can still add is taken as given.
void try_defaults(OptionValues defaults) {
  defaults.emplace("dir", "run");
  try {
    const Request request = parse_request(defaults);
    with_workers(request, static_cast<int>(
                              std::max({request.rails.size(), request.addresses.size(), std::size_t{1}})));
  } catch (const Refusal& refusal) {
    throw Refusal(
        make_finding(Code::plugstack_invalid, text("{}, by the site's defaults", refusal.finding().message),
                     "Take one of the two off the plugin's line: a step that overrides neither is refused."));
  }
}

Checkup checkup_arguments(const PlugstackEntry& ours, PluginSettings& settings) {
  try {
    settings = parse_plugin_settings(ours.arguments);
    try_defaults(settings.defaults);
  } catch (const Refusal& refusal) {
    Finding finding = refusal.finding();
    finding.message += " at " + ours.place;
    return checkup_missed("plugin-arguments", std::move(finding));
  }
  return {"plugin-arguments", ours.arguments.empty()
                                  ? "the plugin has no arguments"
                                  : "its arguments are valid: " + join(ours.arguments, " ")};
}

Checkup checkup_release(const PlugstackEntry& ours, const std::vector<std::string>& folders) {
  const char* consequence = ours.required ? ", which stops every job" : "";
  const auto plugin = read_plugin_file(ours.path);
  if (!plugin) {
    const std::string reason =
        errno == ENOEXEC ? "not a Slurm plugin for this machine" : describe_errno(errno);
    return checkup_missed(
        "plugin-release",
        make_finding(
            Code::plugin_unloadable, text("Slurm cannot load {} ({}){}", ours.path, reason, consequence),
            text("Install the plugin there, or name {} at {}.", installed_plugin_path(), ours.place)));
  }
  const auto slurm = installed_slurm_release(folders);
  if (!slurm) {
    return checkup_missed(
        "plugin-release",
        make_finding(
            Code::slurm_not_found,
            text("the plugin is built for Slurm {}, but Slurm's own plugins were not found to compare",
                 plugin->release.str()),
            "Put the cluster's srun first on PATH, or mend PluginDir in slurm.conf."));
  }
  if (plugin->release == *slurm)
    return {"plugin-release", "the plugin is built for this Slurm, " + slurm->str()};
  return checkup_missed(
      "plugin-release",
      make_finding(Code::plugin_wrong_slurm,
                   text("{} is built for Slurm {}, but this is Slurm {}{}", ours.path, plugin->release.str(),
                        slurm->str(), consequence),
                   text("Build spank-presto against Slurm {}. Until then, take out the line at {}.",
                        slurm->str(), ours.place)));
}

}  // namespace

SlurmExamination examine_slurm() {
  SlurmExamination result;
  Checkups& checkups = result.checkups;
  SlurmConf conf;
  try {
    conf = read_slurm_conf();
  } catch (const Refusal& refusal) {
    checkups = {checkup_missed("slurm-conf", refusal.finding()),
                checkup_skipped("plugstack", "the plugin's line cannot be found without slurm.conf")};
    return result;
  }
  result.srun_port_range = conf.get("srunportrange");
  const std::vector<std::string> folders = plugin_folders(conf);
  const Plugstack stack = read_plugstack(conf);
  const std::vector<const PlugstackEntry*> ours = entries_of(stack, "presto");
  checkups = {
      {"slurm-conf", "Slurm's configuration is " + conf.path},
      {"plugstack", text("{} lists {}", stack.path, counted(stack.entries.size(), "plugin")), stack.findings},
      checkup_listed(ours, stack, conf)};
  if (!ours.empty()) {
    const PlugstackEntry& first = *ours[0];
    checkups.insert(checkups.end(),
                    {checkup_required(first), checkup_order(first, stack),
                     checkup_arguments(first, result.settings), checkup_release(first, folders)});
    const Checkups of_files = examine_installation(first.path);
    checkups.insert(checkups.end(), of_files.begin(), of_files.end());
  }
  return result;
}

}  // namespace presto
