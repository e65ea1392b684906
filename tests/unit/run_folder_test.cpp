#include "common/run_folder/run_folder.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "common/model/options.hpp"
#include "common/model/path_pattern.hpp"
#include "common/proof/proof_file.hpp"
#include "common/run_folder/step_files.hpp"
#include "common/run_folder/worker_claim.hpp"
#include "common/system/files.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

struct ScratchRunFolder {
  std::string path = (std::filesystem::temp_directory_path() / "presto-run.XXXXXX").string();

  ScratchRunFolder() { REQUIRE(::mkdtemp(path.data()) != nullptr); }
  ScratchRunFolder(const ScratchRunFolder&) = delete;
  ScratchRunFolder& operator=(const ScratchRunFolder&) = delete;
  ~ScratchRunFolder() { std::filesystem::remove_all(path); }

  static Environment step(int job, int id, int restarts) {
    return {{"SLURM_JOB_ID", std::to_string(job)},
            {"SLURM_STEP_ID", std::to_string(id)},
            {"SLURM_RESTART_COUNT", std::to_string(restarts)}};
  }

  // Worker 0 comes last, as it may on a cluster.
  std::vector<WorkerClaim> claim(int workers, const Environment& environment) const {
    std::vector<WorkerClaim> claims;
    for (int id = workers - 1; id >= 0; --id)
      claims.push_back(claim_worker_folder(path, id, workers, environment));
    return claims;
  }

  Findings publish(const StepRecord& record) const { return write_step_files(path, record, {}); }
  void write(const std::string& name) const { std::ofstream(path + '/' + name) << name; }
  Strings names(const std::string& below = "") const { return list_folder(path + '/' + below); }
};

}  // namespace

TEST_CASE("a run folder's patterns mean what they mean in --output") {
  Environment job{{"SLURM_JOB_ID", "42"},    {"SLURM_STEP_ID", "3"}, {"SLURM_JOB_NAME", "~/%j"},
                  {"SLURM_JOB_USER", "ann"}, {"USER", "other"},      {"HOME", "/home/100%j"}};
  CHECK(expand_run_folder("run-%j.%s/%u-%J", job) == "run-42.3/ann-42.3");
  CHECK(expand_run_folder("%A_%a", job) == "42_4294967294");
  CHECK(expand_run_folder("%5j-%02s-%99j", job) == "00042-03-0000000042");
  CHECK(expand_run_folder("%x", job) == "~/%j");
  CHECK(expand_run_folder("~/%j/~/", job) == "/home/100%j/42/~/");
  CHECK(expand_run_folder("%%j 50%q %7 100%", job) == "%j 50%q %7 100%");
  job.insert({{"SLURM_ARRAY_JOB_ID", "40"}, {"SLURM_ARRAY_TASK_ID", "7"}});
  CHECK(expand_run_folder("%A_%2a-%j", job) == "40_07-42");
}

TEST_CASE("a pattern that nothing fills, or that differs between workers, is refused") {
  for (const char* pattern : {"%j", "%s", "%a", "%x", "~/run"})
    CHECK_THROWS_AS(expand_run_folder(pattern, {}), Refusal);
  for (const char* pattern : {"run-%N", "%2t", "%n"})
    CHECK_THROWS_AS(parse_request({{"dir", pattern}}), Refusal);
  CHECK(parse_request({{"dir", "%%t"}}).run_folder == "%%t");
}

TEST_CASE_METHOD(ScratchRunFolder, "a requeued job keeps each earlier try, whatever its number of workers") {
  claim(3, step(7, 0, 0));
  REQUIRE(publish({.nodes = {{"n1"}}}).empty());
  for (const char* name : {"counters-n1.json", "counters-mine.json", "worker-2/log", "users.log"})
    write(name);
  CHECK_FALSE(holds_earlier_try(path, step(7, 1, 0)));
  CHECK(holds_earlier_try(path, step(7, 1, 1)));
  claim(2, step(7, 1, 1));
  CHECK_FALSE(holds_earlier_try(path, step(7, 1, 1)));
  CHECK(names() == Strings{"counters-mine.json", "earlier", "users.log", "worker-0", "worker-1"});
  CHECK(names("earlier/job-7.0-try-1") ==
        Strings{"counters-n1.json", "step.json", "worker-0", "worker-1", "worker-2"});
  CHECK(read_file(path + "/earlier/job-7.0-try-1/worker-2/log", 100) == "worker-2/log");
  write("step.json");
  claim(4, step(7, 0, 2));
  CHECK(names("earlier") == Strings{"job-7.0-try-1", "job-7.1-try-2"});
}

