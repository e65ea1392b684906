// What the launch protocol needs of the node that it runs on.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/base/deadline.hpp"
#include "common/base/environment.hpp"
#include "common/proof/legs.hpp"
#include "common/step/step_file.hpp"

namespace presto {

// No call outlasts its deadline. A Refusal that one throws becomes a finding of the node.
class NodeServices {
 public:
  virtual ~NodeServices() = default;

  // From the tasks' descriptions. With `node_address`, every slot takes the node's own address.
  virtual Plan prepare(const std::vector<std::string>& tasks, bool node_address) = 0;

  // From now on `auto` does not try multi-node NVLink.
  virtual void pass_over_nvlink() {}

  // Whether the slots have their rails' addresses by default, so that the node's own could take their place.
  virtual bool could_take_node_address(const Plan& plan) = 0;

  // Adds to the slots the interfaces by which their connections will leave, and to the plan what cannot work.
  virtual void follow_routes(Plan& plan,
                             const std::function<std::vector<std::string>()>& addresses_of_peers) = 0;

  // The workers' folders and config are made between the first two calls. Nothing or false means that the
  // file system hangs.
  virtual void start_set_up(const Plan& plan) = 0;
  virtual std::optional<Findings> await_set_up(const Deadline& deadline) = 0;
  virtual bool undo_set_up(const Deadline& deadline) = 0;

  // The node checks run between these two calls. What they learn goes into the slots, and into the report.
  virtual void start_checks(const Plan& plan, bool proof_follows) = 0;
  virtual NodeReport finish_checks(Plan& plan, const Deadline& deadline) = 0;

  // The fabric proof, as ProofSession has it.
  virtual void start_listening(const Plan& plan, const Round& round) = 0;
  virtual ProofNode await_listening(const Deadline& deadline, Findings& faults) = 0;
  virtual NodeResult try_legs(const Round& round, const ProofNode& target, const ProofNode& source) = 0;
  virtual void dismiss_probes() = 0;  // without waiting for them
  virtual void end_probes() = 0;      // afterwards the ports are free

  // On the deciding node: writes step.json or refused.json, and proof.json. Nothing if the file system hangs.
  virtual std::optional<Findings> write_run_folder(const StepRecord& record, const Proof& proof,
                                                   const Deadline& deadline) = 0;

  // Once the step is to start: the variables of each slot's worker.
  virtual std::vector<Environment> release_workers(const Plan& plan) = 0;

  virtual void tell_user(const std::string& lines) = 0;  // on the tasks' standard error
};

}  // namespace presto
