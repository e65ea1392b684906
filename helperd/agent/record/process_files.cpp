#include "helperd/agent/record/process_files.hpp"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <set>

#include "common/base/format.hpp"
#include "common/base/ip_address.hpp"
#include "common/base/strings.hpp"
#include "common/record/node_record.hpp"
#include "common/system/files.hpp"

namespace presto {
namespace {

std::string read_process_file(pid_t process, std::string_view name) {
  constexpr std::size_t max_process_file_bytes = std::size_t{32} << 20U;
  return read_file(text("/proc/{}/{}", process, name), max_process_file_bytes).value_or("");
}

std::string read_process_link(pid_t process, std::string_view name) {
  std::error_code gone;
  return std::filesystem::read_symlink(text("/proc/{}/{}", process, name), gone);
}

std::vector<std::string> columns_of(std::string_view line) {
  std::vector<std::string> columns = split(line, ' ');
  std::erase(columns, "");
  return columns;
}

std::uint64_t leading_number(std::string_view digits, int base = 10) {
  std::uint64_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number, base);
  return number;
}

// The rest of the line after `label`.
std::string_view value_after(std::string_view lines, std::string_view label) {
  const std::size_t at = lines.find(label);
  if (at == std::string_view::npos) return {};
  lines.remove_prefix(at + label.size());
  return trim(lines.substr(0, lines.find('\n')));
}

// "0B0200C0:2713": words of 32 bits in the machine's byte order, then the port.
std::string socket_of_kernel_form(std::string_view form) {
  constexpr std::size_t word_digits = 8;
  const std::string_view digits = form.substr(0, form.find(':'));
  IpAddress address{.is_v6 = digits.size() > word_digits};
  for (std::size_t i = 0; i < 4 && i * word_digits < digits.size(); ++i) {
    const auto word =
        static_cast<std::uint32_t>(leading_number(digits.substr(i * word_digits, word_digits), 16));
    std::memcpy(&address.bytes.at(i * sizeof word), &word, sizeof word);
  }
  return socket_name(address.str(), static_cast<int>(leading_number(value_after(form, ":"), 16)));
}

}  // namespace

std::optional<ProcessStat> stat_of_process(pid_t process) {
  const std::string line = read_process_file(process, "stat");
  const std::vector<std::string> columns = columns_of(std::string_view(line).substr(line.rfind(')') + 1));
  // By the numbers of proc(5). The first two columns end with the bracket.
  const auto column = [&](std::size_t number) { return leading_number(columns[number - 3]); };
  if (columns.size() < 22) return std::nullopt;
  constexpr std::uint64_t forked_without_exec = 0x40;
  return ProcessStat{.parent = static_cast<pid_t>(column(4)),
                     .is_stopped = columns.front() == "T",
                     .has_own_program = (column(9) & forked_without_exec) == 0,
                     .cpu_ms = (column(14) + column(15) + column(16) + column(17)) * 1000 /
                               static_cast<std::uint64_t>(::sysconf(_SC_CLK_TCK)),
                     .resident_bytes = column(24) * static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE))};
}

ProcessStatus status_of_process(pid_t process) {
  const std::string lines = read_process_file(process, "status");
  return {.peak_resident_bytes = leading_number(value_after(lines, "\nVmHWM:")) * 1024,
          .huge_page_bytes = leading_number(value_after(lines, "\nHugetlbPages:")) * 1024,
          .cpus = std::string(value_after(lines, "\nCpus_allowed_list:"))};
}

Environment environment_of_process(pid_t process) {
  std::vector<std::string> entries = split(read_process_file(process, "environ"), '\0');
  std::erase(entries, "");
  return parse_environment(c_strings(entries).data());
}

std::string program_of_process(pid_t process) {
  return read_process_link(process, "exe");
}

std::string ucx_library_of_process(pid_t process) {
  for (const std::string& line : split(read_process_file(process, "maps"), '\n')) {
    // A Python wheel renames it to libucp-HASH.so.
    if (line.find("/libucp.so") == std::string::npos && line.find("/libucp-") == std::string::npos) continue;
    return line.substr(line.find('/'));
  }
  return {};
}

// 7f3c bind:0 anon=512 dirty=512 N0=500 N1=12 kernelpagesize_kB=4
void add_memory_by_numa_node(pid_t process, std::map<std::string, std::uint64_t>& bytes) {
  for (const std::string& line : split(read_process_file(process, "numa_maps"), '\n')) {
    const auto has = [&](const char* part) { return line.find(part) != std::string::npos; };
    if (has(" file=") && !has(" huge ") && !has(" file=/SYSV") && !has(" file=/dev/shm/")) continue;
    const std::uint64_t page_bytes = leading_number(value_after(line, " kernelpagesize_kB=")) * 1024;
    for (const std::string& column : columns_of(line)) {
      const std::size_t equals = column.find('=');
      if (!column.starts_with('N') || equals == std::string::npos) continue;
      bytes[column.substr(1, equals - 1)] += leading_number(value_after(column, "=")) * page_bytes;
    }
  }
}

std::vector<std::string> tcp_peers_of_process(pid_t process) {
  std::set<std::string> own;
  for (const std::string& number : list_folder(text("/proc/{}/fd", process))) {
    own.insert(read_process_link(process, "fd/" + number));
  }
  std::vector<std::string> peers;
  for (const char* table : {"net/tcp", "net/tcp6"}) {
    for (const std::string& line : split(read_process_file(process, table), '\n')) {
      const std::vector<std::string> columns = columns_of(line);
      const bool is_established = columns.size() > 9 && columns[3] == "01";
      if (is_established && own.contains(text("socket:[{}]", columns[9]))) {
        peers.push_back(socket_of_kernel_form(columns[2]));
      }
    }
  }
  return peers;
}

std::map<pid_t, std::vector<pid_t>> ProcessTrees::by_root(const std::vector<pid_t>& roots) {
  std::set<pid_t> alive;
  for (const std::string& name : list_folder("/proc")) {
    if (const auto process = parse_integer(name)) alive.insert(static_cast<pid_t>(*process));
  }
  std::erase_if(roots_, [&](const auto& known) { return !alive.contains(known.first); });
  for (const pid_t root : roots) {
    if (std::exchange(roots_[root], root) == root) continue;
    // What was taken for no root's may be this one's.
    std::erase_if(roots_, [](const auto& known) { return known.second == 0; });
  }
  std::map<pid_t, std::vector<pid_t>> trees;
  for (const pid_t process : alive) {
    if (const pid_t root = root_of(process); root != 0) trees[root].push_back(process);
  }
  return trees;
}

pid_t ProcessTrees::root_of(pid_t process, int depth) {
  constexpr int max_ancestors = 256;
  if (const auto known = roots_.find(process); known != roots_.end()) return known->second;
  const pid_t parent = stat_of_process(process).value_or(ProcessStat{}).parent;
  const pid_t root = parent > 1 && depth < max_ancestors ? root_of(parent, depth + 1) : 0;
  return roots_[process] = root;
}

}  // namespace presto
