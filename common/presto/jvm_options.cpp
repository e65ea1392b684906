#include "common/presto/jvm_options.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/presto/data_size.hpp"
#include "common/presto/plain_text.hpp"
#include "common/presto/properties.hpp"

namespace presto {
namespace {

constexpr std::array<std::string_view, 4> heap_options{"-Xmx", "-XX:MaxHeapSize=", "-Xms",
                                                       "-XX:InitialHeapSize="};
constexpr std::string_view percentage_option = "-XX:MaxRAMPercentage=";

// The JVM takes neither a fraction nor "GB".
bool is_jvm_size(std::string_view size) {
  if (!size.empty() && std::string_view("kKmMgGtT").find(size.back()) != std::string_view::npos)
    size.remove_suffix(1);
  return parse_integer(size).value_or(-1) >= 0;
}

}  // namespace

JvmOptions::JvmOptions(std::string_view bytes, const std::string& name) {
  for (const std::string plain = plain_text(bytes); const std::string_view line : lines_of(plain)) {
    lines_.emplace_back(line);
    read_option(std::string(trim(line)), text("{}:{}", name, lines_.size()));
  }
}

void JvmOptions::read_option(const std::string& option, const std::string& where) {
  const auto refuse = [&](const char* fix) {
    findings_ +=
        make_finding(Code::template_size_invalid, text("{}: the JVM cannot read {}", where, option), fix);
  };
  const auto start =
      std::ranges::find_if(heap_options, [&](auto known) { return option.starts_with(known); });
  if (option.starts_with('#')) return;
  if (holds_placeholder(option)) {
    findings_ += unfilled_placeholder(where);
  } else if (option.starts_with(percentage_option)) {
    percentage_ = parse_decimal(option.substr(percentage_option.size()));
    if (!percentage_ || *percentage_ > 100) refuse("Write a number up to 100, such as 70.0.");
  } else if (start != heap_options.end() && !is_jvm_size(option.substr(start->size()))) {
    refuse("Write a whole number and one letter, such as 512m or 16g.");
  } else if (start != heap_options.end()) {
    heap_sizes_.push_back({option, megabytes_in(option.substr(start->size())).value_or(0)});
    if (start < heap_options.begin() + 2) largest_heap_mb_ = heap_sizes_.back().megabytes;
  }
}

bool JvmOptions::has(std::string_view start) const {
  return std::ranges::any_of(lines_, [&](const std::string& line) { return trim(line).starts_with(start); });
}

std::string JvmOptions::str() const {
  return join(lines_, "\n") + '\n';
}

void JvmOptions::default_temporary_folder(const std::string& folder) {
  if (!has("-Djava.io.tmpdir=")) lines_.push_back("-Djava.io.tmpdir=" + folder);
}

void JvmOptions::default_heap(std::int64_t memory_mb, std::int64_t heap_mb) {
  if (largest_heap_mb_ || has("-XX:MaxRAM=")) return;
  double heap = percentage_ ? std::floor(static_cast<double>(memory_mb) * *percentage_ / 100)
                            : static_cast<double>(heap_mb);
  // A JVM does not start with -Xms above -Xmx.
  for (const HeapSize& first : heap_sizes_) heap = std::max(heap, std::ceil(first.megabytes));
  lines_.push_back(text("-Xmx{:.0f}m", heap));
  largest_heap_mb_ = heap;
}

void JvmOptions::forget_heap() {
  std::erase_if(lines_, [](const std::string& line) {
    const auto starts = [&](std::string_view start) { return trim(line).starts_with(start); };
    return starts("-XX:MaxRAM") || std::ranges::any_of(heap_options, starts);
  });
  heap_sizes_.clear();
  largest_heap_mb_.reset();
  percentage_.reset();
}

}  // namespace presto
