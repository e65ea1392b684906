// The ports' earlier readings, by which a port that is failing now is told from one that failed long ago.
#pragma once

#include <deque>
#include <map>
#include <string>

#include "common/model/inventory.hpp"

namespace presto {

class PortHistory {
 public:
  // Keeps `now`, and gives the rise since the last reading that is an hour old, or else since the first.
  RailCounters add(const std::string& rail, const RailCounters& now);

  // Reads every port, and fills in its recent rise.
  void follow(Inventory& inventory);

 private:
  std::map<std::string, std::deque<RailCounters>> readings_;  // the oldest first, a minute or more apart
};

}  // namespace presto
