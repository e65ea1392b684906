#include "spank/root/port_guard.hpp"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <system_error>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/guarded_sockets.hpp"
#include "common/system/installation.hpp"
#include "common/system/local_socket.hpp"
#include "common/system/messages_to_user.hpp"
#include "common/system/spawn.hpp"

namespace presto {
namespace {

constexpr std::chrono::seconds guard_start_time{20};

#if defined(__x86_64__)
constexpr std::uint32_t own_architecture = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
constexpr std::uint32_t own_architecture = AUDIT_ARCH_AARCH64;
#endif

// Plain data: slurmstepd's threads may still run when static objects are destroyed.
struct {
  bool is_wanted = false;
  int socket = -1;                // presto-guard ends when slurmstepd's exit closes it
  std::array<char, 512> fault{};  // empty while all is well
} port_guard;

template <typename Work>
void keeping_guard_fault(Work work) noexcept {
  if (!port_guard.is_wanted || port_guard.fault[0] != '\0') return;
  try {
    work();
  } catch (const std::exception& fault) {
    std::snprintf(port_guard.fault.data(), port_guard.fault.size(), "%s", fault.what());
  }
}

[[noreturn]] void throw_guard_fault(int number, const std::string& doing) {
  throw std::system_error(number, std::generic_category(), doing);
}

Descriptor start_guard_program(uid_t user, const std::string& name) {
  auto [ours, its] = socket_pair(SOCK_SEQPACKET);
  const std::string program = std::filesystem::path(installed_plugin_path()).replace_filename("presto-guard");
  pid_t child = 0;
  try {
    child = spawn(
        {.words = {program, std::to_string(user), name}, .descriptors = {its.get(), its.get(), its.get()}});
  } catch (const std::system_error& fault) {
    throw_guard_fault(fault.code().value(), "cannot run " + program);
  }
  its.reset();
  std::array<char, 400> line{};
  const bool has_answered = wait_until_ready(ours.get(), POLLIN, Deadline(guard_start_time)) &&
                            ::recv(ours.get(), line.data(), line.size() - 1, 0) > 0;
  // It has gone on in a fork. If it has not exited yet, slurmstepd collects it with the tasks.
  ::waitpid(child, nullptr, WNOHANG);
  if (!has_answered) throw std::runtime_error(program + " does not answer");
  if (line[0] != '\n') throw std::runtime_error(std::string(trim(line.data())));
  return std::move(ours);
}

// From here on, each listen() of this process and its descendants waits for an answer on the returned
// descriptor. As root, this needs no no_new_privs, which would break setuid programs such as Apptainer's.
Descriptor divert_listen_calls() {
  std::array<sock_filter, 6> steps{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, own_architecture, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_listen, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog filter{steps.size(), steps.data()};
  // Without SPEC_ALLOW, kernels before 5.16 would slow the worker down with mitigations meant for sandboxes.
  const unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
  Descriptor calls(static_cast<int>(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter)));
  if (!calls) throw_guard_fault(errno, "seccomp refuses");
  return calls;
}

}  // namespace

void register_guard_option(spank_t spank) noexcept {
  spank_option option{
      .name = const_cast<char*>("presto-guard"),
      .usage = const_cast<char*>("Let only you connect to the ports on which the tasks listen."),
      .cb = [](int /*index*/, const char* /*value*/, int /*remote*/) {
        port_guard.is_wanted = true;
        return 0;
      }};
  spank_option_register(spank, &option);
}

void start_port_guard(spank_t spank) noexcept {
  keeping_guard_fault([&] {
    std::uint32_t job = 0;
    std::uint32_t step = 0;
    uid_t user = 0;
    if (spank_get_item(spank, S_JOB_ID, &job) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_JOB_STEPID, &step) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_JOB_UID, &user) != ESPANK_SUCCESS)
      throw std::runtime_error("Slurm does not tell whose step this is");
    // The batch script and salloc's shell run sruns, to whose ports Slurm's daemons must connect.
    port_guard.is_wanted = step <= SLURM_MAX_NORMAL_STEP_ID;
    if (port_guard.is_wanted)
      port_guard.socket = start_guard_program(user, text("spank_presto_{}_{}", job, step)).release();
  });
}

void put_task_under_guard() noexcept {
  keeping_guard_fault([] {
    if (send_with_descriptor(port_guard.socket, "t", divert_listen_calls().get()) != 1)
      throw_guard_fault(errno, "presto-guard is gone");
    // Nothing that runs as the user may talk to the guard, or keep it alive.
    ::close(std::exchange(port_guard.socket, -1));
  });
}

void exit_unless_guarded(spank_t spank) noexcept {
  if (!port_guard.is_wanted) return;
  try {
    if (port_guard.fault[0] != '\0') throw Refusal(guard_unavailable(port_guard.fault.data()));
    expect_guarded_listeners();
    return;
  } catch (...) {
    int task = 0;
    std::array<char, 256> node{};
    spank_get_item(spank, S_TASK_ID, &task);
    Finding fault = finding_of_current_exception();
    if (spank_getenv(spank, "SLURMD_NODENAME", node.data(), node.size()) == ESPANK_SUCCESS)
      fault.nodes = {node.data()};
    if (task == 0) print_findings({fault});
  }
  ::_exit(1);
}

}  // namespace presto
