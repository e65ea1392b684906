// presto-probe makes every call into libibverbs, UCX and CUDA, since they can hang or crash. It only
// observes; common/probing starts it, and common/judgement and common/proof judge what it saw.
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "common/judgement/judgement.hpp"
#include "common/probing/slot_probe_messages.hpp"
#include "helperd/host/program_path.hpp"
#include "helperd/probe/data_direct.hpp"
#include "helperd/probe/gpu_use.hpp"
#include "helperd/probe/node_checks.hpp"
#include "helperd/probe/slot_probe.hpp"

namespace presto {
namespace {

LineChannel& session() {
  static LineChannel channel{Descriptor(STDIN_FILENO)};
  return channel;
}

// The session keeps the deadlines, and our life ends with its own.
std::optional<CheckOrder> await_order() {
  return decode_line<CheckOrder>(session().receive(Deadline(std::chrono::hours(24))).value_or(""));
}

void tell_session(const ProbeReport& report) {
  session().send(encode_line(report), Deadline(std::chrono::minutes(1)));
}

void announce_step(const std::string& doing) {
  tell_session({.doing = doing});
}

// Only trying tells: in a container, user 0 may lack the capability or have it in its own namespace alone.
bool may_lock_beyond(const rlimit& memlock) {
  const rlimit nothing{0, memlock.rlim_max};
  ::setrlimit(RLIMIT_MEMLOCK, &nothing);
  const bool locked = ::mlock(&nothing, 1) == 0;
  ::munlock(&nothing, 1);
  ::setrlimit(RLIMIT_MEMLOCK, &memlock);
  return locked;
}

NodeSeen observe_limits() {
  rlimit memlock{};
  ::getrlimit(RLIMIT_MEMLOCK, &memlock);
  NodeSeen seen{.root = may_lock_beyond(memlock)};
  if (memlock.rlim_cur != RLIM_INFINITY) seen.memlock_bytes = memlock.rlim_cur;
  if (memlock.rlim_max != RLIM_INFINITY) seen.hard_memlock_bytes = memlock.rlim_max;
  return seen;
}

void carry_out(const CheckOrder& order) {
  NodeSeen seen = observe_limits();
  announce_step("finding the worker's libraries");
  const std::string program = worker_program(order.worker_command);
  if (program != order.worker_command && find_program(program).empty()) seen.absent_program = program;
  const WorkerLibraries& libraries = libraries_of(program);
  if (order.gpu) seen.gpus = {observe_gpu(*order.gpu, libraries, announce_step)};
  // UCX retries for ever to register its queues, and that hang would hide the cause.
  const bool starved = is_rdma(order.fabric) && !seen.root &&
                       seen.memlock_bytes.value_or(least_memlock_bytes) < least_memlock_bytes;
  CheckOrder ucx_order = order;
  ucx_order.use_devices = order.use_devices && !starved;
  // UCX first: its modules decide which libibverbs a worker gets.
  if (order.check_ucx) seen.ucx = observe_ucx(ucx_order, libraries, announce_step);
  if (order.check_verbs)
    seen.verbs = observe_verbs(order, libraries, seen.ucx.value_or(UcxSeen{}).working_rails, announce_step);
  tell_session({.node = seen});
}

}  // namespace
}  // namespace presto

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "--data-direct")
    ::_exit(presto::print_data_direct_paths() ? 0 : 1);
  struct stat input {};
  if (::fstat(STDIN_FILENO, &input) != 0 || !S_ISSOCK(input.st_mode)) {
    presto::write_all(STDERR_FILENO,
                      "presto-probe is run by spank-presto's other parts. Try presto-slots check.\n");
    return 2;
  }
  ::close(3);  // our own program, if we were started through it
  std::signal(SIGPIPE, SIG_IGN);
  const rlimit no_core{};  // it would land in the user's folder
  ::setrlimit(RLIMIT_CORE, &no_core);

  if (argc == 2 && std::string_view(argv[1]) == "--gpu-use") {
    presto::tell_gpu_use(presto::session());
    ::_exit(0);
  }
  if (std::getenv(presto::slot_probe_variable) != nullptr) presto::serve_as_slot(presto::session());
  if (const auto order = presto::await_order()) {
    presto::carry_out(*order);
    // What UCX printed during the checks would be taken for the cause of a later fault.
    if (order->offer_proof && ::ftruncate(STDOUT_FILENO, 0) == 0) presto::serve_as_slot(presto::session());
  } else {
    presto::tell_session({});  // its version shows the session that we are of different releases
  }
  // Not return: the libraries' destructors would tear down what is still in use.
  ::_exit(0);
}
