#include "helperd/slots/report/query_repeats.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"

namespace presto {
namespace {

constexpr std::size_t least_judged_repeats = 3;

// A text, and a session or none.
using QueryKey = std::pair<std::string, std::map<std::string, std::string>>;

Timing timing_of(const std::vector<const QueryRecord*>& queries) {
  std::vector<double> seconds;
  for (const QueryRecord* query : queries) {
    if (query->state == "FINISHED") seconds.push_back(static_cast<double>(query->elapsed_us) / 1e6);
  }
  if (seconds.empty()) return {};
  const std::size_t count = seconds.size();
  const bool began_cold = count >= least_judged_repeats && seconds[0] == std::ranges::max(seconds);
  std::ranges::sort(seconds);
  const std::size_t outer = count / 10;
  return {count, (seconds[(count - 1) / 2] + seconds[count / 2]) / 2,
          seconds[count - 1 - std::max<std::size_t>(outer, began_cold ? 1 : 0)] - seconds[outer]};
}

// Where one text ran in several sessions, their names tell what differs between those.
void name_sessions(std::vector<Repeats*>& of_one_text) {
  if (of_one_text.size() < 2) return;
  std::map<std::pair<std::string, std::string>, std::size_t> counts;
  for (const Repeats* repeats : of_one_text) {
    for (const auto& entry : repeats->queries[0]->session) ++counts[entry];
  }
  for (Repeats* repeats : of_one_text) {
    for (const auto& entry : repeats->queries[0]->session) {
      if (counts[entry] < of_one_text.size()) repeats->name += text(" {}={}", entry.first, entry.second);
    }
  }
}

}  // namespace

std::string name_of_query(const StoredRun& run, const QueryRecord& query) {
  constexpr std::size_t max_name_bytes = 60;
  if (query.client_info.find(".sql") != std::string::npos) return query.client_info;
  std::string_view sql = run.kept->texts.at(query.digest);
  // velox-testing begins each query with a line such as --TPCH_Q1--.
  if (const std::string_view line = trim(sql.substr(0, sql.find_first_of("\r\n"))); line.starts_with("--")) {
    const std::size_t start = line.find_first_not_of("- ");
    if (start != std::string_view::npos) sql = line.substr(start, line.find_last_not_of("- ") + 1 - start);
  }
  std::string name;
  for (const unsigned char letter : sql) {
    const bool begins_character = (letter & 0xc0U) != 0x80U;
    if (name.size() >= max_name_bytes && begins_character) return name + "...";
    if (letter > ' ' || !name.ends_with(' ')) name += letter > ' ' ? static_cast<char>(letter) : ' ';
  }
  return name;
}

std::vector<Repeats> find_repeats(const StoredRun& run) {
  if (!run.kept) return {};
  std::vector<Repeats> all;
  std::map<QueryKey, std::size_t> places;
  for (const QueryRecord& query : run.kept->queries) {
    if (query.state == "FINISHED" && (query.type == "CONTROL" || query.type == "DATA_DEFINITION")) continue;
    const auto [place, is_new] = places.try_emplace({query.digest, query.session}, all.size());
    if (is_new) all.push_back({.name = name_of_query(run, query)});
    all[place->second].queries.push_back(&query);
    all[place->second].failed += query.state == "FAILED" ? 1 : 0;
  }
  std::map<std::string_view, std::vector<Repeats*>> by_text;
  for (Repeats& repeats : all) {
    repeats.timing = timing_of(repeats.queries);
    by_text[repeats.queries[0]->digest].push_back(&repeats);
  }
  for (auto& [digest, of_one_text] : by_text) name_sessions(of_one_text);
  return all;
}

std::optional<int> slowest_worker_of(const QueryRecord& query) {
  constexpr std::uint64_t least_lead_ms = 20;
  if (query.workers.size() < 2 || query.state != "FINISHED") return std::nullopt;
  const std::uint64_t usual = query.median_worker_ms;
  if (query.worker_ms[0] < usual + std::max(usual / 4, least_lead_ms)) return std::nullopt;
  return query.workers[0];
}

QueryTally tally_workers(const std::vector<const QueryRecord*>& queries) {
  QueryTally tally;
  for (const QueryRecord* query : queries) {
    if (query->workers.size() > 1 && query->state == "FINISHED") ++tally.judged;
    if (const auto slowest = slowest_worker_of(*query)) ++tally.times_slowest[*slowest];
  }
  return tally;
}

std::optional<int> QueryTally::most_often() const {
  if (times_slowest.empty()) return std::nullopt;
  return std::ranges::max_element(times_slowest, {}, [](const auto& entry) { return entry.second; })->first;
}

std::optional<int> QueryTally::straggler(std::size_t worker_count) const {
  const std::optional<int> most = most_often();
  if (!most || of(*most) < std::max(least_judged_repeats, judged / 4)) return std::nullopt;
  const auto times = static_cast<double>(of(*most));
  const auto all = static_cast<double>(judged);
  // Chernoff's bound on the chance that any one worker is the slowest so often.
  const double chance = 1 / static_cast<double>(std::max<std::size_t>(worker_count, 2));
  const double rest = all - times;
  const double surprise =
      times * std::log(times / all / chance) + (rest > 0 ? rest * std::log(rest / all / (1 - chance)) : 0);
  if (times / all <= chance || std::exp(-surprise) / chance > 0.01) return std::nullopt;
  return most;
}

std::string_view judge_change(const Timing& base, const Timing& other) {
  if (base.count == 0 || other.count == 0) return {};
  if (std::min(base.count, other.count) < least_judged_repeats) return "too few repeats";
  if (std::abs(other.median - base.median) <= std::max(base.spread, other.spread)) return "within spread";
  return other.median < base.median ? "faster" : "slower";
}

QueryComparison compare_queries(const std::vector<const StoredRun*>& runs) {
  std::vector<std::vector<Repeats>> of_runs;
  std::set<std::pair<std::string, std::string>> varying;  // a text, and a property that varies within a run
  for (const StoredRun* run : runs) {
    std::map<std::string, const QueryRecord*> first;
    for (const Repeats& repeats : of_runs.emplace_back(find_repeats(*run))) {
      const QueryRecord& query = *repeats.queries[0];
      std::vector<std::pair<std::string, std::string>> unlike;
      std::ranges::set_symmetric_difference(first.try_emplace(query.digest, &query).first->second->session,
                                            query.session, std::back_inserter(unlike));
      for (const auto& [name, value] : unlike) varying.emplace(query.digest, name);
    }
  }
  const ComparedQuery blank{.timings = std::vector<Timing>(runs.size()),
                            .failed = std::vector<std::size_t>(runs.size())};
  QueryComparison comparison{.total = blank};
  std::map<QueryKey, std::size_t> places;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    for (const Repeats& repeats : of_runs[run]) {
      // A session that differs between the runs is what they compare.
      const QueryRecord& query = *repeats.queries[0];
      QueryKey key{query.digest, query.session};
      std::erase_if(key.second, [&](const auto& entry) {
        return !varying.contains({query.digest, entry.first});
      });
      const auto [place, is_new] = places.try_emplace(std::move(key), comparison.queries.size());
      ComparedQuery& row =
          is_new ? comparison.queries.emplace_back(blank) : comparison.queries[place->second];
      if (row.name.size() < repeats.name.size()) row.name = repeats.name;
      row.text = runs[run]->kept->texts.at(query.digest);
      row.timings[run] = repeats.timing;
      row.failed[run] = repeats.failed;
    }
  }
  const auto runs_with_queries = std::ranges::count_if(of_runs, [](const auto& all) { return !all.empty(); });
  const auto all_finished = [&](const ComparedQuery& row, std::size_t times) {
    return std::ranges::count_if(row.timings, [&](const Timing& one) { return one.count >= times; }) ==
           runs_with_queries;
  };
  // Beside repeated queries that took most of the time, one that ran once is taken for set-up.
  double lead_of_repeats = 0;
  for (const ComparedQuery& row : comparison.queries) {
    const double sign = all_finished(row, least_judged_repeats) ? 1 : -1;
    for (const Timing& one : row.timings)
      lead_of_repeats += all_finished(row, 1) ? sign * one.median * static_cast<double>(one.count) : 0;
  }
  const bool has_repeats = lead_of_repeats > 0;
  for (const ComparedQuery& row : comparison.queries) {
    if (!all_finished(row, has_repeats ? least_judged_repeats : 1)) continue;
    for (std::size_t run = 0; run < runs.size(); ++run) {
      Timing& sum = comparison.total.timings[run];
      const Timing& one = row.timings[run];
      sum = {comparison.shared == 0 ? one.count : std::min(sum.count, one.count), sum.median + one.median,
             sum.spread + one.spread};
    }
    ++comparison.shared;
  }
  comparison.total.name = text("Sum of {} that all runs share", comparison.shared);
  return comparison;
}

}  // namespace presto