TEST_CASE_METHOD(ScratchRunFolder,
                 "a requeued job moves neither another job's run nor one of its present try") {
  claim(1, step(7, 0, 1));
  write("step.json");
  CHECK_THROWS_AS(claim(1, step(8, 0, 2)), Refusal);
  CHECK_THROWS_AS(claim(1, step(7, 1, 1)), Refusal);
  CHECK(names() == Strings{"step.json", "worker-0"});
}

TEST_CASE_METHOD(ScratchRunFolder, "a step in its checks holds the run folder only while it lives") {
  std::vector<WorkerClaim> first = claim(2, step(7, 0, 0));
  CHECK_THROWS_AS(claim(2, step(8, 0, 0)), Refusal);
  first.clear();
  claim(1, step(8, 0, 0));
  CHECK(names() == Strings{"earlier", "worker-0"});
  CHECK(names("earlier/job-7.0-try-1") == Strings{"worker-0", "worker-1"});
}

TEST_CASE_METHOD(ScratchRunFolder,
                 "the folder of a worker that started, or that names no step, is never moved") {
  mark_worker_started(claim(1, {}).at(0));
  CHECK_THROWS_AS(claim(1, {}), Refusal);
  std::filesystem::remove(path + "/worker-0/.step");
  CHECK_THROWS_AS(claim(1, step(7, 0, 1)), Refusal);
  CHECK(names() == Strings{"worker-0"});
}

TEST_CASE_METHOD(ScratchRunFolder, "a file of the user's under a name that a step writes refuses the step") {
  std::filesystem::create_directory(path + "/record");
  for (const char* name : {"counters-n2.json", "record/notes.json"}) write(name);
  const std::string name = GENERATE(as<std::string>{}, "proof.json", "refused.json", "counters-n1.json",
                                    "rail-idle.txt", "record/n1.json");
  write(name);
  StepRecord record{.nodes = {{"n1"}}};
  if (GENERATE(false, true)) record.findings += make_finding(Code::rails_missing, "another cause");
  const Findings findings = publish(record);
  REQUIRE(codes(findings) == Strings{"run-folder-in-use"});
  CHECK(mentions(findings[0].message, "holds " + name + ", which"));
  CHECK(read_file(path + '/' + name, 100) == name);
  std::filesystem::remove(path + '/' + name);
  CHECK(publish({.nodes = {{"n1"}}}).empty());
  CHECK(names() == Strings{"counters-n2.json", "record", "step.json"});
}

TEST_CASE_METHOD(ScratchRunFolder,
                 "the proof of a refused step goes with its refusal, and any other is kept") {
  const bool was_refused = GENERATE(false, true);
  if (was_refused) REQUIRE(publish({.findings = {make_finding(Code::rail_silent, "silent")}}).empty());
  std::ofstream(path + "/proof.json") << render_proof_file({});
  CHECK(publish({.nodes = {{"n1"}}}).empty());
  CHECK(names() == (was_refused ? Strings{"step.json"} : Strings{"earlier", "step.json"}));
  CHECK(names("earlier/proofs").size() == (was_refused ? 0 : 1));
}

TEST_CASE_METHOD(ScratchRunFolder, "the coordinator's login is kept only where nobody else can read it") {
  const std::string uri = "http://me:word@head:8080";
  claim(1, {});
  REQUIRE(publish({.coordinator = uri, .nodes = {{"n1"}}}).empty());
  const StepRecord read = read_step_file(path + "/step.json");
  CHECK(read.coordinator == "http://head:8080");
  CHECK(coordinator_with_login(path, read) == uri);
  CHECK(std::filesystem::status(path + "/worker-0").permissions() == std::filesystem::perms::owner_all);
  for (const char* mistyped : {"me:word@head", "http://me:word/x@y@head:0"})
    CHECK_THROWS_WITH(parse_request({{"coordinator", mistyped}}), !Catch::Contains("word"));
}

}  // namespace presto::test
