// The first node's view of the step: what the nodes reported, what they are to do next, and what the user is
// told.
#pragma once

#include "common/launch/node_services.hpp"
#include "common/model/request.hpp"

namespace presto {

// The first node's word to all, at the end of a round.
struct StepOrder {
  enum class Kind { start, refuse, prove, take_node_addresses, pass_over_nvlink };

  Kind kind = Kind::refuse;
  Round round;  // to prove
};

std::string encode_step_order(const StepOrder& order);
StepOrder decode_step_order(const std::string& order);

Finding hung_file_system(const Request& request, double seconds);

class Decision {
 public:
  using Teller = std::function<void(const std::string& preface, Findings findings)>;

  // `header` has the step's ids and Slurm's version.
  Decision(const Request& request, StepRecord header, NodeServices& services, Teller tell_user)
      : request_(request),
        record_(std::move(header)),
        services_(services),
        tell_user_(std::move(tell_user)) {}

  // The first begins an attempt. These three take a record of each node, in the step's order.
  using Records = std::vector<std::string>;
  void take_reports(const Records& records, const std::vector<std::string>& names, bool is_proven,
                    bool could_take_node_addresses);
  void take_contacts(const Records& records);
  void take_results(const Round& round, const Records& records);

  void add(Finding finding) { findings_ += std::move(finding); }

  // Before it says `start` or `refuse`, it writes the run folder and tells the user.
  StepOrder decide();
  const Findings& findings() const { return findings_; }

  double share_of_mesh_done() const;  // 0 without a mesh

 private:
  std::optional<StepOrder> order_node_addresses(const Findings& causes);
  bool passes_over_nvlink(const Findings& causes);
  StepOrder conclude();

  const Request& request_;
  StepRecord record_;
  NodeServices& services_;
  Teller tell_user_;
  std::vector<NodeReport> reports_;
  Findings findings_;
  Findings from_first_attempt_;
  Findings about_nvlink_;
  bool could_take_node_addresses_ = false;
  Proof proof_;
  std::vector<Round> schedule_;
};

}  // namespace presto
