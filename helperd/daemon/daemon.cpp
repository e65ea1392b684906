#include "helperd/daemon/daemon.hpp"

#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include <csignal>

#include "common/base/format.hpp"
#include "common/base/product.hpp"
#include "common/system/local_socket.hpp"
#include "helperd/daemon/log.hpp"
#include "helperd/daemon/node_service.hpp"
#include "helperd/daemon/state_folder.hpp"

namespace presto {
namespace {

// The two sockets, while they are served. The public one takes turns with the users that it has admitted:
// were it more urgent, a flood of connections would keep them from being read.
class Entrances {
 public:
  Entrances(Server& server, const std::string& socket_path)
      : for_root_(reserve_socket_path(socket_path), 0600),
        for_all_(socket_path, 0666),
        root_watch_(server.serve(for_root_.descriptor(), Urgency::root)),
        all_watch_(server.serve(for_all_.descriptor(), Urgency::user)) {}

  bool are_reachable() const { return for_root_.is_reachable() && for_all_.is_reachable(); }

 private:
  Listener for_root_;
  Listener for_all_;
  Watch root_watch_;
  Watch all_watch_;
};

class Daemon {
 public:
  explicit Daemon(const DaemonOptions& options)
      : socket_path_(options.socket_path),
        folder_lock_(claim_run_folder(socket_path_)),
        service_(loop_, options.config_path, folder_of_socket(socket_path_)),
        server_(loop_, service_.counters(), [this](const Call& call) { return service_.respond(call); }),
        entrances_(std::in_place, server_, socket_path_) {}

  void run() {
    const Watch on_hangup = loop_.on_signal(SIGHUP, [this] { reload(); });
    const Watch on_terminate = loop_.on_signal(SIGTERM, [this] { loop_.stop(); });
    const Watch on_interrupt = loop_.on_signal(SIGINT, [this] { loop_.stop(); });
    log_line(text("presto-helperd {} serves {}", product_version(), socket_path_));
    ::sd_notify(0, "READY=1");
    loop_.run();
    ::sd_notify(0, "STOPPING=1");
    log_line("presto-helperd stops; leases stay with their steps");
  }

 private:
  void reload() {
    const auto now = std::chrono::duration_cast<std::chrono::microseconds>(Clock::now().time_since_epoch());
    ::sd_notify(0, text("RELOADING=1\nMONOTONIC_USEC={}", now.count()).c_str());
    try {
      service_.reload();
      if (!entrances_ || !entrances_->are_reachable()) reopen();
    } catch (...) {
      log_findings({finding_of_current_exception()});
    }
    ::sd_notify(0, "READY=1");
  }

  // Someone has cleared the run folder.
  void reopen() {
    entrances_.reset();
    folder_lock_.reset();
    folder_lock_ = claim_run_folder(socket_path_);
    entrances_.emplace(server_, socket_path_);
  }

  std::string socket_path_;
  Descriptor folder_lock_;
  EventLoop loop_;
  NodeService service_;
  Server server_;
  std::optional<Entrances> entrances_;
};

// Blocked from the start, so that one that comes early waits for the loop.
void take_over_signals() {
  sigset_t handled;
  ::sigemptyset(&handled);
  for (const int number : {SIGHUP, SIGTERM, SIGINT}) ::sigaddset(&handled, number);
  ::sigprocmask(SIG_BLOCK, &handled, nullptr);
  std::signal(SIGPIPE, SIG_IGN);  // from a log whose reader has gone
}

}  // namespace

void run_daemon(const DaemonOptions& options) {
  take_over_signals();
  ::umask(0077);
  Daemon(options).run();
}

}  // namespace presto
