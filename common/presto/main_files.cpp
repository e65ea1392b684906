#include "common/presto/main_files.hpp"

#include <filesystem>

#include "common/base/format.hpp"
#include "common/presto/plain_text.hpp"
#include "common/presto/value_forms.hpp"

namespace presto {
namespace {

// A file whose lines cannot all be read stays as it is, and is refused later. Gives the keys that were set
// twice, which the new content no longer shows.
Findings apply_override(TemplateFiles& files, const MainFiles& main, const ConfigOverride& change,
                        const std::set<std::string>& replaced) {
  const bool is_main = change.file == config_file || change.file == node_file;
  if (!files.contains(change.file) && change.file != node_file) {
    throw Refusal(make_finding(
        Code::template_unreadable,
        text("{}{} is not there, so {} cannot be set in it", main.folder, change.file, change.key),
        is_main ? "Add it to the template."
                : "Name a file of the template, such as catalog/hive.properties."));
  }
  std::string& content = files[change.file].content;
  Properties properties = parse_properties(content, main.engine, main.folder + change.file, replaced);
  if (std::ranges::count(properties.findings, Code::template_syntax, &Finding::code) != 0) return {};
  if (change.value.empty()) {
    properties.erase(change.key);
  } else {
    properties.set(change.key, change.value);
  }
  content = properties.str();
  std::erase_if(properties.findings,
                [](const Finding& found) { return found.code != Code::template_key_twice; });
  return properties.findings;
}

}  // namespace

// A Java server reads both files as one.
std::optional<std::string> MainFiles::get(std::string_view key) const {
  const bool is_nodes = key.starts_with("node.");
  auto value = (is_nodes ? node : config).get(key);
  if (value) value = as_server_reads(*value, variables);
  return value || engine == Engine::native ? value : (is_nodes ? config : node).get(key);
}

Findings MainFiles::apply(const ConfigKey& key) {
  if (key.value.find_first_of("\r\n") != std::string::npos) {
    return {make_finding(Code::run_folder_unusable, text("the value of {} would hold a line break", key.name),
                         "Take it out of the run folder's name or the site's Presto keys.")};
  }
  const auto theirs = get(key.name);
  if (key.role == KeyRole::identity || key.role == KeyRole::rival) {
    for (Properties* file : {&config, &node}) {
      if (key.value.empty()) file->erase(key.name);
      if (file->get(key.name)) file->set(key.name, key.value);
    }
  }
  if (!get(key.name) && key.role != KeyRole::rival && !key.value.empty()) {
    (key.name.starts_with("node.") ? node : config).set(key.name, key.value);
  }
  if (key.role != KeyRole::fabric || !theirs || *theirs == key.value) return {};
  // With these UCX leaves EFA for TCP. Without the cuDF exchange a run is slower, and is what was asked for.
  const bool leaves_fabric = key.name.starts_with("ucxx.") && get("cudf.exchange") == "true";
  return {make_finding(Code::template_hinders_exchange, error_unless(!leaves_fabric),
                       text("{} sets {} to other than {}, which the exchange on this fabric needs",
                            path_of(key.name), key.name, key.value),
                       "Remove the line, and the worker gets the right value.")};
}

MainFiles open_main_files(TemplateFiles& files, Engine engine, const std::string& template_folder,
                          const ConfigOverrides& overrides, Findings& findings,
                          const std::set<std::string>& replaced, Environment variables) {
  MainFiles main{.engine = engine,
                 .folder = std::filesystem::path(template_folder) / "",
                 .variables = std::move(variables)};
  std::set<std::string> overridden = replaced;
  for (const ConfigOverride& change : overrides) overridden.insert(change.key);
  for (const ConfigOverride& change : overrides) findings += apply_override(files, main, change, overridden);
  for (const auto& [name, properties] : {std::pair(config_file, &main.config), {node_file, &main.node}}) {
    const auto file = files.find(name);
    if (file != files.end() && !file->second.is_folder) {
      *properties = parse_properties(file->second.content, engine, main.folder + name, replaced);
      findings += properties->findings;
    } else if (file != files.end() || properties == &main.config) {
      throw Refusal(make_finding(Code::template_unreadable,
                                 text("the template {} has no file {}", template_folder, name),
                                 "Name a server's etc folder, with config.properties and node.properties."));
    }
  }
  findings += settle_values(main.config, engine, main.folder + config_file, main.variables);
  return main;
}

Findings close_main_files(const MainFiles& edited, TemplateFiles& files) {
  Findings findings;
  for (auto& [name, file] : files) {
    if (file.is_folder || !name.ends_with(".properties") || name == config_file || name == node_file)
      continue;
    if (edited.engine == Engine::java) file.content = plain_text(file.content);
    if (name != "velox.properties" && std::filesystem::path(name).parent_path() != "catalog") continue;
    Properties properties = parse_properties(file.content, edited.engine, edited.folder + name);
    if (edited.engine == Engine::java) {
      // Java reads a catalog by its own, wider rules.
      std::erase_if(properties.findings,
                    [](const Finding& found) { return found.code != Code::template_unfilled; });
    } else if (!properties.plain) {
      file.content = properties.str();
    }
    findings += properties.findings;
  }
  files[config_file].content = edited.config.str();
  files[node_file].content = edited.node.str();
  return findings;
}

}  // namespace presto
