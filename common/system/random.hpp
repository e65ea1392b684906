// From the kernel, and fit for secrets. Both throw std::system_error.
#pragma once

#include <cstdint>
#include <string>

namespace presto {

std::uint64_t random_bits();

// 32 hex digits.
std::string random_word();

}  // namespace presto
