#include "spank/node/mailboxes.hpp"

#include <semaphore.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <ctime>
#include <stdexcept>
#include <system_error>

namespace presto {

// Pages that no message reaches cost no memory.
struct Mailboxes::Mailbox {
  sem_t filled;
  pid_t task;
  std::atomic<unsigned> posted;
  std::atomic<unsigned> taken;
  std::array<std::size_t, 2> sizes;
  std::array<std::array<char, std::size_t{256} * 1024>, 2> messages;
};

// Followed by two mailboxes for each task.
struct alignas(std::max_align_t) Mailboxes::Shared {
  std::atomic<int> exits;
  std::atomic<bool> failed;
  std::atomic<bool> has_leader;
  std::atomic<unsigned> signs_of_life;
};

Mailboxes::Mailboxes(int tasks) {
  const std::size_t bytes = sizeof(Shared) + 2 * static_cast<std::size_t>(tasks) * sizeof(Mailbox);
  void* memory =
      ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  shared_ = new (memory) Shared{};
  for (int slot = 0; slot < tasks; ++slot) {
    for (const To direction : {To::leader, To::task}) ::sem_init(&mailbox(direction, slot).filled, 1, 0);
  }
}

Mailboxes::Mailbox& Mailboxes::mailbox(To direction, int slot) const {
  return reinterpret_cast<Mailbox*>(shared_ + 1)[2 * slot + (direction == To::leader ? 0 : 1)];
}

void Mailboxes::post(To direction, int slot, std::string_view message) const {
  Mailbox& box = mailbox(direction, slot);
  const std::size_t place = box.posted++ % 2;
  if (message.size() > box.messages[place].size())
    throw std::length_error("a message between tasks is too long");
  box.sizes[place] = message.copy(box.messages[place].data(), message.size());
  ::sem_post(&box.filled);
}

std::optional<std::string> Mailboxes::await(To direction, int slot, const Deadline& deadline) const {
  Mailbox& box = mailbox(direction, slot);
  // In short steps, because sem_timedwait goes by the wall clock, which may be set meanwhile.
  do {
    const auto until =
        std::chrono::system_clock::now().time_since_epoch() +
        std::chrono::milliseconds(std::min(deadline.milliseconds_left(), longest_sleep_milliseconds));
    const auto seconds = std::chrono::floor<std::chrono::seconds>(until);
    const timespec limit{seconds.count(), std::chrono::nanoseconds(until - seconds).count()};
    if (::sem_timedwait(&box.filled, &limit) != 0) continue;
    const std::size_t place = box.taken++ % 2;
    return std::string(box.messages[place].data(), box.sizes[place]);
  } while (!deadline.passed());
  return std::nullopt;
}

bool Mailboxes::is_empty(To direction, int slot) const {
  const Mailbox& box = mailbox(direction, slot);
  return box.taken == box.posted;
}

bool Mailboxes::claim_leadership() const {
  return !shared_->has_leader.exchange(true);
}

bool Mailboxes::has_leader() const {
  return shared_->has_leader;
}

void Mailboxes::show_leader_alive() const {
  ++shared_->signs_of_life;
}

unsigned Mailboxes::leader_signs_of_life() const {
  return shared_->signs_of_life;
}

void Mailboxes::note_task_pid(int slot, pid_t pid) const {
  mailbox(To::task, slot).task = pid;
}

pid_t Mailboxes::task_pid(int slot) const {
  return mailbox(To::task, slot).task;
}

int Mailboxes::count_exit(bool failed) const {
  if (failed) shared_->failed = true;
  return ++shared_->exits;
}

bool Mailboxes::any_failed() const {
  return shared_->failed;
}

}  // namespace presto
