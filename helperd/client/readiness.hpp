// Which workers of a step answer, and which of them the coordinator has taken in.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/model/finding.hpp"
#include "helperd/client/dialer.hpp"

namespace presto {

struct AwaitedWorker {
  int id = 0;
  std::string node;
  std::string address;
  int http_port = 0;
  int ucx_port = 0;  // 0: it has none
};

class Readiness {
 public:
  // `coordinator` is a URI, or empty if none is known.
  Readiness(const std::vector<AwaitedWorker>& workers, const std::string& coordinator,
            std::optional<Gate> gate);

  // Asks again whoever is not ready and has no call open, and takes in answers for at most `time`.
  // Once all have answered it asks all again, for as long again, since an early one may have left.
  void look(std::chrono::milliseconds time);

  // Whether that last round has begun and nobody has failed it. Its calls have deadlines.
  bool is_confirming() const { return confirming_; }
  bool all_ready() const;
  std::string progress() const;
  std::string_view state_of_worker(std::size_t index) const;  // "up", "silent" or "unregistered"
  bool coordinator_answers() const { return !coordinator_root_ || coordinator_failure_.empty(); }

  // Whether more time could help.
  enum class Outlook { running, ended };

  // An error for each reason why workers are missing, and a warning if registration cannot be seen.
  Findings findings(Outlook outlook, std::string_view timeout_option = {}) const;

 private:
  struct WatchedWorker : AwaitedWorker {
    enum class Stage { http, ucx, answering } stage = Stage::http;
    bool busy = false;
    bool was_up = false;
    std::string failure = "no answer yet";
  };

  void ask_missing(std::chrono::milliseconds time);
  void ask_worker(WatchedWorker& worker);
  void ask_coordinator();
  void take_node_list(const CallResult& result);
  void take_cluster_counts(const CallResult& result);
  bool is_registered(const WatchedWorker& worker) const;
  bool coordinator_has_all() const;
  std::size_t count_answering() const;
  std::size_t count_registered() const;
  Findings worker_findings(Outlook outlook, std::string_view timeout_option) const;

  std::vector<WatchedWorker> workers_;
  std::string coordinator_;                      // for messages
  std::optional<std::string> coordinator_root_;  // nothing: registration is not waited for
  std::string unchecked_because_;
  bool has_gate_;
  bool confirming_ = false;
  bool coordinator_busy_ = false;
  std::string coordinator_failure_ = "no answer yet";
  std::set<std::string> registered_;   // as host:port
  std::optional<std::size_t> in_use_;  // workers that the coordinator would schedule on
  Dialer dialer_;                      // last, since its handlers refer to the above
};

}  // namespace presto
