// What srun, slurmd and slurmstepd do with PMI2 requests, after Slurm's src/plugins/mpi/pmi2.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "common/launch/exchange.hpp"
#include "tests/fixtures/seeded_dice.hpp"
#include "tests/unit/simulation/virtual_time.hpp"

namespace presto::test {

// A thread that does one request at a time, and none while it is held.
class RequestQueue {
 public:
  void submit(std::function<void()> request);
  void hold() { ++holds_; }
  void release();

 private:
  std::deque<std::function<void()>> waiting_;
  int holds_ = 0;
};

struct SlurmHost {
  RequestQueue slurmstepd;
  Time slurmstepd_stopped_until{0};
  Time slurmd_away_until{0};
  int slurmd_errno = 0;  // of a connection, while it is away
  int fences_opened = 0;
  VirtualTime::Process* leader = nullptr;
};

class SimulatedSlurm {
 public:
  SimulatedSlurm(VirtualTime& clock, int nodes, unsigned seed)
      : time(clock), dice(seed), hosts(static_cast<std::size_t>(nodes)) {}

  Time latency() { return Time(dice.from(100, 3000)); }
  void stop_srun(Time lasts);
  void stop_slurmstepd(int node, Time lasts);
  void enter_fence(int node);
  std::string keep_name(const std::string& name, const std::string& value);

  VirtualTime& time;
  SeededDice dice;
  std::vector<SlurmHost> hosts;
  RequestQueue srun;
  Time srun_stopped_until{0};
  bool srun_is_dead = false;
  std::map<std::string, std::string> names;
  std::map<std::string, std::string> values;
  std::map<std::string, std::string> values_before_fence;
  int fences = 0;
  Time last_fence{0};

 private:
  void open_fence_on(int node, int tries);

  int entered_ = 0;
};

// One node's end. `on_request` is called before each request.
class SimulatedExchange : public Exchange {
 public:
  SimulatedExchange(SimulatedSlurm& slurm, int node, std::function<void()> on_request)
      : slurm_(slurm), host_(slurm.hosts[node]), node_(node), on_request_(std::move(on_request)) {}

  void put(const std::string& key, const std::string& value) override;
  std::optional<std::string> get(const std::string& key) override;
  void enter_fence() override;
  bool await_fence(const Deadline& deadline) override;
  void publish(const std::string& name, const std::string& value) override;
  std::optional<std::string> look_up(const std::string& name) override;
  void pause(std::chrono::microseconds time) override { slurm_.time.sleep(time); }

 private:
  using Answer = std::optional<std::string>;
  Answer ask_slurmstepd(const std::function<Answer()>& work);
  Answer ask_srun(const std::function<Answer()>& work);
  Answer await_answer();
  void deliver(Answer answer);

  SimulatedSlurm& slurm_;
  SlurmHost& host_;
  int node_;
  std::function<void()> on_request_;
  int fences_entered_ = 0;
  int answers_owed_ = 0;
  Answer last_answer_;
};

}  // namespace presto::test
