#include "tests/doubles/efa/wire.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

namespace efa_double {
namespace {

std::string wire_path(const std::string& name) {
  const char* folder = std::getenv("WIRE");
  return std::string(folder != nullptr ? folder : "/nonexistent") + '/' + name;
}

class WireFile {
 public:
  WireFile(const std::string& name, int flags)
      : number_(::open(wire_path(name).c_str(), flags | O_CLOEXEC)) {}
  WireFile(const WireFile&) = delete;
  WireFile& operator=(const WireFile&) = delete;
  ~WireFile() {
    if (exists()) ::close(number_);
  }

  bool exists() const { return number_ >= 0; }
  void lock() const { ::flock(number_, LOCK_EX); }

  std::optional<std::int64_t> read_number() const {
    std::array<char, 32> digits{};
    if (!exists() || ::pread(number_, digits.data(), digits.size() - 1, 0) <= 0) return std::nullopt;
    return std::strtoll(digits.data(), nullptr, 10);
  }

  void write_line(const std::string& line) const { ::dprintf(number_, "%s\n", line.c_str()); }

 private:
  int number_;
};

void add_to_counter(const std::string& name, std::int64_t rise) {
  const WireFile file(name, O_RDWR);
  if (!file.exists()) return;
  file.lock();
  file.write_line(std::to_string(file.read_number().value_or(0) + rise));
}

std::string name_of(const WirePort& port) {
  return port.host + '.' + std::to_string(port.index);
}

}  // namespace

std::string own_host() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return std::string(name.data()).substr(0, 6);
}

std::optional<std::int64_t> read_switch(const std::string& name) {
  return WireFile(name, O_RDONLY).read_number();
}

PathFaults faults_between(const WirePort& from, const WirePort& to) {
  PathFaults faults;
  for (const std::string& scope : {std::string(), '.' + from.host, '.' + name_of(from), '.' + name_of(to)}) {
    if (const auto milliseconds = read_switch("drop" + scope)) faults.drop_milliseconds = milliseconds;
  }
  for (const std::string& scope : {from.host, to.host, name_of(from), name_of(to)}) {
    if (const auto fault = read_switch("gpu-dma." + scope)) faults.gpu_dma = fault;
  }
  if (from.index != to.index && read_switch("planes") == 1) faults.drop_milliseconds = 0;
  if (from.host == to.host) return faults;
  for (const std::string& host : {from.host, to.host}) {
    const auto size = read_switch("mtu." + host);
    if (size && (!faults.largest_packet || size < faults.largest_packet)) faults.largest_packet = size;
  }
  return faults;
}

bool is_gpu_memory(const void* address) {
  void* cuda = ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void* owns = cuda != nullptr ? ::dlsym(cuda, "double_owns") : nullptr;
  return owns != nullptr && reinterpret_cast<bool (*)(const void*)>(owns)(address);
}

sockaddr_un socket_of(const WirePort& port, std::uint32_t queue_pair) {
  sockaddr_un address{.sun_family = AF_UNIX};
  wire_path("qp/" + name_of(port) + '.' + std::to_string(queue_pair))
      .copy(address.sun_path, sizeof(address.sun_path) - 1);
  return address;
}

void control_call(const std::string& what) {
  if (const WireFile log("calls." + own_host(), O_WRONLY | O_APPEND); log.exists()) log.write_line(what);
  static const std::int64_t cost =
      read_switch("cost").value_or(0) + read_switch("cost." + own_host()).value_or(0);
  if (cost > 0) ::usleep(static_cast<useconds_t>(cost));
}

void count(const std::string& host, const std::string& device, const char* direction,
           const WireTotals& traffic) {
  const std::string counters = host + '.' + device + '/' + direction;
  if (traffic.bytes != 0) add_to_counter(counters + "_bytes", traffic.bytes);
  if (traffic.packets != 0) add_to_counter(counters + "_pkts", traffic.packets);
}

}  // namespace efa_double
