#include "tests/unit/catch.hpp"
#include "tests/unit/made_up_run_folder.hpp"

namespace presto::test {

TEST_CASE("report: the coordinator's config is compared, and the run folder's own path is not") {
  const MadeUpRunFolder first(made_up_records(1), "first");
  const MadeUpRunFolder second(made_up_records(1), "second");
  for (const auto& [folder, job] : {std::pair(&first, 1), {&second, 2}}) {
    for (const char* server : {"coordinator", "worker-0"}) {
      folder->write(text("{}/etc/node.properties", server),
                    text("node.data-dir=/runs/{}/{}/data\n", job, server));
      folder->write(text("{}/etc/jvm.config", server),
                    text("-Djava.io.tmpdir=/runs/{}/{}/tmp\n", job, server));
    }
    folder->write("coordinator/etc/config.properties", text("query.max-stage-count={}\n", job));
  }
  const std::vector<RunDifference> differences = compared(first, second).differences;
  REQUIRE(differences.size() == 1);
  CHECK(differences[0].name == "coordinator's query.max-stage-count");
}

TEST_CASE("report: a config file that is no text is named, and is not taken for one without keys") {
  const MadeUpRunFolder first(made_up_records(1), "first");
  const MadeUpRunFolder second(made_up_records(1), "second");
  for (const MadeUpRunFolder* folder : {&first, &second})
    folder->write("worker-0/etc/node.properties", "a.b=1\n");
  first.write("worker-0/etc/config.properties", "c.d=1\n");
  second.write("worker-0/etc/config.properties", std::string(6, '\0'));
  const RunComparison comparison = compared(first, second);
  CHECK(comparison.differences.empty());
  REQUIRE(comparison.unreadable.size() == 1);
  CHECK(mentions(comparison.unreadable[0].message, "worker-0/etc/config.properties: it is not text"));
}

TEST_CASE("report: a topic that some worker does not tell of is not passed off as equal") {
  std::vector<NodeRecord> nodes = made_up_records(2);
  const MadeUpRunFolder first(nodes, "first");
  nodes[1].workers[0].ucx.heard = false;
  const MadeUpRunFolder second(nodes, "second");
  const auto lacks_transports = [&](const MadeUpRunFolder& other) {
    return std::ranges::count(compared(first, other).not_compared, "transports");
  };
  CHECK(lacks_transports(first) == 0);
  CHECK(lacks_transports(second) == 1);
}

TEST_CASE("report: two runs differ in what was changed, and no secret is shown") {
  std::vector<NodeRecord> nodes = made_up_records(2);
  const MadeUpRunFolder first(nodes, "first");
  put_on_tcp(nodes[0].workers[1], "tcp");
  for (NodeRecord& node : nodes) node.image = "/images/new.sqsh";
  const MadeUpRunFolder second(nodes, "second");
  first.write("worker-0/etc/config.properties",
              "task.max-drivers-per-task=8\nnode.id=a\nmy.password=hunter1\n");
  second.write("worker-0/etc/config.properties",
               "task.max-drivers-per-task=9\nnode.id=b\nmy.password=hunter2\n");
  second.write("worker-0/etc/catalog/hive.properties", "hive.login=hunter3\n");
  CHECK(compared(first, first).differences.empty());
  std::vector<RunReport> reports;
  reports.push_back(first.report());
  reports.push_back(second.report());
  const RunComparison comparison = compared(first, second);
  const std::string words = comparison_as_text(reports, comparison);
  for (const char* line :
       {"transports: srd -> tcp (worker 1)\n", "image: /images/presto.sqsh -> /images/new.sqsh\n",
        "UCX_TLS: tcp,srd,cuda_copy -> tcp (worker 1)\n", "per-task: 8 -> 9 (worker 0)\n",
        "my.password: (hidden) -> (hidden)", "hive.login: (not set) -> (hidden)"}) {
    CHECK(mentions(words, line));
  }
  CHECK_FALSE(mentions(words, "node.id"));
  CHECK_FALSE(mentions(
      words + comparison_as_json(reports, comparison) + comparison_as_html(reports, comparison), "hunter"));
}

}  // namespace presto::test
