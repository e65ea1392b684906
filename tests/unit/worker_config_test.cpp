#include "common/presto/worker_config.hpp"

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "common/presto/properties.hpp"
#include "common/presto/template_files.hpp"
#include "common/system/files.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

// A template, a run folder and a 480 GB CPU worker.
class Rendering {
 public:
  Rendering() {
    REQUIRE(::mkdtemp(root_.data()) != nullptr);
    ::chmod(root_.c_str(), 0755);
    request.etc_template = path("template");
    request.coordinator = "http://head:8080";
    put("template/config.properties", "presto.version=1\n");
    put("template/node.properties", "node.environment=e\nnode.location=l\n");
  }
  Rendering(const Rendering&) = delete;
  Rendering& operator=(const Rendering&) = delete;
  ~Rendering() { std::filesystem::remove_all(root_); }

  std::string path(const std::string& name) const { return root_ + '/' + name; }
  void put(const std::string& name, const std::string& content, mode_t mode = 0644) const {
    std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
    std::ofstream(path(name), std::ios::binary) << content;
    ::chmod(path(name).c_str(), mode);
  }
  void link(const std::string& name, const std::string& target) const {
    std::filesystem::create_symlink(target, path(name));
  }
  // An ACL with one named entry. `mode` gives the owner, the owning group and others.
  bool set_acl(const std::string& name, mode_t mode, int tag, int granted,
               const char* kind = "access") const {
    const auto entry = [](int entry_tag, unsigned bits) {
      return posix_acl_xattr_entry{static_cast<__le16>(entry_tag), static_cast<__le16>(bits & 7U),
                                   ::getuid()};
    };
    struct {
      posix_acl_xattr_header header;
      std::array<posix_acl_xattr_entry, 5> entries;
    } acl{{POSIX_ACL_XATTR_VERSION},
          {entry(ACL_USER_OBJ, mode >> 6U), entry(ACL_GROUP_OBJ, mode >> 3U),
           entry(tag, static_cast<unsigned>(granted)), entry(ACL_MASK, 5), entry(ACL_OTHER, mode)}};
    std::ranges::sort(acl.entries, {}, &posix_acl_xattr_entry::e_tag);
    if (::setxattr(path(name).c_str(), (std::string("system.posix_acl_") + kind).c_str(), &acl, sizeof acl,
                   0) == 0)
      return true;
    WARN("skipped: /tmp takes no ACLs");
    return false;
  }
  void add_config(const std::string& lines) const {
    put("template/config.properties", "presto.version=1\n" + lines);
  }

  Findings render(const std::string& run_folder = "run") const {
    std::filesystem::create_directories(path(run_folder + "/worker-1"));
    return render_worker_config(request, site, worker, path(run_folder + "/worker-1"), overrides);
  }
  std::string rendered(const std::string& name) const {
    return read_file(etc(name), 1U << 20U).value_or("(absent)");
  }
  std::string key(const std::string& name) const {
    return parse_properties(rendered("config.properties"), request.engine, "").get(name).value_or("(absent)");
  }
  std::string etc(const std::string& name) const { return path("run/worker-1/etc/" + name); }
  std::string tmpdir_option() const { return "-Djava.io.tmpdir=" + path("run/worker-1/tmp\n"); }
  int mode(const std::string& name) const {
    return static_cast<int>(std::filesystem::symlink_status(etc(name)).permissions());
  }

  Request request;
  Site site;
  ConfigOverrides overrides;
  Worker worker{1,
                4,
                "n1",
                "n1-10010",
                Fabric::tcp,
                {.index = 1,
                 .cpus = IdSet::range(0, 71),
                 .memory_bytes = 480ULL << 30U,
                 .address = "10.0.0.5",
                 .http_port = 10010}};

 private:
  std::string root_ = "/tmp/presto-config.XXXXXX";
};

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

TEST_CASE_METHOD(Rendering, "other files come byte for byte, unless the engine would misread them") {
  const std::string binary("\xFF\xFE\0\r\n", 5);
  put("template/keys/store.jks", binary);
  put("template/catalog/plain.properties", "connector.name = hive\r\nx=1");
  put("template/catalog/odd.properties",
      "\xEF\xBB\xBF"
      "connector.name: \\\n  tpch");
  put("template/.git/HEAD", "");
  link("template/.#config.properties", "me@host.1");
  CHECK(render().empty());
  CHECK(rendered("keys/store.jks") == binary);
  CHECK(rendered("catalog/plain.properties") == "connector.name = hive\r\nx=1");
  CHECK(rendered("catalog/odd.properties") == "connector.name=tpch\n");
  CHECK(list_folder(etc("")) == Strings{"catalog", "config.properties", "keys", "node.properties"});
}

TEST_CASE_METHOD(Rendering, "links are followed, and nothing is written through them") {
  std::filesystem::rename(path("template/config.properties"), path("shared.properties"));
  link("template/config.properties", "../shared.properties");
  put("catalogs/a.properties", "connector.name=a\n");
  link("template/catalog", path("catalogs"));
  CHECK(render().empty());
  CHECK(key("http-server.http.port") == "10010");
  CHECK(rendered("catalog/a.properties") == "connector.name=a\n");
  CHECK(read_file(path("shared.properties"), 100) == "presto.version=1\n");
}

