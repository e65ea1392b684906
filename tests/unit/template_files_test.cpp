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

}  // namespace presto::test
