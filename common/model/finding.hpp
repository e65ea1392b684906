#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/base/id_set.hpp"
#include "common/base/json_fwd.hpp"

namespace presto {

enum class Severity { note, warning, error };

enum class Code {
#define PRESTO_SECTION(title)
#define PRESTO_FINDING(code, severity, meaning, fix) code,
#include <string_view>
#include "common/model/finding_table.def"
#undef PRESTO_FINDING
#undef PRESTO_SECTION
  of_later_release,  // read from a file or a peer; its name is in Finding::later_code
};

// Something that a user should know. Findings with equal words are merged across slots and nodes, so a
// message names neither its own node nor its slot.
struct Finding {
  Code code = Code::internal_error;
  Severity severity = Severity::error;
  std::string message;             // what was seen, in lower case and without a full stop
  std::string fix;                 // what to do, in sentences; a note may have none
  IdSet slots;                     // empty: the whole node
  std::vector<std::string> nodes;  // empty: the whole step, or simply here
  std::string later_code;

  Finding&& for_slot(int slot) && {
    slots.insert(slot);
    return std::move(*this);
  }
  friend bool operator==(const Finding&, const Finding&) = default;
};

using Findings = std::vector<Finding>;

// With the severity that the table gives the code.
Finding make_finding(Code code, std::string message, std::string fix = {});

// For a code that the table lists as an error or a warning.
Finding make_finding(Code code, Severity severity, std::string message, std::string fix);
constexpr Severity error_unless(bool harmless) {
  return harmless ? Severity::warning : Severity::error;
}

Findings& operator+=(Findings& findings, Finding more);
Findings& operator+=(Findings& findings, Findings more);
bool has_error(const Findings& findings);

// Joins findings that differ only in their slots and nodes. Errors come first; otherwise the order is kept.
Findings merge_findings(Findings findings);

// The one wording of findings: "presto: error: n[1-2]: ... [code]" and "presto:   fix: ...".
std::string render_findings(const Findings& findings);

// Carries a finding out of work that cannot go on.
class Refusal : public std::runtime_error {
 public:
  explicit Refusal(Finding finding) : std::runtime_error(finding.message), finding_(std::move(finding)) {}
  const Finding& finding() const { return finding_; }

 private:
  Finding finding_;
};

// In a catch block: the Refusal's finding, or `internal-error` for any other exception.
Finding finding_of_current_exception();

std::string_view name_of(Severity severity);
std::string code_name(const Finding& finding);  // "rails-missing"
void to_json(Json& json, const Finding& finding);
void from_json(const Json& json, Finding& finding);

}  // namespace presto
