#include "common/model/finding.hpp"

#include <iterator>
#include <unordered_map>

#include "common/base/format.hpp"
#include "common/base/host_range.hpp"
#include "common/base/json.hpp"
#include "common/model/finding_table.hpp"

namespace presto {
namespace {

// Words from users, devices and other nodes must not start a line of their own or drive the terminal.
std::string on_one_line(std::string words) {
  std::replace_if(
      words.begin(), words.end(), [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return words;
}

std::string place_of(const Finding& finding) {
  std::string place;
  if (!finding.nodes.empty()) place += host_range(finding.nodes) + ": ";
  if (!finding.slots.empty())
    place += text("slot{} {}: ", finding.slots.size() > 1 ? "s" : "", finding.slots.str());
  return place;
}

}  // namespace

Finding make_finding(Code code, std::string message, std::string fix) {
  return make_finding(code, row_of(code).severity, std::move(message), std::move(fix));
}

Finding make_finding(Code code, Severity severity, std::string message, std::string fix) {
  return {code, severity, std::move(message), std::move(fix)};
}

Findings& operator+=(Findings& findings, Finding more) {
  findings.push_back(std::move(more));
  return findings;
}

Findings& operator+=(Findings& findings, Findings more) {
  std::move(more.begin(), more.end(), std::back_inserter(findings));
  return findings;
}

bool has_error(const Findings& findings) {
  return std::any_of(findings.begin(), findings.end(),
                     [](const Finding& finding) { return finding.severity == Severity::error; });
}

Findings merge_findings(Findings findings) {
  Findings merged;
  std::unordered_map<std::string, std::size_t> position;
  for (Finding& finding : findings) {
    std::string key =
        text("{}\n{}\n{}\n{}", code_name(finding), name_of(finding.severity), finding.message, finding.fix);
    const auto [entry, is_new] = position.try_emplace(std::move(key), merged.size());
    if (is_new) {
      merged += std::move(finding);
      continue;
    }
    Finding& first = merged[entry->second];
    first.slots |= finding.slots;
    std::move(finding.nodes.begin(), finding.nodes.end(), std::back_inserter(first.nodes));
  }
  for (Finding& finding : merged) {
    std::sort(finding.nodes.begin(), finding.nodes.end());
    finding.nodes.erase(std::unique(finding.nodes.begin(), finding.nodes.end()), finding.nodes.end());
  }
  std::stable_sort(merged.begin(), merged.end(),
                   [](const Finding& left, const Finding& right) { return left.severity > right.severity; });
  return merged;
}

std::string render_findings(const Findings& findings) {
  std::string lines;
  for (const Finding& finding : findings) {
    lines += on_one_line(text("presto: {}: {}{} [{}]", name_of(finding.severity), place_of(finding),
                              finding.message, code_name(finding))) +
             '\n';
    if (!finding.fix.empty()) lines += "presto:   fix: " + on_one_line(finding.fix) + '\n';
  }
  return lines;
}

Finding finding_of_current_exception() {
  std::string what = "an unknown exception";
  try {
    throw;
  } catch (const Refusal& refusal) {
    return refusal.finding();
  } catch (const std::exception& exception) {
    what = exception.what();
  } catch (...) {  // NOLINT(bugprone-empty-catch): `what` already says all that is known
  }
  return make_finding(Code::internal_error, "unexpected failure: " + what,
                      "Try again. If it happens again, report it to spank-presto with this message.");
}

std::string_view name_of(Severity severity) {
  if (severity == Severity::note) return "note";
  return severity == Severity::warning ? "warning" : "error";
}

std::string code_name(const Finding& finding) {
  return finding.code == Code::of_later_release ? finding.later_code : row_of(finding.code).name;
}

void to_json(Json& json, const Finding& finding) {
  json = {{"code", code_name(finding)},
          {"severity", name_of(finding.severity)},
          {"message", finding.message},
          {"fix", finding.fix}};
  if (!finding.nodes.empty()) json["nodes"] = finding.nodes;
  if (!finding.slots.empty()) json["slots"] = finding.slots.ids();
}

void from_json(const Json& json, Finding& finding) {
  const auto& name = json.at("code").get_ref<const std::string&>();
  finding.code = parse_code(name).value_or(Code::of_later_release);
  finding.later_code = finding.code == Code::of_later_release ? name : "";
  json.at("message").get_to(finding.message);
  finding.fix = json.value("fix", "");
  finding.nodes = json.value("nodes", std::vector<std::string>{});
  for (const int slot : json.value("slots", std::vector<int>{})) finding.slots.insert(slot);
  // A severity from a later release counts as an error, so that nothing is waved through.
  finding.severity = Severity::error;
  for (const Severity known : {Severity::note, Severity::warning}) {
    if (json.at("severity").get_ref<const std::string&>() == name_of(known)) finding.severity = known;
  }
}

}  // namespace presto
