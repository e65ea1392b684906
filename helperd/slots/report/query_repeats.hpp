// A run's queries with their repeats taken together, and the same queries in several runs.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "helperd/slots/report/stored_run.hpp"

namespace presto {

// In seconds, of the repeats that finished.
struct Timing {
  std::size_t count = 0;
  double median = 0;
  // From the fastest to the slowest, without the outer tenths, and without a first one that was the slowest
  // of three or more: that one has filled the caches.
  double spread = 0;
};

// Queries with the same text and session.
struct Repeats {
  std::string name;
  std::vector<const QueryRecord*> queries;  // in the order of their starts
  Timing timing;
  std::size_t failed = 0;
};

// Its file's name, its leading comment, or how it begins.
std::string name_of_query(const StoredRun& run, const QueryRecord& query);

// In the order of their first starts. Statements such as USE and SET SESSION are left out unless they failed.
std::vector<Repeats> find_repeats(const StoredRun& run);

// The worker that took clearly longer than the median one, if one did.
std::optional<int> slowest_worker_of(const QueryRecord& query);

struct QueryTally {
  std::size_t judged = 0;                    // the queries that finished on more than one worker
  std::map<int, std::size_t> times_slowest;  // by worker

  std::size_t of(int worker) const { return times_slowest.contains(worker) ? times_slowest.at(worker) : 0; }
  std::optional<int> most_often() const;

  // The worker that was the slowest far more often than chance has it.
  std::optional<int> straggler(std::size_t worker_count) const;
};

QueryTally tally_workers(const std::vector<const QueryRecord*>& queries);

// "faster", "slower", "within spread" or "too few repeats"; empty unless both have finished.
std::string_view judge_change(const Timing& base, const Timing& other);

struct ComparedQuery {
  std::string name;
  std::string_view text;
  std::vector<Timing> timings;  // for each run
  std::vector<std::size_t> failed;
};

struct QueryComparison {
  std::vector<ComparedQuery> queries;
  std::size_t shared = 0;  // those that every run with queries finished 3 times, or if none then once
  ComparedQuery total;     // the sums of their medians and of their spreads
};

QueryComparison compare_queries(const std::vector<const StoredRun*>& runs);

}  // namespace presto
