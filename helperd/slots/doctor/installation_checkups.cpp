#include "helperd/slots/doctor/installation_checkups.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "common/base/format.hpp"
#include "common/base/product.hpp"
#include "common/base/strings.hpp"
#include "common/system/files.hpp"
#include "common/system/installation.hpp"
#include "helperd/host/elf_file.hpp"
#include "helperd/installed/plugin_file.hpp"
#include "helperd/site/file_access.hpp"
#include "helperd/slots/doctor/needed_libraries.hpp"

namespace presto {
namespace {

struct InstalledPart {
  std::string name;
  std::string path;
  std::string if_broken;  // what follows when it cannot be loaded
};

Findings program_findings(const std::string& program, std::string_view name, Code if_closed) {
  std::error_code unreachable;
  if (!std::filesystem::exists(program, unreachable) && !unreachable) {
    return {
        make_finding(Code::installation_incomplete,
                     text("the plugin looks for its {} at {}, and it is not there", name, program),
                     "List the plugin where it was installed, or a symbolic link to it, and not a copy.")};
  }
  Findings findings = access_findings(
      program, S_IROTH | S_IXOTH,
      make_finding(if_closed, text("ordinary users cannot run {}, so their steps are refused", program), ""));
  const std::optional<ElfFile> file = ElfFile::open(program);
  if (file ? !file->is_program() : errno != EACCES) {
    findings += make_finding(Code::installation_incomplete,
                             text("{} is not a whole program for this machine", program),
                             "Install spank-presto again.");
  }
  return findings;
}

Checkup checkup_files(const std::string& plugin, const std::string& probe, const std::string& agent) {
  Findings findings =
      access_findings(plugin, S_IROTH,
                      make_finding(Code::plugin_unloadable,
                                   text("ordinary users cannot read {}, so their srun fails", plugin), ""));
  findings += program_findings(probe, "probe", Code::probe_cannot_run);
  // A copy of the plugin elsewhere lacks both, for one cause.
  if (std::ranges::count(findings, Code::installation_incomplete, &Finding::code) == 0)
    findings += program_findings(agent, "agent", Code::agent_cannot_run);
  return {"plugin-files", "every user can use the plugin and its programs, and only root can change them",
          merge_findings(findings)};
}

// What this shell's LD_LIBRARY_PATH finds does not count: slurmd and other users' srun do not have it.
std::string fix_for_libraries(const std::string& file) {
  const char* own_path = std::getenv("LD_LIBRARY_PATH");
  const auto with_it = own_path != nullptr ? resolve_libraries(file, own_path) : std::nullopt;
  if (with_it && with_it->faults.empty()) {
    return "Only this shell's LD_LIBRARY_PATH finds it, and slurmd and other users lack that. Name its "
           "folder "
           "in a file in /etc/ld.so.conf.d and run ldconfig.";
  }
  return "Install the library and run ldconfig, or build spank-presto on this distribution.";
}

Findings library_findings(const InstalledPart& part, const NeededLibraries& libraries) {
  Findings findings;
  if (!libraries.faults.empty()) {
    findings += make_finding(Code::plugin_library_missing,
                             text("the {} {} cannot be loaded, {}: {}", part.name, part.path, part.if_broken,
                                  join(libraries.faults, "; ")),
                             fix_for_libraries(part.path));
  }
  for (const std::string& library : libraries.paths) {
    findings += access_findings(
        library, S_IROTH,
        make_finding(Code::plugin_library_missing,
                     text("ordinary users cannot read {}, which the {} needs", library, part.name), ""));
  }
  return findings;
}

Checkup checkup_libraries(const std::vector<InstalledPart>& parts) {
  Findings findings;
  for (const InstalledPart& part : parts) {
    const std::optional<NeededLibraries> libraries = resolve_libraries(part.path);
    findings += library_findings(
        part, libraries.value_or(NeededLibraries{.faults = {"the dynamic loader gives no answer about it"}}));
  }
  return {"plugin-libraries", "the libraries of the plugin and its probe are found without LD_LIBRARY_PATH",
          merge_findings(std::move(findings))};
}

// Each is compared with this program, as the daemon is.
Checkup checkup_versions(const std::vector<InstalledPart>& parts) {
  std::vector<std::string> others;
  for (const InstalledPart& part : parts) {
    const std::optional<ElfFile> file = ElfFile::open(part.path);
    std::string version = file ? file->note_text("spank-presto") : "";
    if (version.empty()) version = "unknown";
    if (version != product_version())
      others.push_back(text("the {} {} is version {}", part.name, part.path, version));
  }
  if (others.empty())
    return {"plugin-version", text("the plugin and its probe are of this version, {}", product_version())};
  return checkup_missed(
      "plugin-version",
      make_finding(Code::version_mismatch,
                   text("{}, and presto-slots is {}", join(others, ", "), product_version()),
                   text("Install one version throughout. This presto-slots belongs with {}.",
                        installed_plugin_path())));
}

}  // namespace

Checkups examine_installation(const std::string& listed_plugin) {
  const std::filesystem::path plugin = real_path(listed_plugin);
  const std::string probe =
      plugin.parent_path().parent_path().parent_path() /
      std::filesystem::path(installed_probe_path()).lexically_relative(installation_prefix());
  const std::string agent = std::filesystem::path(probe).replace_filename("presto-agent");
  const Checkup files = plugin.empty() ? checkup_skipped("plugin-files", "the plugin's file is not there")
                                       : checkup_files(listed_plugin, probe, agent);
  if (!read_plugin_file(plugin)) {
    return {files, checkup_skipped("plugin-libraries", "the libraries of an unreadable plugin are unknown"),
            checkup_skipped("plugin-version", "the version of an unreadable plugin is unknown")};
  }
  // The loader takes $ORIGIN from the path as it is listed.
  std::vector<InstalledPart> parts{
      {"plugin", std::filesystem::absolute(listed_plugin), "which stops every job where it is required"}};
  if (ElfFile::open(probe)) parts.push_back({"probe", probe, "so steps are refused"});
  const Checkup libraries = checkup_libraries(parts);
  if (ElfFile::open(agent)) parts.push_back({"agent", agent, "so steps are refused"});
  return {files, libraries, checkup_versions(parts)};
}

}  // namespace presto
