#pragma once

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
#include "common/presto/worker_config.hpp"
#include "common/system/files.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {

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
    return render_worker_config(request, site, worker, path(run_folder + "/worker-1"), overrides,
                                environment);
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
  Environment environment;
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

}  // namespace presto::test