TEST_CASE_METHOD(Rendering, "secrets keep their modes, and the cover of the folders above them") {
  put("template/config.properties", "presto.version=1\n", 0400);
  put("template/catalog/db.properties", "password=x\n", 0640);
  put("template/hook", "", 04755);
  put("private/key", "x");
  ::chmod(path("template/catalog").c_str(), 0750);
  ::chmod(path("private").c_str(), 0700);
  link("template/key", "../private/key");
  CHECK(render().empty());
  CHECK(mode("config.properties") == 0400);
  CHECK(mode("catalog") == 0750);
  CHECK(mode("catalog/db.properties") == 0640);
  CHECK(mode("hook") == 0755);
  CHECK(mode("key") == 0600);
}

TEST_CASE_METHOD(Rendering, "a template below a private folder gives a private etc") {
  ::chmod(path("").c_str(), 0700);
  CHECK(render().empty());
  CHECK(mode("") == 0700);
  CHECK(mode("config.properties") == 0644);
}

TEST_CASE_METHOD(Rendering, "the copy of a file with an ACL is its owner's alone") {
  const auto [source, tag, granted] = GENERATE(table<mode_t, int, int>(
      {{0600, ACL_USER, 4}, {0640, ACL_GROUP, 4}, {0644, ACL_USER, 0}, {0644, ACL_GROUP, 0}}));
  put("template/key", "x");
  if (!set_acl("template/key", source, tag, granted)) return;
  CHECK(render().empty());
  CHECK(mode("key") == 0600);
}

TEST_CASE_METHOD(Rendering, "the ACL of a folder above counts, and the run folder's is not handed down") {
  std::filesystem::create_directory(path("run"));
  if (!set_acl("", 0700, ACL_USER, 5) || !set_acl("run", 0755, ACL_USER, 5, "default")) return;
  CHECK(render().empty());
  CHECK(mode("") == 0700);
  for (const char* name : {"", "config.properties"}) {
    CHECK(::getxattr(etc(name).c_str(), "system.posix_acl_access", nullptr, 0) == -1);
  }
}

TEST_CASE_METHOD(Rendering, "a folder above that is open to one group opens the copy to no other") {
  const auto [above, is_same_group, copy] = GENERATE(table<mode_t, bool, int>(
      {{0750, true, 0750}, {0705, true, 0705}, {0750, false, 0700}, {0705, false, 0700}}));
  put("project/catalog/db.properties", "password=x\n");
  link("template/catalog", "../project/catalog");
  ::chmod(path("project/catalog").c_str(), 0755);
  ::chmod(path("project").c_str(), above);
  if (!is_same_group && ::chown(path("project").c_str(), ::getuid(), ::getgid() + 1) != 0) {
    WARN("skipped: only root can give a folder to another group");
    return;
  }
  CHECK(render().empty());
  CHECK(mode("catalog") == copy);
}

TEST_CASE_METHOD(Rendering, "a link that dangles or loops is refused by name") {
  link("template/bad", GENERATE(as<std::string>{}, "nowhere", "bad", ".", "..", "/"));
  const Findings findings = render();
  REQUIRE(codes(findings) == Strings{"template-unreadable"});
  CHECK(mentions(findings[0].message, path("template/bad")));
}

TEST_CASE_METHOD(Rendering, "a FIFO is never opened") {
  ::mkfifo(path("template/pipe").c_str(), 0600);
  CHECK(codes(render()) == Strings{"template-file-skipped"});
  std::filesystem::rename(path("template/pipe"), path("template/config.properties"));
  CHECK(codes(render("second")) == Strings{"template-file-skipped", "template-unreadable"});
}

TEST_CASE_METHOD(Rendering, "a huge template is refused") {
  put("template/big", "");
  if (GENERATE(false, true)) {
    std::filesystem::resize_file(path("template/big"), std::uint64_t{1} << 36U);
  } else {
    for (std::size_t name = 0; name < max_template_entries; ++name)
      link("template/" + std::to_string(name), "big");
  }
  CHECK(codes(render()) == Strings{"template-too-large"});
}

TEST_CASE_METHOD(Rendering, "a run folder in the template is refused, also by way of a link") {
  CHECK(render("template-runs").empty());
  link("template/runs", "../runs");
  CHECK(codes(render("runs/1")) == Strings{"template-holds-run-folder"});
  CHECK(codes(render("template/run")) == Strings{"template-holds-run-folder"});
}

TEST_CASE_METHOD(Rendering, "a template that is absent or a file is refused") {
  request.etc_template = path(GENERATE(as<std::string>{}, "absent", "template/config.properties"));
  CHECK(codes(render()) == Strings{"template-unreadable"});
}

TEST_CASE_METHOD(Rendering, "a run folder's name cannot add a key") {
  CHECK(codes(render("run\nnode.id=x")) == Strings{"config-unwritable"});
}

}  // namespace
}  // namespace presto::test
