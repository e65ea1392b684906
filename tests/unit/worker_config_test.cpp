#include "tests/unit/rendering.hpp"

namespace presto::test {

TEST_CASE_METHOD(Rendering, "a CPU worker gets its identity and sizes, and no GPU keys even on EFA") {
  worker.fabric = GENERATE(Fabric::tcp, Fabric::efa, Fabric::off);
  CHECK(render().empty());
  CHECK(rendered("config.properties") ==
        "presto.version=1\nhttp-server.http.port=10010\ndiscovery.uri=http://head:8080\n"
        "single-node-execution-enabled=false\nquery-memory-gb=311\nquery.max-memory-per-node=311GB\n"
        "system-mem-limit-gb=475\nsystem-mem-pushback-enabled=true\nsystem-memory-gb=445\ntask.max-drivers-"
        "per-task=72\n");
  CHECK(rendered("node.properties") ==
        "node.environment=e\nnode.location=l\nnode.id=n1-10010\nnode.internal-address=10.0.0.5\nnode.data-"
        "dir=" +
            path("run/worker-1/data\n"));
  CHECK(std::filesystem::is_directory(path("run/worker-1/data")));
}

TEST_CASE_METHOD(Rendering, "a GPU worker gets the exchange with UCX, and the UCXX overlay on EFA alone") {
  worker.slot.gpu = SlotGpu{};
  worker.fabric = GENERATE(Fabric::ib, Fabric::efa, Fabric::off);
  CHECK(render().empty());
  CHECK(key("task.max-drivers-per-task") == "2");
  CHECK(key("async-data-cache-enabled") == "false");
  CHECK(key("cudf.exchange") == (worker.fabric == Fabric::off ? "(absent)" : "true"));
  CHECK(key("cudf.exchange.server.port") == (worker.fabric == Fabric::off ? "(absent)" : "10013"));
  CHECK(key("ucxx.error_handling") == (worker.fabric == Fabric::efa ? "false" : "(absent)"));
  CHECK(key("ucxx.blocking_polling") == key("ucxx.error_handling"));
}

TEST_CASE_METHOD(Rendering, "identity keys are replaced in place, and tuning keys are the template's") {
  worker.slot.gpu = SlotGpu{};
  add_config(
      "http-server.http.port = 1\n# mine\nsystem-memory-gb: 100\ncudf.exchange.server.port=0000\n"
      "http-server.http.port=1\nhttp-server.https.port=8443\nnode.id=same\nnode.ip=1.1.1.1");
  CHECK(render().empty());
  CHECK(
      rendered("config.properties")
          .starts_with(
              "presto.version=1\nhttp-server.http.port=10010\n# mine\nsystem-memory-gb=100\n"
              "cudf.exchange.server.port=10013\nhttp-server.https.port=10011\nnode.id=n1-10010\ndiscovery"));
  CHECK(mentions(rendered("node.properties"), "node.id=n1-10010\n"));
  CHECK(key("query-memory-gb") == "70");
}

TEST_CASE_METHOD(Rendering, "a site adds, changes and removes keys, but not identity") {
  site.presto_keys = {
      {"native", {{"system-mem-limit-gb", ""}, {"node.id", "x"}, {"node.rack", "r"}, {"a", "1"}}},
      {"tcp.cpu", {{"a", "{threads}/{unknown}"}, {"fork.port", "{ucx_port}"}}},
      {"gpu", {{"b", "1"}}}};
  add_config("fork.port=1\n");
  CHECK(render().empty());
  CHECK(key("system-mem-limit-gb") == "(absent)");
  CHECK(key("a") == "72/{unknown}");
  CHECK(key("b") == "(absent)");
  CHECK(key("fork.port") == "10013");
  CHECK(mentions(rendered("node.properties"), "node.id=n1-10010\n"));
  CHECK(mentions(rendered("node.properties"), "node.rack=r\n"));
}

TEST_CASE_METHOD(Rendering, "a Java worker gets only keys that it knows, and a heap unless it has one") {
  request.engine = Engine::java;
  put("template/config.properties", "");
  put("template/node.properties", "node.environment=e\n");
  const bool has_heap = GENERATE(false, true);
  put("template/jvm.config", has_heap ? "-Xmx1G" : "\xEF\xBB\xBF-server\r\n");
  CHECK(render().empty());
  CHECK(rendered("config.properties") ==
        "http-server.http.port=10010\ndiscovery.uri=http://head:8080\ncoordinator=false\n");
  CHECK(rendered("jvm.config") ==
        (has_heap ? "-Xmx1G\n" + tmpdir_option() : "-server\n" + tmpdir_option() + "-Xmx344064m\n"));
  CHECK(mode("../tmp") == 0700);
}

TEST_CASE_METHOD(Rendering, "the coordinator's template is refused for Java workers") {
  request.engine = Engine::java;
  put("template/config.properties", "coordinator=true\n");
  CHECK(codes(render()) == Strings{"template-is-coordinators"});
}

TEST_CASE_METHOD(Rendering, "a slot of less than 1 GB is too small for Presto") {
  worker.slot.memory_bytes = std::uint64_t{512} << 20U;
  CHECK(codes(render()) == Strings{"slot-memory-small"});
}

TEST_CASE_METHOD(Rendering, "a first heap size alone gets a maximum that is not below it") {
  request.engine = Engine::java;
  const auto [first, maximum] = GENERATE(table<std::string, std::string>(
      {{"-Xms512m", "344064"}, {"-Xms400G", "409600"}, {"-XX:InitialHeapSize=1t", "1048576"}}));
  put("template/jvm.config", first);
  CHECK(codes(render()) == (maximum == "1048576" ? Strings{"template-exceeds-slot"} : Strings{}));
  CHECK(rendered("jvm.config") == first + '\n' + tmpdir_option() + "-Xmx" + maximum + "m\n");
}

TEST_CASE_METHOD(Rendering, "our sizes stay below the template's memory limit, if it is one") {
  const auto [limit, system] =
      GENERATE(table<std::string, std::string>({{"100", "70"}, {"1", "1"}, {"0", "445"}}));
  add_config("system-mem-limit-gb=" + limit);
  CHECK(render().empty());
  CHECK(key("system-memory-gb") == system);
  CHECK(key("system-mem-pushback-enabled") == (limit == "0" ? "(absent)" : "true"));
}

TEST_CASE_METHOD(Rendering,
                 "a discovery.uri needs a scheme, and on several nodes a host that is not each one's own") {
  request.coordinator.clear();
  const auto [uri, id, expected] = GENERATE(
      table<std::string, int, Strings>({{"head:8080", 1, {"template-uri-invalid"}},
                                        {"http://localhost:8080", 1, {}},
                                        {"http://localhost:8080", 3, {"coordinator-is-local"}},
                                        {"https://me:secret@127.0.1.1/", 3, {"coordinator-is-local"}},
                                        {"http://[::1]:8080", 3, {"coordinator-is-local"}},
                                        {"http://localhost2:8080", 3, {}},
                                        {"http://me:secret@:80", 3, {"template-uri-invalid"}},
                                        {"${URI}", 3, {}}}));
  worker.id = id;
  add_config("discovery.uri=" + uri);
  CHECK(codes(render()) == expected);
}

TEST_CASE_METHOD(Rendering,
                 "a share of RAM is taken of the slot, and the template's temporary folder stays") {
  request.engine = Engine::java;
  const auto [option, heap] = GENERATE(table<std::string, std::string>(
      {{"-XX:MaxRAMPercentage=50.0", "245760"}, {"-XX:MaxRAMFraction=1", "344064"}}));
  put("template/jvm.config", option + "\n-Djava.io.tmpdir=/scratch\n");
  CHECK(render().empty());
  CHECK(rendered("jvm.config") == option + "\n-Djava.io.tmpdir=/scratch\n-Xmx" + heap + "m\n");
}

TEST_CASE_METHOD(Rendering,
                 "a lone worker and one without cuDF get no cuDF exchange, whatever the template says") {
  worker.slot.gpu = SlotGpu{};
  const bool is_lone = GENERATE(false, true);
  worker.count = is_lone ? 1 : 4;
  add_config(std::string(is_lone ? "" : "cudf.enabled=false\n") +
             GENERATE("", "cudf.exchange=true", "cudf.exchange=false"));
  CHECK(render().empty());
  CHECK_FALSE(mentions(rendered("config.properties"), "cudf.exchange"));
  CHECK(key("task.max-drivers-per-task") == (is_lone ? "2" : "72"));
}

TEST_CASE_METHOD(Rendering, "an unfilled placeholder or a size that is no number is refused with its line") {
  request.engine = GENERATE(Engine::native, Engine::java);
  const auto [file, line, code] = GENERATE(table<std::string, std::string, std::string>(
      {{"config.properties", "system-memory-gb={{.NativeSystemMemGb}}", "template-unfilled"},
       {"config.properties", "a.b={{ mul .A .B }}GB", "template-unfilled"},
       {"catalog/hive.properties", "hive.x={{ .X }}", "template-unfilled"},
       {"jvm.config", "-Xmx{{ .HeapSizeGb }}G", "template-unfilled"},
       {"jvm.config", "-Xmx1.5G", "template-size-invalid"},
       {"jvm.config", "-Xms8GB", "template-size-invalid"},
       {"jvm.config", "-XX:MaxRAMPercentage=most", "template-size-invalid"},
       {"config.properties", "system-memory-gb=64GB", "template-size-invalid"},
       {"config.properties", "query-memory-gb=", "template-size-invalid"},
       {"config.properties", "system-mem-limit-gb=-5", "template-size-invalid"},
       {"config.properties", "query.max-memory-per-node=GB", "template-size-invalid"},
       {"config.properties", "sink.max-buffer-size=1,5GB", "template-size-invalid"}}));
  put("template/" + file, "presto.version=1\n" + line);
  const Findings findings = render();
  if (file == "jvm.config" && request.engine == Engine::native) {
    CHECK(findings.empty());
  } else {
    REQUIRE(codes(findings) == Strings{code});
    CHECK(mentions(findings[0].message, file + ":2"));
  }
}

TEST_CASE_METHOD(Rendering, "sizes and braces that a server can read are not refused") {
  add_config(GENERATE("system-memory-gb=${GB}", "local-exchange.max-buffer-size=536870912",
                      "sink.max-buffer-size=1.5GB", "#a={{ .B }}", "a={\"b\":{\"c\":1}}",
                      "db.password=x{{y}}z"));
  CHECK(render().empty());
}

TEST_CASE_METHOD(Rendering,
                 "overrides beat the template, take keys out, reach catalogs, and our sizes follow them") {
  add_config("system-memory-gb={{ .X }}\ngone=1\n");
  put("template/catalog/hive.properties", "connector.name=hive\nhive.a=1\n");
  overrides = overrides_in(
      {{overrides_variable, "system-memory-gb=100\ngone=\nurl=a:b=c\ncatalog/hive.properties:hive.a=2"}});
  CHECK(render().empty());
  CHECK(key("query-memory-gb") == "70");
  CHECK(key("gone") == "(absent)");
  CHECK(key("url") == "a:b=c");
  CHECK(rendered("catalog/hive.properties") == "connector.name=hive\nhive.a=2\n");
  overrides = {*parse_override("catalog/hvie.properties:a=1")};
  CHECK(codes(render("second")) == Strings{"template-unreadable"});
}

TEST_CASE_METHOD(Rendering, "each missing key is named with its file, and nothing is written") {
  put("template/config.properties", "#presto.version=1\n");
  put("template/node.properties", "node.location=\n");
  const Findings findings = render();
  REQUIRE(codes(findings) == Strings(3, "template-key-missing"));
  CHECK(findings[1].message.starts_with(path("template/config.properties does not set presto.version")));
  CHECK(std::filesystem::is_empty(path("run/worker-1")));
}

TEST_CASE_METHOD(Rendering, "the template's coordinator stays where no other is given") {
  request.coordinator.clear();
  CHECK(codes(render("first")) == Strings{"coordinator-unknown"});
  add_config("discovery.uri=http://theirs:1\n");
  CHECK(render().empty());
  CHECK(key("discovery.uri") == "http://theirs:1");
}

TEST_CASE_METHOD(Rendering, "unwise values stay, with a warning") {
  worker.slot.gpu = SlotGpu{};
  worker.fabric = Fabric::efa;
  const auto [line, code] = GENERATE(table<std::string, std::string>(
      {{"ucxx.error_handling=true", "template-hinders-exchange"},
       {"cudf.exchange=false", "template-hinders-exchange"},
       {"system-memory-gb=481", "template-exceeds-slot"},
       {"query.max-memory-per-node=0.5TB", "template-exceeds-slot"},
       {"query.max-memory-per-node=446GB", "template-sizes-disagree"},
       {"system-memory-gb=9\nquery-memory-gb=10\nquery.max-memory-per-node=9216MB",
        "template-sizes-disagree"},
       {"system-memory-gb=9\nsystem-mem-limit-gb=8", "template-sizes-disagree"},
       {"async-cache-ssd-gb=100", "template-path-shared"}}));
  add_config(line);
  CHECK(codes(render()) == Strings{code});
  CHECK(mentions(rendered("config.properties"), line + '\n'));
}

TEST_CASE_METHOD(Rendering, "paths into the template stay as typed, and writing there draws a warning") {
  add_config("https-key-path=" + path("template/key") +
             "\nexperimental.spiller-spill-path=" + path("template/spill"));
  CHECK(codes(render()) == Strings{"template-path-shared"});
  CHECK(key("https-key-path") == path("template/key"));
}

TEST_CASE_METHOD(Rendering, "a run folder's name cannot add a key") {
  CHECK(codes(render("run\nnode.id=x")) == Strings{"config-unwritable"});
}

}  // namespace presto::test
