#pragma once

#include <csignal>

namespace presto {

// While one of these lives, a task is as easy to end as it is after its exec. Otherwise a step that is
// cancelled during the checks would go on to start.
class DefaultSignals {
 public:
  DefaultSignals();
  DefaultSignals(const DefaultSignals&) = delete;
  DefaultSignals& operator=(const DefaultSignals&) = delete;
  ~DefaultSignals();

 private:
  int parent_death_signal_ = 0;
  sigset_t blocked_{};
};

}  // namespace presto
