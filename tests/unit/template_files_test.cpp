#include "tests/unit/rendering.hpp"

namespace presto::test {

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

TEST_CASE_METHOD(Rendering,
                 "a copy is its owner's alone, whatever the source, the umask and the default ACL") {
  put("template/catalog/db.properties", "password=x\n", 0666);
  put("template/hook", "", 04755);
  std::filesystem::create_directories(path("run/worker-1"));
  if (GENERATE(false, true) && !set_acl("run/worker-1", 0777, ACL_USER, 5, "default")) return;
  const mode_t before = ::umask(GENERATE(0, 0277));
  const Findings findings = render();
  ::umask(before);
  CHECK(findings.empty());
  for (const char* name : {"", "catalog", "hook", "../data", "../tmp"}) CHECK(mode(name) == 0700);
  for (const char* name : {"config.properties", "catalog/db.properties"}) CHECK(mode(name) == 0600);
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

}  // namespace presto::test
