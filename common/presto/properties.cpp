#include "common/presto/properties.hpp"

#include <algorithm>
#include <cctype>
#include <unordered_map>

#include "common/base/format.hpp"
#include "common/presto/data_size.hpp"
#include "common/presto/plain_text.hpp"

namespace presto {
namespace {

constexpr std::string_view property_blanks = " \t\f\v";
constexpr std::string_view no_break_space = "\xC2\xA0";
constexpr std::string_view zero_width_space = "\xE2\x80\x8B";
constexpr std::size_t max_findings_per_file = 10;

std::string_view skip_blanks(std::string_view line) {
  return line.substr(std::min(line.find_first_not_of(property_blanks), line.size()));
}

bool ends_in_escape(std::string_view line) {
  return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
}

// A blank after a backslash stays: without it, the written line would go on in the next.
std::string_view drop_last_blanks(std::string_view value) {
  const std::size_t end = value.find_last_not_of(property_blanks) + 1;
  return value.substr(0, ends_in_escape(value.substr(0, end)) ? end + 1 : end);
}

bool is_key(std::string_view key) {
  return !key.empty() && key[0] != '#' && key[0] != '!' && !ends_in_escape(key) &&
         std::all_of(key.begin(), key.end(), [](unsigned char c) { return c > ' ' && c < 0x7f; });
}

bool is_quoted(std::string_view value) {
  return value.size() > 1 && (value[0] == '"' || value[0] == '\'') &&
         value.find(value[0], 1) == value.size() - 1;
}

// Java takes any two words for a key and its value, which would hide stray text.
bool is_presto_name(std::string_view key) {
  return std::isalpha(static_cast<unsigned char>(key[0])) != 0 && key.back() != '.' &&
         key.find_first_of(".-") != std::string_view::npos;
}

// presto_server removes every blank. That does no harm in a list, in JSON or before a unit.
bool needs_its_blanks(std::string_view value) {
  constexpr std::string_view marks = ",;:{}[]";
  const bool is_amount = megabytes_in(value).has_value();
  for (std::size_t at = value.find_first_of(property_blanks); at != std::string_view::npos && !is_amount;) {
    const std::size_t end = std::min(value.find_first_not_of(property_blanks, at), value.size() - 1);
    if (marks.find(value[at - 1]) == std::string_view::npos &&
        marks.find(value[end]) == std::string_view::npos)
      return true;
    at = value.find_first_of(property_blanks, end + 1);
  }
  return false;
}

// Java writes http\://, and presto_server would keep the backslash.
std::string without_java_escapes(std::string_view value) {
  std::string bare;
  for (const char letter : value) {
    while ((letter == ':' || letter == '=') && bare.ends_with('\\')) bare.pop_back();
    bare += letter;
  }
  return bare;
}

class PropertiesReader {
 public:
  PropertiesReader(Engine engine, std::string name, const std::set<std::string>& replaced)
      : engine_(engine), name_(std::move(name)), replaced_(replaced) {}

  Properties read(std::string_view bytes) && {
    const std::string content = plain_text(bytes);
    if (content.find('\0') != std::string::npos) {
      report(make_finding(Code::template_syntax, name_ + " is not text", "Save it as UTF-8."));
      return std::move(result_);
    }
    const std::vector<std::string_view> lines = lines_of(content);
    const bool has_lone_cr =
        lines.size() > static_cast<std::size_t>(std::count(content.begin(), content.end(), '\n')) +
                           (content.ends_with('\n') ? 0 : 1);
    result_.plain = content == bytes && !has_lone_cr;
    for (std::size_t at = 0; at < lines.size(); ++at) {
      const int number = static_cast<int>(at) + 1;
      const std::string_view line = skip_blanks(lines[at]);
      if (line.empty() || line[0] == '#' || line[0] == '!') {
        result_.plain = result_.plain && !line.starts_with('!');
        result_.lines.push_back({"", line.empty() ? "" : '#' + std::string(line.substr(1)), number});
      } else {
        read_entry(joined(lines, at), number);
      }
    }
    return std::move(result_);
  }

 private:
  // Moves `at` to the last line of the entry.
  std::string joined(const std::vector<std::string_view>& lines, std::size_t& at) {
    std::string entry(skip_blanks(lines[at]));
    while (ends_in_escape(lines[at])) {
      result_.plain = false;
      entry.pop_back();
      if (at + 1 == lines.size()) break;
      entry += skip_blanks(lines[++at]);
    }
    return entry;
  }

  void read_entry(std::string_view entry, int number) {
    if (entry.empty()) return;
    std::size_t end = 0;
    while (end < entry.size() && std::string_view("=: \t\f\v").find(entry[end]) == std::string_view::npos) {
      end += entry[end] == '\\' && engine_ == Engine::java ? 2 : 1;
    }
    const std::string_view key = entry.substr(0, end);
    const std::string_view rest = skip_blanks(entry.substr(key.size()));
    const bool has_separator = rest.starts_with('=') || rest.starts_with(':');
    if (!is_key(key) || (!has_separator && (rest.empty() || !is_presto_name(key)))) {
      report(make_finding(Code::template_syntax, text("{}:{} is not key=value", name_, number),
                          "Write key=value with a key in plain ASCII, or begin a comment with #."));
      return;
    }
    result_.plain = result_.plain && rest.starts_with('=');
    const std::string_view value = drop_last_blanks(skip_blanks(rest.substr(has_separator ? 1 : 0)));
    add({std::string(key), std::string(value), number});
  }

