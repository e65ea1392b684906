// step.json: a step's placement, kept with its results.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/model/request.hpp"
#include "common/step/node_report.hpp"

namespace presto {

inline constexpr std::string_view step_file_name = "step.json";
inline constexpr std::string_view refusal_file_name = "refused.json";  // the same format

struct StepRecord {
  std::uint32_t job_id = 0;
  std::uint32_t step_id = 0;
  std::string started;  // UTC, as in RFC 3339
  Fabric fabric = Fabric::off;
  Engine engine = Engine::native;
  std::string coordinator;  // the file has it without its login
  std::string product_version;
  std::string slurm_version;
  std::vector<NodeFacts> nodes;
  std::vector<Worker> workers;  // by id
  Findings findings;
};

// Fills in all but the ids, the Slurm version and the findings, which the caller knows.
StepRecord record_step(StepRecord record, const Request& request, const std::vector<NodeReport>& reports);

std::string render_step_file(const StepRecord& record);

// Throws std::exception if the text is damaged or of a later version.
StepRecord parse_step_file(std::string_view bytes);

}  // namespace presto
