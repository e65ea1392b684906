#include "helperd/site/site_file.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <cerrno>

#include "common/base/format.hpp"
#include "common/base/product.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"
#include "common/model/ports.hpp"
#include "common/presto/config_keys.hpp"
#include "common/system/files.hpp"
#include "common/worker/ucx_profile.hpp"
#include "helperd/site/site_entries.hpp"

namespace presto {
namespace {

constexpr int max_expected_rails = 256;

[[noreturn]] void refuse_value(const SiteEntry& entry, const std::string& fault, std::string fix) {
  refuse_config(entry.place, entry.key + ' ' + fault, std::move(fix));
}

template <typename Value>
const Value& value_as(const SiteEntry& entry, std::string_view wanted, std::string fix) {
  if (const Value* value = std::get_if<Value>(&entry.value)) return *value;
  refuse_value(entry, text("must be {}, not {}", wanted, entry.type), std::move(fix));
}

int number_within(const SiteEntry& entry, int lowest, int highest) {
  const std::string fix = text("Give a whole number from {} to {}, without quotes.", lowest, highest);
  const auto number = value_as<std::int64_t>(entry, "a whole number", fix);
  if (number < lowest || number > highest) refuse_value(entry, text("cannot be {}", number), fix);
  return static_cast<int>(number);
}

// A line break would become a second key in a properties file, and a NUL would cut a variable short.
std::string one_line_of_text(const SiteEntry& entry) {
  std::string words = value_as<std::string>(entry, "text", "Give one value, in double quotes.");
  if (std::any_of(words.begin(), words.end(), [](unsigned char c) { return c < ' '; })) {
    refuse_value(entry, "holds a line break or a control character", "Write the value on one line.");
  }
  return words;
}

std::vector<std::string> device_patterns(const SiteEntry& entry, std::string_view key) {
  return value_as<std::vector<std::string>>(entry, "a list of text",
                                            text(R"(Write it as {} = ["mlx5_2", "0000:3b:*"].)", key));
}

void read_ignored_devices(const SiteEntry& entry, Site& site) {
  site.ignored_devices = device_patterns(entry, "ignored_devices");
}

void read_fabric_devices(const SiteEntry& entry, Site& site) {
  site.fabric_devices = device_patterns(entry, "fabric_devices");
}

void read_ucx_version(const SiteEntry& entry, Site& site) {
  site.ucx.version = one_line_of_text(entry);
  const std::vector<std::string> parts = split(site.ucx.version, '.');
  const bool numeric = std::all_of(parts.begin(), parts.end(),
                                   [](const std::string& part) { return parse_integer(part) >= 0; });
  if (!numeric || parts.size() == 1 || parts.size() > 3) {
    refuse_value(entry, text("cannot be '{}'", site.ucx.version),
                 R"(Give a release such as "1.22" or "1.22.0".)");
  }
}

void read_ucx_prefix(const SiteEntry& entry, Site& site) {
  site.ucx.prefix = one_line_of_text(entry);
  if (!site.ucx.prefix.empty() && !site.ucx.prefix.starts_with('/')) {
    refuse_value(entry, text("cannot be '{}'", site.ucx.prefix),
                 R"(Give an absolute path, such as "/opt/ucx".)");
  }
}

void read_expected_rails(const SiteEntry& entry, Site& site) {
  site.expected_rails[split(entry.key, '.').back()] = number_within(entry, 0, max_expected_rails);
}

using KeyReader = void (*)(const SiteEntry&, Site&);

const std::map<std::string, KeyReader>& fixed_keys() {
  static const std::map<std::string, KeyReader> keys{
      {"first_port", [](const SiteEntry& entry,
                        Site& site) { site.first_port = number_within(entry, lowest_port, highest_port); }},
      {"last_port", [](const SiteEntry& entry,
                       Site& site) { site.last_port = number_within(entry, lowest_port, highest_port); }},
      {"ignored_devices", read_ignored_devices},
      {"fabric_devices", read_fabric_devices},
      {"expected_rails.efa", read_expected_rails},
      {"expected_rails.ib", read_expected_rails},
      {"expected_rails.roce", read_expected_rails},
      {"ucx.version", read_ucx_version},
      {"ucx.prefix", read_ucx_prefix},
  };
  return keys;
}

template <typename Value>
std::vector<std::string> names_in(const std::map<std::string, Value>& table) {
  std::vector<std::string> names;
  names.reserve(table.size());
  for (const auto& [name, value] : table) names.push_back(name);
  return names;
}

std::string ucx_variable_value(const SiteEntry& entry, const std::string& name) {
  if (!is_profile_variable(name)) {
    refuse_config(entry.place, text("'{}' is not a UCX variable", name),
                  text("A profile holds variables in capitals that begin with UCX_, UCXX_ or VELOX_UCX_. Its "
                       "layer is one of {}.",
                       join(names_in(builtin_ucx_profiles()), ", ")));
  }
  if (name == "UCX_NET_DEVICES" || name == "VELOX_UCX_CPU_PORT") {
    refuse_config(entry.place, name + " differs from slot to slot, so a profile cannot set it",
                  "Take it out. To steer the choice, use ignored_devices or first_port.");
  }
  if (const auto* number = std::get_if<std::int64_t>(&entry.value)) return std::to_string(*number);
  return one_line_of_text(entry);
}

// Other braces are the value's own: ${NAME}, which Presto expands, JSON, or a count in a pattern.
void check_placeholders(const SiteEntry& entry, std::string_view value) {
  const std::vector<std::string> known = placeholder_names();
  for (auto open = value.find('{'); open != std::string_view::npos; open = value.find('{', open + 1)) {
    const std::size_t close = value.find('}', open);
    const std::string_view typed =
        value.substr(open, close == std::string_view::npos ? close : close - open + 1);
    const std::string_view name = trim(typed.substr(1, typed.find('}') - 1));
    const bool is_name = !name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) != 0;
    if (!is_name || value.substr(0, open).ends_with('$')) continue;
    if (std::ranges::count(known, name) != 0 && typed == text("{{{}}}", name)) continue;
    const auto nearest = nearest_name(name, known);
    refuse_value(entry, text("holds '{}', which is not a placeholder", typed),
                 nearest ? text("Did you mean {{{}}}?", *nearest)
                         : text("The placeholders are {{{}}}.", join(known, "}, {")));
  }
}

std::string presto_key_value(const SiteEntry& entry, const std::string& name) {
  if (name.empty() ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-") !=
          std::string::npos) {
    refuse_config(entry.place, text("'{}' is not a Presto key", name),
                  "A key holds letters, digits, dots, dashes and underscores.");
  }
  if (identity_key_names({}).contains(name)) {
    refuse_config(entry.place, name + " is part of each worker's identity, so a site cannot set it",
                  "Take it out. To move the ports, use first_port.");
  }
  if (const auto* truth = std::get_if<bool>(&entry.value)) return *truth ? "true" : "false";
  if (const auto* number = std::get_if<std::int64_t>(&entry.value)) return std::to_string(*number);
  std::string value = one_line_of_text(entry);
  check_placeholders(entry, value);
  return value;
}

// A table of layers, each of which holds settings with free names.
struct LayeredTable {
  std::vector<std::string> layers;
  std::string (*checked_value)(const SiteEntry& entry, const std::string& name);
  std::map<std::string, Settings> Site::*overrides;
};

const std::map<std::string, LayeredTable>& layered_tables() {
  static const std::map<std::string, LayeredTable> tables{
      {"ucx_profiles", {names_in(builtin_ucx_profiles()), ucx_variable_value, &Site::ucx_profiles}},
      {"presto_keys", {names_in(builtin_presto_keys()), presto_key_value, &Site::presto_keys}},
  };
  return tables;
}

void read_layered(const SiteEntry& entry, const std::string& table_name, Site& site) {
  const LayeredTable& table = layered_tables().at(table_name);
  const std::string rest = entry.key.substr(table_name.size() + 1);
  std::string layer;
  for (const std::string& known : table.layers) {
    if ((rest + '.').starts_with(known + '.') && known.size() > layer.size()) layer = known;
  }
  if (layer.empty() || (rest == layer && !std::holds_alternative<EmptyTable>(entry.value))) {
    refuse_config(
        entry.place, text("{} is not inside a known layer", entry.key),
        text("Put it under [{}.LAYER], where LAYER is one of {}.", table_name, join(table.layers, ", ")));
  }
  if (rest == layer) return;
  const std::string name = rest.substr(layer.size() + 1);
  (site.*table.overrides)[layer][name] = table.checked_value(entry, name);
}

[[noreturn]] void refuse_unknown_key(const SiteEntry& entry, const std::string& table_name) {
  std::vector<std::string> known = names_in(fixed_keys());
  const std::string last_part = entry.key.substr(entry.key.rfind('.') + 1);
  std::string fix = text("The keys are {}, and the tables {}.", join(known, ", "),
                         join(names_in(layered_tables()), " and "));
  if (fixed_keys().contains(last_part)) {
    fix = text("Move {} above the first [table] heading.", last_part);
  } else if (const auto key = nearest_name(entry.key, known)) {
    fix = text("Did you mean {}?", *key);
  } else if (const auto table = nearest_name(table_name, names_in(layered_tables()))) {
    fix = text("Did you mean [{}.LAYER]?", *table);
  }
  refuse_config(entry.place, text("unknown key '{}'", entry.key), std::move(fix));
}

void read_entry(const SiteEntry& entry, Site& site) {
  const std::string table_name = entry.key.substr(0, entry.key.find('.'));
  const bool is_layered = layered_tables().contains(table_name);
  if (const auto fixed = fixed_keys().find(entry.key); fixed != fixed_keys().end()) {
    fixed->second(entry, site);
  } else if (entry.key == table_name &&
             (is_layered || table_name == "ucx" || table_name == "expected_rails")) {
    value_as<EmptyTable>(entry, "a table", text("Write [{}] as a heading, with its keys below.", table_name));
  } else if (is_layered) {
    read_layered(entry, table_name, site);
  } else {
    refuse_unknown_key(entry, table_name);
  }
}

}  // namespace