  void add(PropertyLine line) {
    const bool matters = !replaced_.contains(line.key);
    if (matters) check_value(line);
    const auto [entry, is_new] = position_.try_emplace(line.key, result_.lines.size());
    if (is_new) {
      result_.lines.push_back(std::move(line));
      return;
    }
    PropertyLine& kept = result_.lines[entry->second];
    // Who adds a line at the end means it to win, as it does in Java.
    if (matters && kept.value != line.value) {
      report(make_finding(Code::template_key_twice, error_unless(engine_ == Engine::java),
                          text("{} sets {} on lines {} and {}, and a {} worker takes the {}", name_, line.key,
                               kept.number, line.number, engine_ == Engine::java ? "Java" : "native",
                               engine_ == Engine::java ? "last" : "first"),
                          "Remove one of them."));
    }
    if (engine_ == Engine::java) kept = std::move(line);
  }

  void check_value(PropertyLine& line) {
    // A generated password may hold any characters, and the engines read most of them as they are.
    const bool is_secret =
        line.key.find("password") != std::string::npos || line.key.find("secret") != std::string::npos;
    const bool is_native = engine_ == Engine::native;
    const auto holds = [&](std::string_view piece) { return line.value.find(piece) != std::string::npos; };
    const auto misread = [&](std::string_view what, std::string fix, bool is_harmless) {
      line.is_faulty = true;
      report(make_finding(Code::template_value_misread, error_unless(is_harmless),
                          text("{}:{}: {} {}", name_, line.number, line.key, what), std::move(fix)));
    };
    const bool is_label = line.key == "node.location";
    if (!is_secret && holds_placeholder(line.value)) {
      line.is_faulty = true;
      report(unfilled_placeholder(text("{}:{}: {}", name_, line.number, line.key)));
    } else if (holds(" #") || holds("\t#")) {
      misread("is followed by a comment, which Presto takes for part of the value",
              "Put the comment on a line of its own.", is_label || (is_secret && !is_native));
    } else if (is_quoted(line.value)) {
      misread("has quotes around its value, which Presto takes for part of it", "Remove the quotes.",
              is_label);
    } else if (holds(no_break_space) || holds(zero_width_space)) {
      misread("has an invisible character in its value, as text from a web page may", "Type the line again.",
              is_label);
    } else if (is_native && (is_secret ? holds(" ") || holds("\t") : needs_its_blanks(line.value))) {
      misread("has blanks in its value, which presto_server removes",
              "Export the value, and write ${NAME} in its place.", is_label);
    } else if (is_native && !is_secret && (holds("\\:") || holds("\\="))) {
      line.value = without_java_escapes(line.value);
      result_.plain = false;
    }
  }

  // A file of another kind would draw a finding a line. Its first error is never dropped.
  void report(Finding finding) {
    if (result_.findings.size() < max_findings_per_file ||
        (finding.severity == Severity::error && !has_error(result_.findings))) {
      result_.findings += std::move(finding);
    }
  }

  Engine engine_;
  std::string name_;
  const std::set<std::string>& replaced_;
  Properties result_;
  std::unordered_map<std::string, std::size_t> position_;
};

}  // namespace

std::optional<std::string> Properties::get(std::string_view key) const {
  const auto line = std::ranges::find(lines, key, &PropertyLine::key);
  return line == lines.end() ? std::nullopt : std::optional(line->value);
}

void Properties::set(const std::string& key, std::string value) {
  const auto line = std::ranges::find(lines, key, &PropertyLine::key);
  if (line == lines.end()) {
    lines.push_back({key, std::move(value)});
  } else {
    line->value = std::move(value);
  }
}

void Properties::erase(std::string_view key) {
  std::erase_if(lines, [&](const PropertyLine& line) { return line.key == key; });
}

std::string Properties::str() const {
  std::string content;
  for (const PropertyLine& line : lines)
    content += line.key + (line.key.empty() ? "" : "=") + line.value + '\n';
  return content;
}

bool holds_placeholder(std::string_view value) {
  return value.find("}}", std::min(value.find("{{"), value.size())) != std::string_view::npos;
}

Finding unfilled_placeholder(const std::string& where) {
  return make_finding(Code::template_unfilled, where + " holds a {{ ... }} that nothing has filled in",
                      "Put a value in its place. A worker's sizes can be left out, and then fit its slot.");
}

Properties parse_properties(std::string_view bytes, Engine engine, const std::string& name,
                            const std::set<std::string>& replaced) {
  return PropertiesReader(engine, name, replaced).read(bytes);
}

}  // namespace presto
