// queries.jsonl: a line for each query of a cluster, as its coordinator told of it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json_fwd.hpp"

namespace presto {

inline constexpr const char* queries_file_name = "queries.jsonl";

// Of a query on very many workers, only the slowest are listed.
constexpr std::size_t listed_workers(std::size_t workers) {
  return workers <= 128 ? workers : 16;
}

struct QueryRecord {
  std::string id;
  std::string state;        // Presto's: "FINISHED", "FAILED", "RUNNING"
  std::string type;         // Presto's: "SELECT", "CONTROL"
  std::string client_info;  // run-sql puts the file's name there
  std::string digest;       // of the whole text
  std::string query;        // only the first line with this digest has it
  std::string error;
  std::string error_type;                      // Presto's: "USER_ERROR"
  std::map<std::string, std::string> session;  // its properties, with "catalog" and "schema"
  std::int64_t created_ms = 0;                 // Unix time
  std::uint64_t elapsed_us = 0;
  std::optional<std::uint64_t> queued_us;
  std::optional<std::uint64_t> planning_us;
  std::optional<std::uint64_t> cpu_us;
  std::optional<std::uint64_t> peak_memory_bytes;
  std::optional<std::uint64_t> read_bytes;
  std::optional<std::uint64_t> exchanged_bytes;
  // For how long the query's threads ran on each worker, the longest first.
  std::vector<int> workers;
  std::vector<std::uint64_t> worker_ms;
  std::uint64_t all_workers_ms = 0;
  std::uint64_t median_worker_ms = 0;
};

// From an answer of /v1/query/ID, or an entry of /v1/query, which tells less. Throws std::exception.
QueryRecord query_of_presto(const Json& info, const std::map<std::string, int>& worker_of_node_id);

// "6.88s" in microseconds, or "2.15MB" in bytes.
std::optional<std::uint64_t> parse_presto_amount(std::string_view amount);

// "2026-12-30T07:36:16.453Z", with or without the fraction, as Unix time in milliseconds. 0 if it is none.
std::int64_t parse_utc_ms(const std::string& time);

std::string render_query_line(const QueryRecord& query);

// The last line, once the cluster is stopped. `fault` tells why queries may be missing, if they may.
std::string render_closing_line(const std::string& fault);

struct KeptQueries {
  std::vector<QueryRecord> queries;          // without their texts; an id may come twice
  std::map<std::string, std::string> texts;  // by digest
  std::optional<std::string> closing_fault;  // nothing without a closing line

  // Throws std::exception if the line is damaged or of a later version.
  void add_line(std::string_view line);
};

}  // namespace presto