Site parse_site(std::string_view content, const std::string& path) {
  Site site;
  std::string place_of_ports;
  for (const SiteEntry& entry : read_site_entries(content, path)) {
    read_entry(entry, site);
    if (entry.key == "first_port" || entry.key == "last_port") place_of_ports = entry.place;
  }
  if (site.last_port - site.first_port + 1 < port_stride) {
    refuse_config(
        place_of_ports,
        text("first_port {} and last_port {} leave no room for a worker", site.first_port, site.last_port),
        text("Allow {} ports for each worker that a node may run.", port_stride));
  }
  return site;
}

Site load_site(const std::string& path) {
  const std::string file = path.empty() ? std::string(default_site_file) : path;
  if (const auto content = read_file(file, max_site_file_bytes)) return parse_site(*content, file);
  const int failure = errno;
  struct stat link {};
  // A link to nothing shows that the admin meant there to be a file.
  const bool is_broken_link = failure == ENOENT && ::lstat(file.c_str(), &link) == 0;
  if (failure == ENOENT && !is_broken_link && path.empty()) return {};
  std::string cause = describe_errno(failure);
  if (is_broken_link) cause = "it is a link to a file that does not exist";
  if (failure == EINVAL) cause = "it is not a regular file";
  if (failure == EFBIG) cause = text("it is longer than {} bytes", max_site_file_bytes);
  throw Refusal(make_finding(Code::config_unreadable, text("cannot read {}: {}", file, cause),
                             "Put a TOML file there that every user can read; it holds no secrets."));
}

}  // namespace presto
