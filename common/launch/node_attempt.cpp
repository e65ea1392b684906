#include "common/launch/node_attempt.hpp"

#include <utility>

#include "common/launch/decision.hpp"
#include "common/launch/srun_link.hpp"

namespace presto {

template <typename Work>
void NodeAttempt::keep_fault_of(Work work, Findings& findings) {
  try {
    work();
  } catch (const RelayLost&) {
    throw;
  } catch (...) {
    findings += finding_of_current_exception();
  }
}

// Short of the whole, so that what hangs here is named before the other nodes give up on this one.
Deadline NodeAttempt::work_deadline() const {
  return Deadline(std::chrono::milliseconds(place_.request.timeout) * 2 / 3);
}

void NodeAttempt::begin(bool node_address, bool proof_follows) {
  services_.end_probes();
  plan_ = {};
  report_ = {.node = {.name = place_.node_name}, .findings = place_.findings};
  contact_ = {.name = place_.node_name};
  could_take_node_address_ = false;
  keep_fault_of(
      [&] {
        const auto allowed = std::chrono::milliseconds(place_.request.timeout) / 2;
        if (!descriptions_) {
          descriptions_ = tasks_.await_descriptions(
              Deadline(place_.is_late ? std::chrono::milliseconds(200) : allowed), allowed);
        }
        if (has_fault()) return;
        plan_ = services_.prepare(*descriptions_, node_address);
        report_.findings += std::exchange(plan_.findings, {});
        if (has_fault()) return;
        could_take_node_address_ = !node_address && services_.could_take_node_address(plan_);
        services_.start_checks(plan_, proof_follows);
        if (place_.request.bind != Bind::off) tasks_.order_binding(plan_);
        services_.start_set_up(plan_);
        is_under_way_ = true;
      },
      report_.findings);
}

void NodeAttempt::follow_routes(const std::function<std::vector<std::string>()>& addresses_of_peers) {
  if (has_fault() || plan_.fabric == Fabric::off) return;
  keep_fault_of([&] { services_.follow_routes(plan_, addresses_of_peers); }, report_.findings);
}

void NodeAttempt::finish(const std::optional<Round>& first_round) {
  if (!std::exchange(is_under_way_, false)) return;
  const Deadline deadline = work_deadline();
  const bool listens = first_round && !has_fault() && !has_error(plan_.findings);
  Findings findings = std::move(report_.findings);
  Findings of_listening;
  if (listens) keep_fault_of([&] { services_.start_listening(plan_, *first_round); }, of_listening);
  keep_fault_of(
      [&] {
        findings += tasks_.await_binding(deadline);
        findings += services_.await_set_up(deadline).value_or(
            Findings{hung_file_system(place_.request, deadline.allowed_seconds())});
      },
      findings);
  keep_fault_of([&] { report_ = services_.finish_checks(plan_, deadline); }, findings);
  findings += std::exchange(plan_.findings, {});
  report_.findings = findings += std::move(report_.findings);
  // Whatever the checks have found makes the slots' probes fail too, in words that would only hide the cause.
  if (!listens || has_fault()) return;
  if (!has_error(of_listening))
    keep_fault_of([&] { contact_ = services_.await_listening(deadline, of_listening); }, of_listening);
  report_.findings += std::move(of_listening);
}

void NodeAttempt::listen_anew(const Round& round) {
  const Deadline deadline = work_deadline();
  contact_ = {.name = place_.node_name};
  keep_fault_of(
      [&] {
        services_.start_listening(plan_, round);
        contact_ = services_.await_listening(deadline, listening_faults_);
      },
      listening_faults_);
}

NodeResult NodeAttempt::try_legs(const Round& round, const ProofNode& target, const ProofNode& source) {
  NodeResult result{.faults = std::exchange(listening_faults_, {})};
  if (!contact_.slots.empty())
    keep_fault_of([&] { result = services_.try_legs(round, target, source); }, result.faults);
  return result;
}

}  // namespace presto
