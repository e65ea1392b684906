#include "helperd/daemon/state_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <thread>

#include "common/base/format.hpp"
#include "common/model/finding.hpp"
#include "common/system/local_socket.hpp"
#include "helperd/daemon/private_file.hpp"

namespace presto {
namespace {

// A daemon that was killed a moment ago holds its lock until the kernel has cleared it away.
constexpr std::chrono::milliseconds predecessor_grace{1000};
constexpr std::chrono::milliseconds predecessor_poll{10};

// Unlike a chmod() afterwards, this leaves no moment with a wrong mode and follows no link.
class CreationMode {
 public:
  explicit CreationMode(mode_t mode) : previous_(::umask(~mode & ACCESSPERMS)) {}
  CreationMode(const CreationMode&) = delete;
  CreationMode& operator=(const CreationMode&) = delete;
  ~CreationMode() { ::umask(previous_); }

 private:
  mode_t previous_;
};

void remove_stale_socket(const std::string& path) {
  struct stat present {};
  if (::lstat(path.c_str(), &present) != 0) return;
  if (!S_ISSOCK(present.st_mode)) {
    throw Refusal(make_finding(Code::socket_invalid, path + " exists and is not a socket",
                               "Remove it, or give another path with --socket."));
  }
  if (::unlink(path.c_str()) != 0) refuse_run_folder("replace", path);
}

// Covers a daemon whose lock file was removed.
bool has_listener(const std::string& socket_path) {
  return connect_locally(socket_path, Deadline(std::chrono::milliseconds(0))) || errno == EAGAIN;
}

}  // namespace

Listener::Listener(std::string path, mode_t mode)
    : path_(std::move(path)), socket_(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  // The name appears only once it takes connections, so a script may wait for the name.
  const std::string temporary = path_ + '~';
  const sockaddr_un address = socket_address(temporary);
  remove_stale_socket(path_);
  remove_stale_socket(temporary);
  const CreationMode creation(mode);
  struct stat made {};
  if (!socket_ || ::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(socket_.get(), SOMAXCONN) != 0 || ::stat(temporary.c_str(), &made) != 0 ||
      ::rename(temporary.c_str(), path_.c_str()) != 0) {
    refuse_run_folder("make", path_);
  }
  inode_ = made.st_ino;
}

Listener::~Listener() {
  if (is_reachable()) ::unlink(path_.c_str());
}

bool Listener::is_reachable() const {
  struct stat present {};
  return ::lstat(path_.c_str(), &present) == 0 && S_ISSOCK(present.st_mode) && present.st_ino == inode_;
}

std::string folder_of_socket(const std::string& socket_path) {
  const std::string folder = std::filesystem::path(socket_path).parent_path();
  return folder.empty() ? "." : folder;
}

Descriptor claim_run_folder(const std::string& socket_path) {
  socket_address(socket_path);
  const std::string folder = folder_of_socket(socket_path);
  const CreationMode creation(0755);
  if (::mkdir(folder.c_str(), 0755) != 0 && errno != EEXIST) refuse_run_folder("make", folder);
  const std::string lock_path = folder + "/helperd.lock";
  Descriptor lock = open_private_file(lock_path, O_RDONLY);
  if (!lock) refuse_run_folder("open", lock_path);

  const Deadline deadline(predecessor_grace);
  while (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0 || has_listener(socket_path)) {
    if (deadline.passed()) {
      throw Refusal(make_finding(Code::daemon_running,
                                 text("another presto-helperd already serves {}", folder),
                                 "One is enough for a node. To replace it, stop it first; its leases stay."));
    }
    std::this_thread::sleep_for(predecessor_poll);
  }
  return lock;
}

}  // namespace presto
