// What ends a cluster before its time, and the programs that run on it until then.
#pragma once

#include <optional>
#include <variant>

#include "helperd/slots/cluster/child_process.hpp"
#include "helperd/slots/cluster/cluster_file.hpp"

namespace presto {

class ClusterWatch {
 public:
  explicit ClusterWatch(const ClusterRecord& record) : record_(record) {}

  // A signal, the job's end, `cluster down`, or a server that has ended.
  std::optional<Finding> find_interruption();
  std::optional<Finding> find_call_off() const;  // `cluster down` alone

  // The program's exit status, or the interruption for which it was ended. With `spares_children`, what it
  // leaves running, such as a monitor, stays until end_spared_children().
  std::variant<int, Finding> run(const std::vector<std::string>& words, ChildOptions options,
                                 bool spares_children);
  void end_spared_children() const;

  // These tell of what find_interruption() has seen.
  bool has_signal() const { return signal_ != 0; }
  int status_of_failure() const;
  int first_ended_worker() const { return first_ended_.empty() ? 0 : first_ended_.front(); }

 private:
  std::optional<Finding> find_ended_server();

  const ClusterRecord& record_;
  bool client_has_terminal_ = false;
  pid_t spared_group_ = 0;
  int signal_ = 0;
  IdSet first_ended_;
};

}  // namespace presto
