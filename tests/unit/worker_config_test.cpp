#include "common/presto/value_forms.hpp"
#include "tests/unit/rendering.hpp"

namespace presto::test {

TEST_CASE_METHOD(
    Rendering, "a CPU worker gets its identity and sizes, and on EFA the keys that a GPU build would read") {
  worker.fabric = GENERATE(Fabric::tcp, Fabric::efa, Fabric::off);
  const std::string for_efa =
      worker.fabric == Fabric::efa
          ? "ucxx.blocking_polling=false\nucxx.blocking_progress=false\nucxx.error_handling=false\n"
          : "";
  CHECK(render().empty());
  CHECK(rendered("config.properties") ==
        "presto.version=1\nhttp-server.http.port=10010\ndiscovery.uri=http://head:8080\n"
        "single-node-execution-enabled=false\nquery-memory-gb=311\nquery.max-memory-per-node=311GB\n"
        "system-mem-limit-gb=475\nsystem-mem-pushback-enabled=true\nsystem-memory-gb=445\ntask.max-drivers-"
        "per-task=72\n" +
            for_efa);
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

TEST_CASE_METHOD(Rendering, "HTTPS is refused where peers would dial the UCX exchange by its port") {
  add_config("http-server.https.enabled=True");
  if (GENERATE(false, true)) worker.slot.gpu = SlotGpu{};
  worker.fabric = GENERATE(Fabric::tcp, Fabric::off);
  CHECK(codes(render()) == (worker.fabric == Fabric::off ? Strings{} : Strings{"exchange-behind-https"}));
}

TEST_CASE_METHOD(Rendering, "the checks foresee the config's kind of GPU memory, and an override of it") {
  add_config("cudf.memory_resource = pool");
  CHECK(foreseen_config(request, site, worker, {}).at("cudf.memory_resource") == "pool");
  const Environment user{{overrides_variable, "cudf.memory_resource=managed"}};
  CHECK(foreseen_config(request, site, worker, user).at("cudf.memory_resource") == "managed");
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

TEST_CASE_METHOD(Rendering, "the coordinator's template is refused for Java workers, unless there is one") {
  request.engine = Engine::java;
  worker.count = GENERATE(1, 4);
  put("template/config.properties", "coordinator=TRUE\n");
  const Findings findings = render();
  CHECK(codes(findings) == Strings{"template-is-coordinators"});
  CHECK(has_error(findings) == (worker.count > 1));
}

TEST_CASE_METHOD(Rendering, "a slot of less than 1 GB is too small for a native worker") {
  request.engine = GENERATE(Engine::native, Engine::java);
  worker.slot.memory_bytes = std::uint64_t{900} << 20U;
  const Findings findings = render();
  CHECK(codes(findings) == Strings{"slot-memory-small"});
  CHECK(has_error(findings) == (request.engine == Engine::native));
}

TEST_CASE_METHOD(Rendering, "a first heap size alone gets a maximum that is not below it") {
  request.engine = Engine::java;
  const auto [first, maximum] =
      GENERATE(table<std::string, std::string>({{"-Xms512m", "344064"}, {"-Xms400G", "409600"}}));
  put("template/jvm.config", first);
  CHECK(render().empty());
  CHECK(rendered("jvm.config") == first + '\n' + tmpdir_option() + "-Xmx" + maximum + "m\n");
}

TEST_CASE_METHOD(Rendering, "a Java worker's heap fits its slot, and its limits fit the heap") {
  request.engine = Engine::java;
  const auto [heap, lines, expected] = GENERATE(table<std::string, std::string, Strings>(
      {{"-XX:InitialHeapSize=1t", "", {"template-exceeds-slot"}},
       {"-Xmx10g", "query.max-total-memory-per-node=6GB", {}},
       {"-Xmx10g", "query.max-total-memory-per-node=8GB", {"template-sizes-disagree"}},
       {"-Xmx10g", "query.max-total-memory-per-node=8GB\nmemory.heap-headroom-per-node=1GB", {}},
       {"-Xmx10g", "memory.heap-headroom-per-node=11GB", {"template-sizes-disagree"}},
       {"",
        "query.max-memory-per-node=2GB\nquery.max-total-memory-per-node=1GB",
        {"template-sizes-disagree"}},
       {"", "system-memory-gb=8", {"template-value-misread"}}}));
  put("template/jvm.config", heap);
  add_config(lines);
  const Findings findings = render();
  CHECK(codes(findings) == expected);
  CHECK(has_error(findings) == !expected.empty());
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
       {"config.properties", "task.max-drivers-per-task=-5", "template-size-invalid"},
       {"config.properties", "query.max-memory-per-node=512", "template-size-invalid"},
       {"config.properties", "exchange.http-client.request-timeout=300", "template-value-misread"},
       {"config.properties", "a.enabled=ture", "template-value-misread"},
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
                      "db.password=x{{y}}z", "query.max-memory=512", "a.list=b, c",
                      "node.id=one two\nnode.id=three"));
  CHECK(render().empty());
}

TEST_CASE_METHOD(Rendering, "a value with one meaning is written as its engine reads it") {
  const auto [engine, name, typed, written] = GENERATE(table<Engine, std::string, std::string, std::string>(
      {{Engine::native, "local-exchange.max-buffer-size", "512MB", "536870912"},
       {Engine::java, "task.max-local-exchange.max-buffer-size", "512MB", "512MB"},
       {Engine::native, "sink.max-buffer-size", "4 G", "4GB"},
       {Engine::java, "sink.max-buffer-size", "1.5KB", "1.5kB"},
       {Engine::java, "sink.max-buffer-size", "0", "0B"},
       {Engine::java, "experimental.spill-enabled", "Yes", "true"},
       {Engine::native, "async-data-cache-enabled", "0", "false"},
       {Engine::native, "a.uri", R"(http\://h\:1)", "http://h:1"}}));
  request.engine = engine;
  add_config(name + '=' + typed);
  CHECK(render().empty());
  CHECK(key(name) == written);
}

TEST_CASE("every shipped value is already in the form that its engine reads") {
  const auto [name, engine] = GENERATE(table<std::string, Engine>({{"worker-cpu", Engine::native},
                                                                   {"worker-gpu", Engine::native},
                                                                   {"worker-java", Engine::java},
                                                                   {"coordinator-native", Engine::java},
                                                                   {"coordinator-java", Engine::java}}));
  const std::string path = PRESTO_SOURCE_DIR "/etc/sbatch/config/" + name + "/config.properties";
  const std::string shipped = read_file(path, 1U << 20U).value();
  Properties config = parse_properties(shipped, engine, path);
  CHECK(config.findings.empty());
  CHECK(settle_values(config, engine, path, {}).empty());
  CHECK(config.str() == shipped);
}

TEST_CASE_METHOD(Rendering, "a node.environment that no coordinator can have is refused") {
  const auto [name, is_sound] = GENERATE(table<std::string, bool>({{"prod_2", true},
                                                                   {"2nd", true},
                                                                   {"${NAME}", true},
                                                                   {"my-run", false},
                                                                   {"Prod", false},
                                                                   {"_a", false}}));
  put("template/node.properties", "node.location=rack-1\nnode.environment=" + name);
  CHECK(codes(render()) == (is_sound ? Strings{} : Strings{"template-value-misread"}));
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
  CHECK(codes(render("first")) == Strings{"template-key-missing"});
  add_config("discovery.uri=http://theirs:1\n");
  CHECK(render().empty());
  CHECK(key("discovery.uri") == "http://theirs:1");
}

TEST_CASE_METHOD(Rendering, "what cannot work is refused, and what is only unwise stays, with a warning") {
  worker.slot.gpu = SlotGpu{};
  worker.fabric = Fabric::efa;
  const auto [line, code, starts] = GENERATE(table<std::string, std::string, bool>(
      {{"ucxx.error_handling=true", "template-hinders-exchange", false},
       {"cudf.exchange=false", "template-hinders-exchange", true},
       {"system-memory-gb=481", "template-exceeds-slot", false},
       {"system-memory-gb=64GB", "template-size-invalid", false},
       {"query.max-memory-per-node=0.5TB", "template-exceeds-slot", false},
       {"query.max-memory-per-node=446GB", "template-sizes-disagree", true},
       {"memory-arbitrator-kind=SHARED\nsystem-memory-gb=9\nquery-memory-gb=10\nquery.max-memory-per-node="
        "1GB",
        "template-sizes-disagree", false},
       {"memory-arbitrator-kind=SHARED\nquery-memory-gb=2\nshared-arbitrator.reserved-capacity=4GB",
        "template-sizes-disagree", false},
       {"system-memory-gb=9\nsystem-mem-limit-gb=8", "template-sizes-disagree", true},
       {"a.b=1\na.b=2", "template-key-twice", false},
       {"experimental.spiller-spill-path=/scratch/my runs", "template-value-misread", false}}));
  add_config(line);
  const Findings findings = render();
  CHECK(codes(findings) == Strings{code});
  CHECK(has_error(findings) != starts);
  CHECK(mentions(rendered("config.properties"), line + '\n') == starts);
}

TEST_CASE_METHOD(Rendering, "an override mends its own key, and hides no other that is set twice") {
  add_config("a.b=1\na.b=2\n");
  overrides = {*parse_override("c.d=1")};
  CHECK(codes(render("first")) == Strings{"template-key-twice"});
  overrides.push_back(*parse_override("a.b=3"));
  CHECK(render().empty());
  CHECK(key("a.b") == "3");
}

TEST_CASE_METHOD(Rendering, "each worker has SSD cache files of its own") {
  const std::string own = std::to_string(::getuid()) + "-n1-10010.";
  const auto [typed, written] =
      GENERATE_COPY(table<std::string, std::string>({{"/tmp/cache", "/tmp/cache." + own},
                                                     {"/tmp/cache/", "/tmp/cache/" + own},
                                                     {"/tmp/n1-10010/cache", "/tmp/n1-10010/cache"},
                                                     {"${EXPORTED}", "/tmp/same." + own}}));
  environment = {{"EXPORTED", "/tmp/same"}};
  add_config("async-cache-ssd-gb=100\nasync-cache-ssd-path=" + typed);
  CHECK(render().empty());
  CHECK(key("async-cache-ssd-path") == written);
}

TEST_CASE_METHOD(Rendering, "a value is checked as the server will read it, through a variable too") {
  const auto [lines, code] = GENERATE(table<std::string, std::string>(
      {{"query.max-memory-per-node=${NO_UNIT}", "template-size-invalid"},
       {"system-memory-gb=${OF_ENV_FILE}", "template-exceeds-slot"},
       {"system-memory-gb=0", "template-size-invalid"},
       {"cudf.memory_percent=150", "template-size-invalid"},
       {"async-cache-ssd-gb=1\nasync-cache-ssd-path=${UNKNOWN}", "template-value-misread"},
       {"task.max-drivers-per-task=${NO_UNIT}", ""}}));
  environment = {{"NO_UNIT", "512"}, {"PRESTO_ENV_FILE_OF_ENV_FILE", "40000"}};
  request.workers = 2;
  add_config(lines);
  CHECK(join(codes(render()), " ") == code);
  if (code.empty()) CHECK(key("task.max-drivers-per-task") == "${NO_UNIT}");
}

TEST_CASE_METHOD(Rendering, "a spill or cache folder that cannot be made is named, and none is made") {
  put("disk/file", "");
  const auto [engine, lines, is_error] = GENERATE(table<Engine, std::string, bool>(
      {{Engine::java, "experimental.spiller-spill-path=/tmp,", true},
       {Engine::native, "spill-enabled=true\nexperimental.spiller-spill-path=", true},
       {Engine::native, "experimental.spiller-spill-path=", false},
       {Engine::native, "async-cache-ssd-gb=1\nasync-cache-ssd-path=", true}}));
  request.engine = engine;
  add_config(lines + path("disk/new/spill"));
  CHECK(render("sound").empty());
  CHECK(list_folder(path("disk")) == Strings{"file"});
  add_config(lines + path("disk/file/spill"));
  const Findings findings = render();
  CHECK(codes(findings) == Strings{"worker-disk-unusable"});
  CHECK(has_error(findings) == is_error);
  request.verify = Verify::off;
  CHECK(render("unchecked").empty());
}

TEST_CASE_METHOD(Rendering, "paths into the template stay as typed, and writing there draws a warning") {
  add_config("https-key-path=" + path("template/key") +
             "\nexperimental.spiller-spill-path=" + path("template/spill"));
  CHECK(codes(render()) == Strings{"template-path-shared"});
  CHECK(key("https-key-path") == path("template/key"));
}

TEST_CASE_METHOD(Rendering, "a run folder's name cannot add a key") {
  CHECK(codes(render("run\nnode.id=x")) == Strings{"run-folder-unusable"});
}

}  // namespace presto::test
