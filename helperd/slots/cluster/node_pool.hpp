// Which of the job's nodes a cluster runs on.
#pragma once

#include "common/base/environment.hpp"
#include "common/messaging/node_blame.hpp"
#include "helperd/command/command.hpp"

namespace presto {

class NodePool {
 public:
  NodePool() = default;

  // By --nodes, --min-nodes and --exclude. `preferred` are taken first, then this host. Throws Refusal.
  NodePool(const Invocation& invocation, const Environment& environment, const NodeNames& preferred);

  bool is_whole_job() const { return is_whole_job_; }
  bool may_shrink() const { return may_shrink_; }
  const NodeNames& usable() const { return usable_; }
  NodeNames chosen() const;

  // Each of these takes errors that name their nodes.
  bool can_leave_out(const Findings& errors) const;
  void leave_out(const Findings& errors);         // and tells the user
  Findings way_on(const Findings& errors) const;  // for when it cannot

  const Findings& warnings() const { return warnings_; }

 private:
  Finding too_few(std::size_t left) const;

  NodeNames usable_;
  NodeNames unwanted_;
  std::size_t least_ = 0;
  std::size_t most_ = 0;
  bool is_whole_job_ = true;
  bool may_shrink_ = false;
  Findings warnings_;
};

// A warning for each error, that its nodes are left out.
Findings as_left_out(const Findings& errors);

}  // namespace presto
