#include "common/record/ucx_log.hpp"

#include <algorithm>
#include <utility>

#include "common/base/strings.hpp"
#include "common/record/secrets.hpp"
#include "common/worker/ucx_profile.hpp"

namespace presto {
namespace {

constexpr std::size_t max_kept_connections = 16;
constexpr std::size_t max_connection_names = 1024;
constexpr std::size_t max_local_lanes = 64;
constexpr std::size_t index_within_node = max_kept_connections;
constexpr std::size_t max_kept_warnings = 8;
constexpr std::size_t max_kept_variable_bytes = 6144;
constexpr std::size_t max_memory_types = 4;
constexpr std::size_t max_kept_line_bytes = 300;

bool mentions(std::string_view words, std::string_view part) {
  return words.find(part) != std::string_view::npos;
}

// Empty if `start` is absent; up to the end if `end` is.
std::string_view between(std::string_view words, std::string_view start, std::string_view end) {
  const std::size_t at = words.find(start);
  if (at == std::string_view::npos) return {};
  words.remove_prefix(at + start.size());
  return words.substr(0, words.find(end));
}

std::string_view take_word(std::string_view& words) {
  words = trim(words);
  const std::string_view word = words.substr(0, words.find(' '));
  words.remove_prefix(word.size());
  return word;
}

bool is_tcp_lane(std::string_view lane) {
  return transport_of(lane) == "tcp";
}

// Only shared memory gives a lane of these, so the peer is on this node.
bool is_local_lane(std::string_view lane) {
  constexpr std::array<std::string_view, 7> local{"self", "sysv",  "posix",   "cma",
                                                  "knem", "xpmem", "cuda_ipc"};
  return std::ranges::count(local, transport_of(lane)) > 0;
}

// The words of the form transport/device, sorted and each once.
std::vector<std::string> lanes_in(std::string words) {
  std::ranges::replace_if(
      words, [](char c) { return c == '(' || c == ')' || c == ',' || c == ';'; }, ' ');
  std::vector<std::string> lanes = split(words, ' ');
  std::erase_if(lanes, [](const std::string& word) { return !mentions(word, "/") || word.ends_with('/'); });
  std::ranges::sort(lanes);
  lanes.erase(std::unique(lanes.begin(), lanes.end()), lanes.end());
  return lanes;
}

// Empty if the row names no lane but shared memory.
std::string_view way_of(std::string_view description, const std::string& config) {
  const std::vector<std::string> lanes = lanes_in(config);
  const bool over_rdma = std::ranges::any_of(lanes, is_rdma_lane);
  if (std::ranges::any_of(lanes, is_tcp_lane)) return over_rdma ? "partly-tcp" : "tcp";
  if (!over_rdma) return std::ranges::any_of(lanes, is_fabric_lane) ? "nvlink" : "";
  // "zero-copy" alone means sends of one packet each, which the receiver copies out.
  if (!mentions(description, "read from remote") && !mentions(description, "write to remote")) return "copy";
  return mentions(description, "frag host") ? "staged" : "rdma";
}

// "UCX_TLS=tcp UCX_NET_DEVICES=eth0"; a value may hold blanks.
Environment variables_in(std::string_view list) {
  Environment variables;
  while (!list.empty()) {
    const std::string_view entry = list.substr(0, list.find(" UCX_"));
    const std::size_t equals = entry.find('=');
    if (equals != std::string_view::npos)
      variables.emplace(entry.substr(0, equals), entry.substr(equals + 1));
    list.remove_prefix(std::min(entry.size() + 1, list.size()));
  }
  return variables;
}

}  // namespace

// [1798221015.308106] [n1:969  :0]     ucp_context.c:1849 UCX  INFO  Version 1.13.1
// [1798221015.308106] [n1:969  :0]   | a table |
UcxLogLine parse_ucx_log_line(std::string_view line) {
  UcxLogLine parsed;
  for (int field = 0; field < 2 && line.starts_with('[') && mentions(line, "]"); ++field) {
    const std::string_view inside = between(line, "[", "]");
    parsed.process = static_cast<int>(parse_integer(trim(between(inside, ":", ":"))).value_or(0));
    line = trim(line.substr(inside.size() + 2));
  }
  parsed.message = trim(line);
  if (parsed.is_for_record() || !mentions(take_word(line), ":")) return parsed;
  take_word(line);  // the component
  parsed.level = take_word(line);
  parsed.message = trim(line);
  return parsed;
}

bool UcxLogReader::read(const UcxLogLine& line) {
  const std::string_view message = line.message;
  if (line.is_warning()) return read_warning(message);
  if (line.level.empty()) return message.starts_with('|') && read_table_row(message);
  if (line.level != "INFO") return false;
  const bool is_first = !std::exchange(evidence_.heard, true);
  if (message.starts_with("Version ")) {
    evidence_.version = printable(between(message, "Version ", " "), 32);
    std::string_view library = between(message, "(loaded from ", "\n");
    if (library.ends_with(')')) library.remove_suffix(1);
    evidence_.library = printable(library, max_kept_line_bytes);
    return true;
  }
  if (message.starts_with("UCX_* env variable")) {
    constexpr std::size_t ucx_cuts_lines_near = 1000;
    const std::string_view whole =
        message.size() < ucx_cuts_lines_near ? message : message.substr(0, message.rfind(" UCX_"));
    keep_ucx_variables(variables_in(between(whole, ": ", "\n")), evidence_.variables);
    return true;
  }
  const bool had_tcp_context = evidence_.has_tcp_context;
  return read_connection(message) || is_first || had_tcp_context != evidence_.has_tcp_context;
}

// ucp_context_0 inter-node cfg#4 tag(srd/rdmap145s0:1 tcp/eth0)  ka(srd/rdmap145s0:1)
// ep_cfg[2]: tag(rc_verbs/rxe0:1), from a release that does not tell where the peer is
bool UcxLogReader::read_connection(std::string_view message) {
  const std::size_t number = std::min(message.find("cfg#"), message.find("ep_cfg["));
  if (number == std::string_view::npos) return false;
  const std::string_view name = message.substr(0, message.find(' ', number));
  if (mentions(name, "self ")) return false;
  // The lane that keeps a connection alive carries no data.
  const std::string_view features = message.substr(name.size());
  const std::vector<std::string> lanes =
      lanes_in(printable(features.substr(0, features.find(" ka(")), max_kept_line_bytes));
  if (lanes.empty()) return false;
  note_context(name, lanes);
  if (mentions(name, "intra-node ") ||
      (!mentions(name, "inter-node ") && std::ranges::any_of(lanes, is_local_lane))) {
    return read_local_connection(name, lanes);
  }

  std::vector<UcxConnection>& connections = evidence_.connections;
  const auto index = static_cast<std::size_t>(std::ranges::find(connections, lanes, &UcxConnection::lanes) -
                                              connections.begin());
  if (index == max_kept_connections) return false;
  if (connection_by_name_.size() < max_connection_names) {
    connection_by_name_[printable(name, max_kept_line_bytes)] = index;
  }
  if (index < connections.size()) return false;
  connections.push_back({.lanes = lanes});
  return true;
}

bool UcxLogReader::read_local_connection(std::string_view name, const std::vector<std::string>& lanes) {
  if (connection_by_name_.size() < max_connection_names)
    connection_by_name_[printable(name, max_kept_line_bytes)] = index_within_node;
  std::vector<std::string>& kept = evidence_.within_node.lanes;
  const std::size_t known = kept.size();
  for (const std::string& lane : lanes) {
    if (kept.size() < max_local_lanes && std::ranges::count(kept, lane) == 0) kept.push_back(lane);
  }
  evidence_.rdma_within_node = has_rdma_lane(evidence_.within_node);
  return kept.size() > known;
}

// A connection within the node starts out as one between nodes, so any RDMA lane clears its context.
void UcxLogReader::note_context(std::string_view connection, const std::vector<std::string>& lanes) {
  const bool over_rdma =
      std::ranges::any_of(lanes, mentions(connection, " inter-node ") ? is_fabric_lane : is_rdma_lane);
  const bool leaves_node = mentions(connection, " inter-node ") && std::ranges::any_of(lanes, is_tcp_lane);
  const std::string context = printable(take_word(connection), max_kept_line_bytes);
  if (!over_rdma && !leaves_node) return;
  if (context_has_rdma_.size() == max_connection_names && !context_has_rdma_.contains(context)) return;
  context_has_rdma_[context] |= over_rdma;
  evidence_.has_tcp_context =
      std::ranges::any_of(context_has_rdma_, [](const auto& entry) { return !entry.second; });
}

// A table's title has the connection and the operation, in two rows or in two cells of one. Its last row is
// for the largest messages:   | 19998..inf | (?) rendezvous zero-copy read from remote | srd/rdmap145s0:1 |
bool UcxLogReader::read_table_row(std::string_view row) {
  std::vector<std::string> cells = split(row.substr(1), '|');
  for (std::string& cell : cells) cell = std::string(trim(cell));
  if (cells.size() < 2) return false;
  cells.pop_back();
  if (mentions(cells[0], "cfg#")) {
    table_connection_ = cells[0];
    table_operation_ = cells.size() > 1 ? cells[1] : "";
    return false;
  }
  if (cells.size() == 1) table_operation_ = cells[0];
  const auto named = connection_by_name_.find(table_connection_);
  if (cells.size() != 3 || !cells[0].ends_with("..inf") || named == connection_by_name_.end()) return false;
  // Data that is not in one piece, and a send that the program forces to be eager, are copied on any fabric.
  const std::string_view operation = table_operation_;
  if (mentions(operation, "iov") || mentions(operation, "generic") || mentions(operation, "frag") ||
      !(mentions(cells[1], "rendezvous") || operation.starts_with("rendezvous"))) {
    return false;
  }
  const std::string_view source =
      between(operation, mentions(operation, " into ") ? " into " : " from ", " ");
  const std::string memory = printable(source.substr(0, source.find('/')), 16);
  const bool is_local = named->second == index_within_node;
  UcxConnection& connection = is_local ? evidence_.within_node : evidence_.connections[named->second];
  // Whether a peer can map GPU memory shows only once data moves. The tables before that are guesses.
  const bool is_nvlink = !is_local && !has_rdma_lane(connection) && has_fabric_lane(connection);
  if ((is_local || is_nvlink) && !operation.starts_with("rendezvous")) return false;
  if (is_nvlink && memory == "host") return false;
  std::string_view way = way_of(cells[1], cells[2]);
  if (is_local && way.empty()) way = "copy";
  auto& ways = connection.large_messages;
  if (way.empty() || memory.empty() || (ways.size() == max_memory_types && !ways.contains(memory)))
    return false;
  return keep_worse_way(ways, memory, way);
}

bool UcxLogReader::read_warning(std::string_view message) {
  std::vector<std::string>& warnings = evidence_.warnings;
  std::string warning = printable(message, max_kept_line_bytes);
  if (warnings.size() == max_kept_warnings || std::ranges::count(warnings, warning) > 0) return false;
  warnings.push_back(std::move(warning));
  return true;
}

bool keep_worse_way(std::map<std::string, std::string>& ways, const std::string& memory,
                    std::string_view way) {
  const auto rank = [](std::string_view one) { return std::ranges::find(large_message_ways, one); };
  const auto [entry, is_new] = ways.try_emplace(memory, way);
  if (rank(way) <= rank(entry->second)) return is_new;
  entry->second = way;
  return true;
}

void keep_ucx_variables(const Environment& variables, Environment& kept) {
  std::size_t bytes = 0;
  for (const auto& [name, value] : kept) bytes += name.size() + value.size();
  for (const auto& [name, value] : variables) {
    if (!is_profile_variable(name) || kept.contains(name)) continue;
    std::string shown = printable(unless_secret(name, value), 1024);
    if (bytes + name.size() + shown.size() > max_kept_variable_bytes) continue;
    bytes += name.size() + shown.size();
    kept.emplace(name, std::move(shown));
  }
}

std::string printable(std::string_view words, std::size_t limit) {
  std::string kept(words.substr(0, limit));
  std::ranges::replace_if(
      kept, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return kept;
}

std::string_view transport_of(std::string_view lane) {
  return lane.substr(0, lane.find('/'));
}

bool is_rdma_lane(std::string_view lane) {
  return transport_of(lane) == "srd" || lane.starts_with("rc_") || lane.starts_with("dc_") ||
         lane.starts_with("ud_") || lane.starts_with("gga_");
}

bool has_rdma_lane(const UcxConnection& connection) {
  return std::ranges::any_of(connection.lanes, is_rdma_lane);
}

bool is_fabric_lane(std::string_view lane) {
  return is_rdma_lane(lane) || transport_of(lane) == "cuda_ipc";
}

bool has_fabric_lane(const UcxConnection& connection) {
  return std::ranges::any_of(connection.lanes, is_fabric_lane);
}

bool has_tcp_alone(const UcxEvidence& evidence) {
  const auto has_tcp = [](const UcxConnection& one) { return std::ranges::any_of(one.lanes, is_tcp_lane); };
  return std::ranges::any_of(evidence.connections, has_tcp) &&
         std::ranges::none_of(evidence.connections, has_fabric_lane);
}

}  // namespace presto
