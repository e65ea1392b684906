// What glibc has gained since 2.28, but its own headers, its start-up code and the C++ run time refer to.
//
// glibc's headers rename some of these functions, so each gets its symbol from an asm label.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// Hidden, so that the libraries that the probe loads keep the image's own functions.
#define PROVIDE(result, name, parameters)                                                 \
  __attribute__((visibility("hidden"))) result provided_##name parameters __asm__(#name); \
  result provided_##name parameters

// 2.30
PROVIDE(pid_t, gettid, (void)) {
  return (pid_t)syscall(SYS_gettid);
}

PROVIDE(int, pthread_cond_clockwait,
        (pthread_cond_t * condition, pthread_mutex_t* mutex, clockid_t clock, const struct timespec* until)) {
  const int64_t second = 1000000000;
  struct timespec now;
  struct timespec wall;
  clock_gettime(clock, &now);
  clock_gettime(CLOCK_REALTIME, &wall);
  const int64_t nanoseconds = second + wall.tv_nsec + until->tv_nsec - now.tv_nsec;
  wall.tv_sec += until->tv_sec - now.tv_sec + nanoseconds / second - 1;
  wall.tv_nsec = nanoseconds % second;
  return pthread_cond_timedwait(condition, mutex, &wall);
}

// 2.32. Zero means that there may be threads, which is always safe to assume.
__attribute__((visibility("hidden"))) char provided_single_threaded __asm__("__libc_single_threaded") = 0;

// 2.33. On 64-bit machines, glibc's struct stat is the kernel's.
_Static_assert(sizeof(long) == 8, "the probe is for 64-bit machines");
#define PROVIDE_STAT(name, parameters, ...)           \
  PROVIDE(int, name, parameters) {                    \
    return (int)syscall(SYS_newfstatat, __VA_ARGS__); \
  }                                                   \
  PROVIDE(int, name##64, parameters) {                \
    return (int)syscall(SYS_newfstatat, __VA_ARGS__); \
  }
PROVIDE_STAT(stat, (const char* path, void* status), AT_FDCWD, path, status, 0)
PROVIDE_STAT(lstat, (const char* path, void* status), AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW)
PROVIDE_STAT(fstat, (int file, void* status), file, "", status, AT_EMPTY_PATH)
PROVIDE_STAT(fstatat, (int folder, const char* path, void* status, int flags), folder, path, status, flags)

// 2.34: its start-up code leaves the program's constructors to libc, which before then ran only what it was
// given.
typedef void Constructor(int count, char** arguments, char** variables);
extern Constructor* const __init_array_start[];
extern Constructor* const __init_array_end[];
int __real___libc_start_main(void* program, int count, char** arguments, Constructor* start, void* end,
                             void* loader_end, void* stack);

static void run_constructors(int count, char** arguments, char** variables) {
  for (Constructor* const* next = __init_array_start; next != __init_array_end; ++next)
    (*next)(count, arguments, variables);
}

PROVIDE(int, __wrap___libc_start_main,
        (void* program, int count, char** arguments, Constructor* start, void* end, void* loader_end,
         void* stack)) {
  return __real___libc_start_main(program, count, arguments, start != NULL ? start : run_constructors, end,
                                  loader_end, stack);
}

// 2.35: how libgcc finds a function's unwind tables when an exception is thrown.
#ifdef DLFO_EH_SEGMENT_TYPE
struct ObjectSearch {
  uintptr_t address;
  struct dl_find_object* found;
};

static int search_object(struct dl_phdr_info* object, size_t size, void* data) {
  const struct ObjectSearch* search = data;
  struct dl_find_object found = {0};
  (void)size;
  for (int i = 0; i < object->dlpi_phnum; ++i) {
    const ElfW(Phdr)* segment = &object->dlpi_phdr[i];
    char* start = (char*)(object->dlpi_addr + segment->p_vaddr);  // NOLINT(performance-no-int-to-ptr)
    if (segment->p_type == DLFO_EH_SEGMENT_TYPE) found.dlfo_eh_frame = start;
    if (segment->p_type == PT_LOAD && search->address - (uintptr_t)start < segment->p_memsz) {
      found.dlfo_map_start = start;
      found.dlfo_map_end = start + segment->p_memsz;
    }
  }
  if (found.dlfo_map_start == NULL) return 0;
  *search->found = found;
  return 1;
}

PROVIDE(int, _dl_find_object, (void* address, struct dl_find_object* found)) {
  struct ObjectSearch search = {(uintptr_t)address, found};
  return dl_iterate_phdr(search_object, &search) == 1 ? 0 : -1;
}
#endif

// 2.36: for std::random_device.
PROVIDE(uint32_t, arc4random, (void)) {
  uint32_t number = 0;
  if (getentropy(&number, sizeof number) != 0) abort();
  return number;
}

// 2.38: the same as the old functions, except that those do not read numbers that begin with 0b.
#define PROVIDE_C23(result, name)                                                \
  result old_##name(const char* digits, char** end, int base) __asm__(#name);    \
  PROVIDE(result, __isoc23_##name, (const char* digits, char** end, int base)) { \
    return old_##name(digits, end, base);                                        \
  }
PROVIDE_C23(long, strtol)
PROVIDE_C23(unsigned long, strtoul)
PROVIDE_C23(long long, strtoll)
PROVIDE_C23(unsigned long long, strtoull)

int __isoc99_vsscanf(const char* input, const char* format, va_list targets);
PROVIDE(int, __isoc23_sscanf, (const char* input, const char* format, ...)) {
  va_list targets;
  va_start(targets, format);
  const int count = __isoc99_vsscanf(input, format, targets);
  va_end(targets);
  return count;
}
