#include "spank/record/recorder.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>
#include <thread>

#include "common/base/strings.hpp"
#include "common/protocol/local_socket.hpp"
#include "common/record_files/record_files.hpp"
#include "common/system/files.hpp"
#include "spank/record/node_sampler.hpp"

namespace presto {
namespace {

constexpr std::chrono::milliseconds shortest_sample_pause{200};
constexpr std::chrono::milliseconds usual_sample_pause{3000};
constexpr std::chrono::seconds longest_save_pause{15};
constexpr std::chrono::seconds recorder_finish_patience{3};

template <typename Work>
void charged_to(CpuBudget& budget, Work work) {
  const std::uint64_t before = cpu_microseconds(RUSAGE_THREAD);
  work();
  budget.charge(std::chrono::microseconds(cpu_microseconds(RUSAGE_THREAD) - before));
}

// The two budgets together stay under half a percent of one core, however large the node and its workers.
NodeRecord record_until_finished(LogListener& listener, NodeSampler& sampler) {
  using Clock = Deadline::Clock;
  CpuBudget sampling(0.002, std::chrono::milliseconds(300));
  CpuBudget page_walks(0.0025, std::chrono::milliseconds(300));
  Deadline save_due({});
  for (Clock::time_point earliest = Clock::now();;) {
    // Often at first, so that a short run is seen too.
    const auto pause =
        std::clamp<Clock::duration>(sampler.age() / 2, shortest_sample_pause, usual_sample_pause);
    const Heard heard = listener.await(earliest, std::max(earliest, Clock::now() + pause));
    charged_to(sampling, [&] { sampler.sample(heard); });
    if (heard.finished) return sampler.record();
    for (bool more = true; more && page_walks.free_at() <= Clock::now();) {
      charged_to(page_walks, [&] { more = sampler.measure_numa_placement(); });
    }
    if (!heard.workers.empty() && (heard.has_news || save_due.passed())) {
      // A failure leaves the last file as it was, and is told at the end if it lasts.
      charged_to(sampling, [&] { save_node_record(heard.folder, sampler.record()); });
      save_due = Deadline(std::chrono::duration_cast<std::chrono::milliseconds>(
          std::min<Clock::duration>(sampler.age() / 2, longest_save_pause)));
    }
    // The counters start with the first worker, so that one is not kept waiting for.
    if (!heard.workers.empty()) earliest = std::max(Clock::now() + shortest_sample_pause, sampling.free_at());
  }
}

// slurmstepd opened them as root. Its standard streams are its log.
void keep_only_descriptors(int channel, int result) {
  for (const std::string& name : list_folder("/proc/self/fd")) {
    const int number = static_cast<int>(parse_integer(name).value_or(channel));
    if (number != channel && number != result) ::close(number);
  }
  for (int number = 0; number >= 0 && number < STDERR_FILENO;) number = ::open("/dev/null", O_RDWR);
}

// It keeps the name slurmstepd, which proctrack/linuxproc spares when it signals the step.
void become_recorder(NodeRecord start, const WorkerExits& exits, int channel, int result) {
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  utsname system{};
  ::uname(&system);
  start.kernel = system.release;

  LogListener listener(channel, exits);
  NodeSampler sampler(std::move(start), exits);
  std::thread([&] {
    try {
      listener.listen();
    } catch (...) {
      ::_exit(1);
    }
  }).detach();
  try {
    write_all(result, render_node_record(record_until_finished(listener, sampler)));
  } catch (...) {  // NOLINT(bugprone-empty-catch): the last file that was saved stands
  }
  ::_exit(0);
}

}  // namespace

Recorder::Recorder(const NodeRecord& start, int slots, const std::function<bool()>& become_user)
    : exits_(slots), result_(::memfd_create("presto-record", MFD_CLOEXEC)) {
  std::array<int, 2> ends{};
  if (!result_ || ::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "starting the recorder");
  }
  channel_.reset(ends[0]);
  const Descriptor far_end(ends[1]);
  process_ = ::fork();
  if (process_ < 0) throw std::system_error(errno, std::generic_category(), "starting the recorder");
  if (process_ > 0) return;
  try {
    keep_only_descriptors(far_end.get(), result_.get());
    if (become_user()) become_recorder(start, exits_, far_end.get(), result_.get());
  } catch (...) {  // NOLINT(bugprone-empty-catch): this child must not return into Slurm; the tasks miss it
  }
  ::_exit(1);
}

void Recorder::note_exit(int slot, int wait_status) const {
  exits_.note_exit(slot, wait_status);
  send_with_descriptor(channel(), std::string(1, static_cast<char>(RecorderMessage::exit)), -1);
}

void Recorder::ask_to_finish() const {
  ::shutdown(channel(), SHUT_WR);
}

std::optional<NodeRecord> Recorder::await_record() const {
  // Its end of the channel closes when it exits. Until then its process id is still its own.
  if (!wait_until_ready(channel(), POLLIN, Deadline(recorder_finish_patience))) ::kill(process_, SIGKILL);
  std::string bytes(static_cast<std::size_t>(std::max<off_t>(::lseek(result_.get(), 0, SEEK_END), 0)), '\0');
  try {
    if (::pread(result_.get(), bytes.data(), bytes.size(), 0) > 0) return parse_node_record(bytes);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it was killed while it wrote
  }
  return std::nullopt;
}

}  // namespace presto
