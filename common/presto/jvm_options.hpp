// A Java server's jvm.config: one option a line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/model/finding.hpp"

namespace presto {

inline constexpr const char* jvm_file = "jvm.config";

class JvmOptions {
 public:
  struct HeapSize {
    std::string option;
    double megabytes = 0;
  };

  // `name` is for findings.
  JvmOptions(std::string_view bytes, const std::string& name);

  const Findings& findings() const { return findings_; }
  const std::vector<HeapSize>& heap_sizes() const { return heap_sizes_; }  // first and largest
  std::optional<double> largest_heap_mb() const { return largest_heap_mb_; }
  std::string str() const;

  // The JVMs of two users would otherwise both want /tmp/presto.
  void default_temporary_folder(const std::string& folder);

  // Adds -Xmx unless there is a largest heap. A JVM would take -XX:MaxRAMPercentage of the whole node, so
  // here it is taken of `memory_mb`.
  void default_heap(std::int64_t memory_mb, std::int64_t heap_mb);

  // Takes out every option that sizes the heap.
  void forget_heap();

 private:
  void read_option(const std::string& option, const std::string& where);
  bool has(std::string_view start) const;

  std::vector<std::string> lines_;
  Findings findings_;
  std::vector<HeapSize> heap_sizes_;
  std::optional<double> largest_heap_mb_;
  std::optional<double> percentage_;
};

}  // namespace presto
