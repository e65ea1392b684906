// Linked as the probe is. It uses each thing that helperd/probe/glibc stands in for, also those that the
// probe does not use yet, and names what goes wrong.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <random>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>

namespace {

int faults = 0;
int constructions = 0;

[[gnu::constructor]] void construct() {
  ++constructions;
}

void expect(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "wrong: %s\n", what);
  ++faults;
}

bool exception_is_caught() {
  try {
    return std::stoi("no number") < 0;
  } catch (const std::invalid_argument&) {
    return true;
  }
}

bool timed_wait_takes_its_time() {
  const std::chrono::milliseconds patience(50);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  const auto start = std::chrono::steady_clock::now();
  std::condition_variable().wait_for(lock, patience, [] { return false; });
  return std::chrono::steady_clock::now() - start >= patience;
}

bool variables_are_shared_with_libc() {
  ::setenv("OLD_GLIBC", "1", 1);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (std::string(*entry) == "OLD_GLIBC=1") return true;
  }
  return false;
}

}  // namespace

int main() {
  expect(constructions == 1, "constructors run once");
  expect(exception_is_caught(), "exceptions");
  expect(timed_wait_takes_its_time(), "timed waits");
  expect(variables_are_shared_with_libc(), "environ");
  std::thread([] { expect(::gettid() != ::getpid() && exception_is_caught(), "threads"); }).join();

  struct stat status {};
  expect(::stat("/proc/self", &status) == 0 && S_ISDIR(status.st_mode), "stat");
  expect(::lstat("/proc/self", &status) == 0 && S_ISLNK(status.st_mode), "lstat");
  expect(::fstat(::open("/dev/null", O_RDONLY), &status) == 0 && S_ISCHR(status.st_mode), "fstat");
  expect(::fstatat(AT_FDCWD, "/no such file", &status, 0) == -1 && errno == ENOENT, "fstatat");

  expect(std::stoull("18446744073709551615") == ~0ULL && std::stol("-1f", nullptr, 16) == -31, "numbers");
  std::random_device random;
  expect(std::set{random(), random(), random()}.size() > 1, "random numbers");
  void* library = ::dlopen("libm.so.6", RTLD_NOW);
  expect(library != nullptr && ::dlsym(library, "cos") != nullptr, "dlopen");
  return faults;
}
