#include "tests/unit/simulation/simulated_slurm.hpp"

#include "common/launch/name_fences.hpp"

namespace presto::test {
namespace {

std::optional<std::string> value_in(const std::map<std::string, std::string>& map, const std::string& key) {
  const auto found = map.find(key);
  return found == map.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

void RequestQueue::submit(std::function<void()> request) {
  waiting_.push_back(std::move(request));
  hold();
  release();
}

void RequestQueue::release() {
  for (--holds_; holds_ == 0 && !waiting_.empty();) {
    const std::function<void()> request = std::move(waiting_.front());
    waiting_.pop_front();
    request();
  }
}

void SimulatedSlurm::stop_srun(Time lasts) {
  srun.hold();
  srun_stopped_until = time.now() + lasts;
  time.after(lasts, [this] { srun.release(); });
}

void SimulatedSlurm::stop_slurmstepd(int node, Time lasts) {
  hosts[node].slurmstepd.hold();
  hosts[node].slurmstepd_stopped_until = time.now() + lasts;
  time.after(lasts, [this, node] { hosts[node].slurmstepd.release(); });
}

// srun serves nothing else until every slurmd has taken the message, and sleeps ever longer between its
// tries.
void SimulatedSlurm::open_fence_on(int node, int tries) {
  srun.hold();
  time.after(tries == 0 ? latency() : std::chrono::seconds(1 << std::min(tries - 1, 3)), [=, this] {
    SlurmHost& host = hosts[node];
    if (time.now() < host.slurmd_away_until) {
      open_fence_on(node, tries + 1);
    } else {
      host.slurmstepd.submit([this, &host] {
        ++host.fences_opened;
        time.wake(host.leader);
      });
    }
    srun.release();
  });
}

void SimulatedSlurm::enter_fence(int node) {
  const auto count = [this] {
    if (srun_is_dead || ++entered_ < std::ssize(hosts)) return;
    entered_ = 0;
    ++fences;
    last_fence = time.now();
    values.merge(values_before_fence);
    for (int other = 0; other < std::ssize(hosts); ++other) open_fence_on(other, 0);
  };
  hosts[node].slurmstepd.submit([=, this] { time.after(latency(), [=, this] { srun.submit(count); }); });
}

std::string SimulatedSlurm::keep_name(const std::string& name, const std::string& value) {
  names[name] = value;
  for (int node = 0; names.contains(name_of_fence_entry(fences + 1, node)); ++node) {
    if (node + 1 < std::ssize(hosts)) continue;
    ++fences;
    last_fence = time.now();
  }
  return value;
}

void SimulatedExchange::deliver(Answer answer) {
  last_answer_ = std::move(answer);
  --answers_owed_;
}

SimulatedExchange::Answer SimulatedExchange::await_answer() {
  if (!slurm_.time.wait([&] { return answers_owed_ == 0; }, Deadline(std::chrono::seconds(5))))
    throw ExchangeBroken("no answer");
  return last_answer_;
}

SimulatedExchange::Answer SimulatedExchange::ask_slurmstepd(const std::function<Answer()>& work) {
  on_request_();
  ++answers_owed_;
  host_.slurmstepd.submit([work, asked = slurm_.time.now(), this] {
    deliver(work());
    if (slurm_.time.now() != asked) slurm_.time.wake(host_.leader);
  });
  return await_answer();
}

// slurmstepd serves nothing else until srun has answered.
SimulatedExchange::Answer SimulatedExchange::ask_srun(const std::function<Answer()>& work) {
  on_request_();
  ++answers_owed_;
  const auto in_srun = [work, this] {
    deliver(slurm_.srun_is_dead ? std::nullopt : work());
    host_.slurmstepd.release();
    slurm_.time.wake(host_.leader);
  };
  host_.slurmstepd.submit([in_srun, this] {
    host_.slurmstepd.hold();
    slurm_.time.after(slurm_.latency(), [in_srun, this] { slurm_.srun.submit(in_srun); });
  });
  return await_answer();
}

void SimulatedExchange::put(const std::string& key, const std::string& value) {
  ask_slurmstepd([=, this] { return slurm_.values_before_fence[key] = value; });
}

std::optional<std::string> SimulatedExchange::get(const std::string& key) {
  return ask_slurmstepd([=, this] { return value_in(slurm_.values, key); });
}

void SimulatedExchange::enter_fence() {
  on_request_();
  ++fences_entered_;
  slurm_.enter_fence(node_);
  on_request_();
}

bool SimulatedExchange::await_fence(const Deadline& deadline) {
  return slurm_.time.wait([&] { return host_.fences_opened == fences_entered_; }, deadline);
}

void SimulatedExchange::publish(const std::string& name, const std::string& value) {
  if (!ask_srun([=, this] { return slurm_.keep_name(name, value); })) throw ExchangeBroken("srun is gone");
}

std::optional<std::string> SimulatedExchange::look_up(const std::string& name) {
  return ask_srun([=, this] { return value_in(slurm_.names, name); });
}

}  // namespace presto::test
