// What the benchmarks make of their measurements.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <vector>

#include "common/base/format.hpp"
#include "common/system/descriptor.hpp"

namespace presto {

inline double median_of(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

inline bool print_goal(std::string_view measure, double figure, double goal, std::string_view unit) {
  write_all(STDOUT_FILENO, text("{:<52} {:>8.1f} {:<5} at most {} {}\n", measure, figure, unit, goal,
                                figure <= goal ? "" : "MISSED"));
  return figure <= goal;
}

}  // namespace presto
