#include "common/record_files/record_files.hpp"

#include <cerrno>
#include <exception>
#include <filesystem>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/record/ucx_log.hpp"
#include "common/run_folder/run_folder.hpp"
#include "common/system/files.hpp"

namespace presto {

bool save_node_record(int record_folder, const NodeRecord& record) {
  return write_whole_file(record_folder, record.node + ".json", render_node_record(record),
                          IfPresent::replace);
}

RecordListing list_records(const std::string& record_folder) {
  constexpr std::string_view suffix = ".json";
  RecordListing listing;
  for (const std::string& name : list_folder(record_folder)) {
    if (name.starts_with('.')) continue;
    if (const auto node = node_of_end_mark(name)) listing.ended.insert(*node);
    if (name.ends_with(suffix)) listing.nodes.push_back(name.substr(0, name.size() - suffix.size()));
  }
  return listing;
}

StoredRecords read_node_records(const std::string& record_folder, const std::vector<std::string>& nodes) {
  StoredRecords stored;
  for (const std::string& node : nodes) {
    const std::string path = text("{}/{}.json", record_folder, node);
    try {
      NodeRecord record = parse_node_record(read_run_file(path));
      if (record.node != node) throw std::invalid_argument("it is the record of " + record.node);
      stored.nodes.push_back(std::move(record));
    } catch (const std::exception&) {
      stored.findings += unreadable_run_file(path);
    }
  }
  return stored;
}

std::ifstream open_run_file(const std::string& path) {
  if (!std::filesystem::is_regular_file(path)) throw std::runtime_error("it is not a regular file");
  std::ifstream file(path);
  if (!file) throw std::runtime_error(describe_errno(errno));
  return file;
}

void read_kept_queries(const std::string& path, KeptQueries& kept) {
  std::ifstream file = open_run_file(path);
  constexpr int max_damaged_lines = 100;
  std::exception_ptr damage;
  int damaged = 0;
  for (std::string line; damaged < max_damaged_lines && std::getline(file, line) && !file.eof();) {
    try {
      if (!trim(line).empty()) kept.add_line(line);
    } catch (const std::exception&) {
      if (damaged++ == 0) damage = std::current_exception();
    }
  }
  if (damage) std::rethrow_exception(damage);
}

Finding unreadable_run_file(const std::string& path) {
  std::string why;
  try {
    throw;
  } catch (const std::exception& fault) {
    why = fault.what();
  }
  // The JSON library begins with its own code, and ends with bytes of the file.
  if (why.starts_with("[json.")) why = "it is damaged: " + why.substr(why.find(' ') + 1);
  why = printable(why.substr(0, why.find("; last read")), 160);
  return make_finding(Code::run_file_unreadable, text("cannot read {}: {}", path, why),
                      "Restore the file from a copy. What it held is shown as unknown.");
}

std::string read_run_file(const std::string& path) {
  constexpr std::size_t max_run_file_bytes = std::size_t{64} << 20U;
  auto bytes = read_file(path, max_run_file_bytes);
  if (!bytes) throw std::runtime_error(errno == EINVAL ? "it is not a regular file" : describe_errno(errno));
  return std::move(*bytes);
}

}  // namespace presto
