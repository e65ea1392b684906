#include "common/system/random.hpp"

#include <sys/random.h>

#include <cerrno>
#include <system_error>

#include "common/base/format.hpp"

namespace presto {

std::uint64_t random_bits() {
  std::uint64_t bits = 0;
  if (::getrandom(&bits, sizeof bits, 0) != sizeof bits)
    throw std::system_error(errno, std::generic_category(), "getrandom");
  return bits;
}

std::string random_word() {
  return text("{:016x}{:016x}", random_bits(), random_bits());
}

}  // namespace presto
