// What nodes tell each other through srun, and what the deciding node makes of it.
#include "common/step/node_report.hpp"
#include "common/step/verdict.hpp"
#include "tests/fuzz/fuzz_target.hpp"

namespace presto {
namespace {

template <typename Decode>
auto decoded(std::string_view record, Decode decode) -> std::optional<decltype(decode(record))> {
  try {
    return decode(record);
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

void check_is_one_line(const std::string& record) {
  INVARIANT(record.find_first_of(std::string_view("\x1f\n\0", 3)) == std::string::npos);
}

// Encoding merges and cuts findings, but never loses the fact that the step must not start.
bool fuzz_findings(std::string_view input) {
  const auto findings = decoded(input, decode_findings);
  if (!findings) return false;
  const std::string record = encode_findings(*findings);
  check_is_one_line(record);
  const Findings arrived = decode_findings(record);
  INVARIANT(has_error(arrived) == has_error(*findings));
  INVARIANT(arrived.size() <= max_findings_per_record);
  for (const Finding& finding : arrived) check_printable(finding);
  return true;
}

bool fuzz_report(std::string_view input) {
  auto report = decoded(input, decode_report);
  if (!report) return false;
  const NodeReport sound{.node = {.name = "sound"},
                         .shape = {.workers = 1, .cores = 4, .memory_bytes = 1 << 30}};
  const Findings verdict = abridge_findings(judge_step({}, {sound, *report}));
  INVARIANT(has_error(verdict) || !has_error(report->findings));

  check_is_one_line(encode_report(*report));
  report->findings.clear();
  const std::string record = encode_report(*report);
  const NodeReport arrived = decode_report(record);
  INVARIANT(arrived.shape == report->shape);
  INVARIANT(arrived.workers.size() == report->workers.size());
  INVARIANT(encode_report(arrived) == record);
  return true;
}

// Words from a device or a library are any bytes at all.
void fuzz_words(std::string_view input) {
  const std::string record = encode_findings({{.message = std::string(input)}});
  check_is_one_line(record);
  INVARIANT(has_error(decode_findings(record)));
}

}  // namespace

bool fuzz_one(std::string_view input) {
  fuzz_words(input);
  const bool is_findings = fuzz_findings(input);
  return fuzz_report(input) || is_findings;
}

}  // namespace presto
