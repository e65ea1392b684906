#include "spank/root/log_pump.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>
#include <vector>

#include "common/base/strings.hpp"
#include "common/messaging/step_description.hpp"
#include "common/system/local_socket.hpp"
#include "spank/background_thread.hpp"

namespace presto {
namespace {

struct PumpedTerminal {
  int slot = 0;
  Descriptor master;
  Descriptor slave;  // held open, so that the master never hangs up
};

class LogPump {
 public:
  LogPump(int recorder, const WorkerExits& exits, int slots)
      : recorder_(recorder), exits_(exits), slots_(slots) {}

  void run(int terminals);

 private:
  bool take_terminal(int terminals);
  bool pass_on(PumpedTerminal& terminal);

  int recorder_;
  WorkerExits exits_;
  int slots_;
  std::vector<PumpedTerminal> pumped_;
};

// It comes from the user, so root reads it only if it is a FIFO or the master of a pseudo-terminal.
bool LogPump::take_terminal(int terminals) {
  std::string number;
  Descriptor master;
  const ssize_t got = receive_with_descriptor(terminals, number, master);
  const std::int64_t slot = parse_integer(number).value_or(-1);
  struct stat file {};
  const bool is_fit = ::fstat(master.get(), &file) == 0 &&
                      (S_ISFIFO(file.st_mode) || (S_ISCHR(file.st_mode) && file.st_rdev == makedev(5, 2)));
  if (is_fit && slot >= 0 && slot < slots_ && std::ssize(pumped_) < 2L * slots_) {
    Descriptor slave(::ioctl(master.get(), TIOCGPTPEER, O_WRONLY | O_NOCTTY | O_CLOEXEC));
    pumped_.push_back({static_cast<int>(slot), std::move(master), std::move(slave)});
  }
  return got > 0 || (got < 0 && errno == EAGAIN);
}

// False if there was nothing.
bool LogPump::pass_on(PumpedTerminal& terminal) {
  auto& [slot, master, slave] = terminal;
  std::array<char, 8192> buffer;
  const ssize_t got = ::read(master.get(), buffer.data(), buffer.size());
  if (got == 0 || (got < 0 && errno != EAGAIN)) master.reset();
  if (got <= 0) return false;
  const std::string bytes(buffer.data(), static_cast<std::size_t>(got));
  if (send_with_descriptor(recorder_, pack({packet::log, std::to_string(slot), bytes}), -1) < 0 &&
      errno == EAGAIN)
    exits_.note_lost_log(slot);
  return true;
}

void LogPump::run(int terminals) {
  for (bool is_open = true; is_open;) {
    std::vector<pollfd> watched{{.fd = terminals, .events = POLLIN}};
    for (PumpedTerminal& terminal : pumped_)
      watched.push_back({.fd = terminal.master.get(), .events = POLLIN});
    if (::poll(watched.data(), watched.size(), -1) < 0) continue;
    auto ready = watched.begin();
    for (PumpedTerminal& terminal : pumped_) {
      if ((++ready)->revents != 0) pass_on(terminal);
    }
    if (watched[0].revents != 0) is_open = take_terminal(terminals);
  }
  // A process that the worker left behind may write for ever.
  const Deadline deadline(std::chrono::milliseconds(500));
  for (PumpedTerminal& terminal : pumped_) {
    while (pass_on(terminal) && !deadline.passed()) {
    }
  }
  ::shutdown(recorder_, SHUT_WR);
}

}  // namespace

void pump_logs(int terminals, int recorder, const WorkerExits& exits, int slots) {
  background_thread([=] { LogPump(recorder, exits, slots).run(terminals); }).detach();
}

}  // namespace presto
