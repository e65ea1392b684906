// The state and the rates of a running cluster's rails, which a small step of the job reads on its nodes.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/base/environment.hpp"
#include "common/messaging/node_blame.hpp"
#include "common/step/step_file.hpp"
#include "common/system/descriptor.hpp"

namespace presto {

struct RailStatus {
  std::string name;  // on TCP, an interface
  bool up = false;
  std::optional<double> received_gbps;  // since the reading before
  std::optional<double> sent_gbps;
};

class RailWatch {
 public:
  // With `repeats`, its step stays and reads them every two seconds.
  RailWatch(const Environment& environment, bool repeats) : environment_(environment), repeats_(repeats) {}
  RailWatch(const RailWatch&) = delete;
  RailWatch& operator=(const RailWatch&) = delete;
  ~RailWatch();

  bool repeats() const { return repeats_; }

  // Waits a few seconds for the next reading. Gives the workers' rails on those of `nodes` that have told.
  std::map<std::string, std::vector<RailStatus>> look(const StepRecord& step, const NodeNames& nodes);

 private:
  struct Reading {
    RailStatus status;
    std::int64_t received = 0;
    std::int64_t sent = 0;
    std::int64_t milliseconds = 0;
  };

  void start(const StepRecord& step, const NodeNames& nodes);
  void take_line(const std::string& line);

  const Environment& environment_;
  bool repeats_;
  pid_t srun_ = 0;
  Descriptor output_;
  std::string unread_;
  std::size_t watched_ = 0;
  std::set<std::string> heard_;
  std::map<std::string, std::map<std::string, Reading>> readings_;  // by node and rail
};

}  // namespace presto
