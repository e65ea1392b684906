// Which nodes are to blame for a cluster that did not come up.
#pragma once

#include "helperd/slots/cluster/cluster_file.hpp"
#include "helperd/slots/cluster/cluster_settings.hpp"

namespace presto {

class BadNodeSearch {
 public:
  BadNodeSearch(const ClusterSettings& settings, const ClusterRecord& record, const Environment& environment)
      : settings_(settings), record_(record), environment_(environment) {}

  // Errors that name their nodes; none if a try on other nodes would fail too. Where a trial step tells more
  // than the failed try's `faults`, its errors replace them. Throws Refusal.
  Findings find(Findings& faults, bool logs_explain_faults);

 private:
  const ClusterSettings& settings_;
  const ClusterRecord& record_;
  const Environment& environment_;
  bool has_moved_gate_ = false;
};

}  // namespace presto
