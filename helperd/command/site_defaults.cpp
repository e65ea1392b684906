#include "helperd/command/site_defaults.hpp"

#include "common/model/plugin_settings.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/installed/slurm_files.hpp"

namespace presto {
namespace {

OptionValues defaults_in(const Plugstack& stack) {
  const std::vector<const PlugstackEntry*> ours = entries_of(stack, "presto");
  if (!ours.empty()) return parse_plugin_settings(ours[0]->arguments).defaults;
  const auto unread = std::ranges::find(stack.findings, Code::plugstack_unreadable, &Finding::code);
  if (unread != stack.findings.end()) throw Refusal(*unread);
  return {};
}

}  // namespace

OptionValues read_site_defaults() {
  try {
    return has_slurm_conf() ? defaults_in(read_plugstack(read_slurm_conf())) : OptionValues{};
  } catch (const Refusal& refusal) {
    const Finding& cause = refusal.finding();
    print_findings({make_finding(cause.code, Severity::warning,
                                 "the site's defaults are left out: " + cause.message, cause.fix)});
    return {};
  }
}

}  // namespace presto
