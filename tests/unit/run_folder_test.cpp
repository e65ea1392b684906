#include "common/run_folder/run_folder.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "common/model/options.hpp"
#include "common/model/path_pattern.hpp"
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
  for (const char* name : {"step.json", "counters-n1.json", "worker-2/log", "users.log"}) write(name);
  CHECK_FALSE(holds_earlier_try(path, step(7, 1, 0)));
  CHECK(holds_earlier_try(path, step(7, 1, 1)));
  claim(2, step(7, 1, 1));
  CHECK_FALSE(holds_earlier_try(path, step(7, 1, 1)));
  CHECK(names() == Strings{"earlier", "users.log", "worker-0", "worker-1"});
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

}  // namespace presto::test
