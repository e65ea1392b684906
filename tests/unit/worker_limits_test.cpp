// The limits that a node's workers will have, and commands that start containers.
#include "common/setup/worker_limits.hpp"

#include "common/base/strings.hpp"
#include "common/setup/container_command.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

// Of four workers with 8 CPUs and 16 GiB each.
std::string verdict_on_limits(const WorkerLimits& limits, const Request& request = {},
                              const Environment& user = {}, bool has_gpus = false) {
  Plan plan{.fabric = Fabric::tcp};
  plan.slots.resize(4);
  for (Slot& slot : plan.slots) {
    slot.cpus = {0, 1, 2, 3, 4, 5, 6, 7};
    slot.memory_bytes = std::uint64_t{16} << 30U;
    if (has_gpus) slot.gpu.emplace();
  }
  std::vector<std::string> said;
  for (const Finding& finding : judge_limits(limits, request, plan, {}, user, 8))
    said.push_back(std::string(code_name(finding)) + (finding.severity == Severity::error ? "!" : ""));
  return join(said, " ");
}

TEST_CASE("the limits of a usual node draw no finding") {
  CHECK(verdict_on_limits({}).empty());
  CHECK(verdict_on_limits({.open_files = 8192, .threads = 4096, .free_segments = 4096}).empty());
  CHECK(verdict_on_limits({.address_space_bytes = std::uint64_t{70} << 30U}).empty());
}

TEST_CASE("each low limit is named, and refused where the server cannot start") {
  CHECK(verdict_on_limits({.open_files = 1024}) == "limit-low");
  CHECK(verdict_on_limits({.open_files = 4095}, {.engine = Engine::java}) == "limit-low!");
  CHECK(verdict_on_limits({.open_files = 4096}, {.engine = Engine::java}) == "limit-low");
  CHECK(verdict_on_limits({.threads = 512}) == "limit-low");
  CHECK(verdict_on_limits({.address_space_bytes = std::uint64_t{18} << 30U}) == "limit-low");
  CHECK(verdict_on_limits({.address_space_bytes = std::uint64_t{70} << 30U}, {}, {}, true) == "limit-low");
  CHECK(verdict_on_limits({.file_bytes = 1U << 30U, .cpu_seconds = 3600}) == "limit-low limit-low");
  CHECK(verdict_on_limits({.open_files = 64}, {.verify = Verify::off}).empty());
}

TEST_CASE("System V memory counts only for workers whose transports use it") {
  CHECK(verdict_on_limits({.free_segments = 15}) == "shared-memory-low!");
  CHECK(verdict_on_limits({.free_segments = 16}) == "shared-memory-low");
  CHECK(verdict_on_limits({.free_segment_bytes = 8U << 20U}) == "shared-memory-low!");
  CHECK(verdict_on_limits({.largest_segment_bytes = 1U << 20U}) == "shared-memory-low!");
  CHECK(verdict_on_limits({.free_segments = 0}, {}, {}, true).empty());
  CHECK(verdict_on_limits({.free_segments = 0}, {}, {{"UCX_TLS", "^sm"}}).empty());
  CHECK(verdict_on_limits({.free_segments = 0}, {}, {{"UCX_TLS", "^ib"}}) == "shared-memory-low!");
}

TEST_CASE("Apptainer's options, image and command are told apart") {
  const auto parts = [](const std::string& line) -> std::string {
    const auto parsed = parse_apptainer_command(split(line, ' '), {});
    if (!parsed) return "none";
    return join(parsed->entry, " ") + '|' + join(parsed->inside, " ") + '|' + join(parsed->variables, " ") +
           (parsed->has_own_network ? "net" : "");
  };
  CHECK(parts("/bin/apptainer -q exec --nv -B /a:/b a.sif x -n") ==
        "/bin/apptainer -q exec --nv -B /a:/b a.sif|x -n|");
  CHECK(parts("singularity -c f run -eB /a -B/mnt a.sif x") == "singularity -c f exec -eB /a -B/mnt a.sif||");
  CHECK(parts("apptainer exec --env A=1,B=2 --env=C=3 box x") ==
        "apptainer exec --env A=1,B=2 --env=C=3 box|x|A B C");
  CHECK(parts("apptainer exec -en box x") == "apptainer exec -en box|x|net");
  CHECK(parts("./a.sif x") == "singularity exec ./a.sif||");
  for (const char* other : {"apptainer", "apptainer exec --bind", "apptainer exec -B", "apptainer pull a",
                            "env apptainer exec a b"})
    CHECK(parts(other) == "none");
}

TEST_CASE("a script that starts a container is told from one that only mentions it") {
  CHECK(container_program_in("#!/bin/sh\r\nexec \"/opt/apptainer\" -s exec a.sif x\r\n") == "apptainer exec");
  CHECK(container_program_in("cd /x;podman run --rm i") == "podman run");
  CHECK(container_program_in("shifter --image=i x") == "shifter");
  CHECK(container_program_in("echo \"use docker run\"\npresto_server --etc-dir /data/shifter").empty());
  CHECK(
      container_program_in("# docker run i\nmodule load apptainer\nx # was: apptainer exec\n/docker/bin/run")
          .empty());
}

}  // namespace
}  // namespace presto::test
