#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>

#include "common/base/format.hpp"
#include "common/base/product.hpp"
#include "common/model/finding.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/daemon/daemon.hpp"
#include "helperd/site/file_access.hpp"
#include "helperd/site/site_file.hpp"

namespace presto {
namespace {

// Started with standard error closed, the daemon would otherwise log into a lease or a client's socket.
void fill_standard_descriptors() {
  Descriptor null;
  do {
    null.release();
    null.reset(::open("/dev/null", O_RDWR));
  } while (null && null.get() <= STDERR_FILENO);
}

void check_config(const std::string& path) {
  load_site(path);
  const std::string file = path.empty() ? std::string(default_site_file) : path;
  const Findings access = site_file_access(file, file != default_site_file);
  if (has_error(access)) throw Refusal(access.front());
  print_findings(access);
  const bool is_there = ::access(file.c_str(), F_OK) == 0;
  write_all(STDOUT_FILENO, text("{} is {}\n", file, is_there ? "valid" : "absent, so the defaults apply"));
}

int run_helperd(int argc, char** argv) {
  DaemonOptions options{.socket_path = std::string(default_socket_path)};
  bool only_check = false;
  CLI::App app(
      "Serves this node's inventory, rail health and port leases to spank-presto. Runs in the foreground.",
      "presto-helperd");
  app.set_version_flag("--version", text("presto-helperd {}", product_version()));
  app.add_option("--config", options.config_path,
                 text("The site's settings (default: {}, if it exists)", default_site_file))
      ->type_name("FILE");
  app.add_option(
         "--socket", options.socket_path,
         text("Where to listen; leases are kept in the same folder (default: {})", default_socket_path))
      ->type_name("PATH");
  app.add_flag("--check-config", only_check, "Read the settings, report the first fault and exit");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& failure) {
    print_findings({make_finding(Code::option_invalid, failure.what(), "See presto-helperd --help.")});
    return 2;
  }
  if (only_check) {
    check_config(options.config_path);
  } else {
    run_daemon(options);
  }
  return 0;
}

}  // namespace
}  // namespace presto

int main(int argc, char** argv) {
  try {
    presto::fill_standard_descriptors();
    return presto::run_helperd(argc, argv);
  } catch (...) {
    presto::print_findings({presto::finding_of_current_exception()});
    return 1;
  }
}
