#include "common/system/counter_files.hpp"

#include <charconv>
#include <initializer_list>

#include <cstdlib>
#include "common/model/port_errors.hpp"
#include "common/model/rail_name.hpp"
#include "common/system/files.hpp"

namespace presto {
namespace {

struct CounterFile {
  const char* path;
  std::uint64_t unit = 1;
};

std::optional<std::uint64_t> first_counter(const std::string& folder,
                                           std::initializer_list<CounterFile> files) {
  for (const CounterFile& file : files) {
    const std::string digits = read_attribute(folder + '/' + file.path);
    std::uint64_t value = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec == std::errc()) {
      return value * file.unit;
    }
  }
  return std::nullopt;
}

}  // namespace

RailCounters read_rail_traffic(const std::string& rail) {
  const std::string port = parse_rail_name(rail).port_folder();
  // InfiniBand's standard counters count data in words of 4 bytes. EFA's recv_bytes would miss RDMA.
  return {
      .received_bytes = first_counter(port, {{"counters/port_rcv_data", 4}, {"hw_counters/rx_bytes"}}),
      .sent_bytes = first_counter(port, {{"counters/port_xmit_data", 4}, {"hw_counters/tx_bytes"}}),
      .received_packets = first_counter(
          port, {{"counters/port_rcv_packets"}, {"hw_counters/rx_pkts"}, {"hw_counters/rcvd_pkts"}}),
      .sent_packets = first_counter(
          port, {{"counters/port_xmit_packets"}, {"hw_counters/tx_pkts"}, {"hw_counters/sent_pkts"}}),
  };
}

RailCounters read_rail_counters(const std::string& rail) {
  RailCounters counters = read_rail_traffic(rail);
  const std::string port = parse_rail_name(rail).port_folder();
  for (const ErrorCounter& counter : error_counters()) {
    if (const auto count = first_counter(port + '/' + counter.folder, {{counter.name}}))
      counters.errors[counter.name] = *count;
  }
  counters.seconds =
      std::chrono::floor<std::chrono::seconds>(std::chrono::steady_clock::now().time_since_epoch()).count();
  return counters;
}

bool is_rail_up(const std::string& rail) {
  return read_attribute(parse_rail_name(rail).port_folder() + "/state").find("ACTIVE") != std::string::npos;
}

double read_rail_rate(const std::string& rail) {
  return std::strtod(read_attribute(parse_rail_name(rail).port_folder() + "/rate").c_str(), nullptr);
}

RailCounters read_interface_counters(const std::string& interface) {
  constexpr std::size_t first_sent_column = 8;
  for (const std::string& line : split(read_file("/proc/self/net/dev", 1U << 22U).value_or(""), '\n')) {
    if (!trim(line).starts_with(interface + ':')) continue;
    std::vector<std::uint64_t> columns;
    for (const std::string& word : split(std::string_view(line).substr(line.find(':') + 1), ' ')) {
      if (word.empty()) continue;
      columns.push_back(static_cast<std::uint64_t>(parse_integer(word).value_or(0)));
    }
    if (columns.size() < first_sent_column + 2) break;
    return {columns[0], columns[first_sent_column], columns[1], columns[first_sent_column + 1]};
  }
  return {};
}

}  // namespace presto
