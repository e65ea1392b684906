// What goes over presto-helperd's socket: one request and one answer a connection, each a line of JSON.
// Everything here is pure.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/base/product.hpp"
#include "common/model/finding.hpp"
#include "common/model/inventory.hpp"
#include "common/model/site.hpp"
#include "common/system/descriptor.hpp"

namespace presto {

// Raised only for a change that an older reader would misread; fields may be added without it.
inline constexpr int protocol_version = 1;
inline constexpr std::size_t max_request_bytes = 1024;
inline constexpr std::size_t max_answer_bytes = std::size_t{1024} * 1024;

struct LaunchQuery {
  std::uint32_t job_id = 0;
  std::uint32_t step_id = 0;
  std::uint32_t user_id = 0;
  int slots = 0;
  std::optional<int> base_port;
};

struct StatusQuery {
  bool recheck = false;  // run the probe first, and answer when it has ended
};

// A step has found this about the node. Only its code, its severity and the start of its message are sent.
struct BlameQuery {
  std::uint32_t job_id = 0;
  std::uint32_t step_id = 0;
  Finding finding;
};

using HelperQuery = std::variant<LaunchQuery, StatusQuery, BlameQuery>;

// What the daemon's own probe last found wrong with one verbs port.
struct RailHealth {
  std::string rail;
  Findings findings;
};

// The findings of all rails, with equal ones merged.
Findings findings_of(const std::vector<RailHealth>& health);

struct LaunchAnswer {
  Inventory inventory;  // with port state and addresses as they are now
  Site site;
  std::vector<RailHealth> health;
  std::vector<int> http_ports;  // one per slot
  Descriptor lease;             // close-on-exec; the ports are leased for as long as any copy is open
};

struct LeaseHolder {
  std::uint32_t job_id = 0;
  std::uint32_t step_id = 0;
  std::uint32_t user_id = 0;
  std::int64_t since = 0;  // Unix time

  friend bool operator==(const LeaseHolder&, const LeaseHolder&) = default;
};

struct LeaseStatus {
  std::vector<int> http_ports;
  std::optional<LeaseHolder> holder;  // nothing for another user's, or where the record was lost
};

struct HistoryEntry {
  std::int64_t time = 0;  // Unix time
  std::string code;
  std::string severity;
  // The rest is nothing for another user's.
  std::optional<std::uint32_t> job_id;
  std::optional<std::uint32_t> step_id;
  std::optional<std::uint32_t> user_id;
  std::optional<std::string> message;
};

// Since the daemon started.
struct DaemonCounters {
  std::uint64_t launches = 0;
  std::uint64_t launches_refused = 0;
  std::uint64_t bad_requests = 0;
  std::uint64_t connections_dropped = 0;  // over a limit, or stalled
  std::uint64_t discoveries = 0;
  std::uint64_t probes = 0;
};

struct StatusAnswer {
  std::string version;       // the daemon's product_version()
  std::int64_t started = 0;  // Unix time
  std::string config;        // the path that the daemon reads, whether or not a file is there
  Findings findings;         // about the daemon itself, such as a reload that it rejected
  Inventory inventory;
  Site site;
  std::vector<RailHealth> health;
  std::optional<std::int64_t> checked;  // Unix time of `health`; nothing while the probe has yet to tell
  std::vector<LeaseStatus> leases;
  DaemonCounters counters;
  std::vector<HistoryEntry> history;
};

// Each ends with its line feed.
std::string encode_launch_query(const LaunchQuery& query);
std::string encode_query(const HelperQuery& query);
std::string encode_answer(const LaunchAnswer& answer);
std::string encode_answer(const StatusAnswer& answer);
std::string encode_receipt();
std::string encode_refusal(const Finding& finding);

// These take any bytes and throw nothing but Refusal. For a refusal by the daemon, that carries its finding.
HelperQuery parse_query(std::string_view bytes);
LaunchAnswer parse_launch_answer(std::string_view bytes, const LaunchQuery& query);
StatusAnswer parse_status_answer(std::string_view bytes);

[[noreturn]] void refuse_answer(const std::string& fault);

void to_json(Json& json, const StatusAnswer& answer);
void to_json(Json& json, const HistoryEntry& entry);
void from_json(const Json& json, HistoryEntry& entry);

}  // namespace presto
