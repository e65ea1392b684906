#include "common/presto/value_forms.hpp"

#include <algorithm>
#include <cctype>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/presto/data_size.hpp"

namespace presto {
namespace {

enum class Form { size, bytes, count, positive, percent, duration, boolean };

struct KeyForms {
  Engine engine;
  Form form;
  std::string_view keys;  // a * stands for any start
};

// Native: presto_cpp/main/common/Configs.cpp of prestodb/presto at e32e754, and cudf/exec/ToCudf.cpp of Velox
// at 4d16851. rapidsai/velox-testing at 3805787 shows the sizes of the exchange, which are newer. Java: the
// Config classes of Presto 0.284. The first row that has a key holds.
constexpr KeyForms key_forms[] = {
    {Engine::native, Form::size,
     "query.max-memory-per-node task.max-partial-aggregation-memory sink.max-buffer-size "
     "exchange.max-buffer-size exchange.max-response-size driver.max-page-partitioning-buffer-size "
     "shared-arbitrator.reserved-capacity *memory-pool-initial-capacity *memory-pool-reserved-capacity "
     "*memory-pool-min-free-capacity *memory-pool-min-reclaim-bytes *-capacity-limit"},
    {Engine::native, Form::bytes,
     "local-exchange.max-buffer-size local-exchange.max-partition-buffer-size max-spill-bytes "
     "async-cache-min-ssd-savable-bytes shuffle.local.max-partition-bytes "
     "http-server.max-response-allocate-bytes"},
    {Engine::native, Form::positive, "system-memory-gb task.max-drivers-per-task"},
    {Engine::native, Form::percent, "cudf.memory_percent"},
    {Engine::native, Form::count,
     "*-gb shutdown-onset-sec largest-size-class-pages "
     "cudf.batch_size_min_threshold cudf.batch_size_max_threshold cudf.partitioned_output_batch_rows"},
    {Engine::native, Form::duration,
     "exchange.http-client.request-timeout exchange.http-client.connect-timeout exchange.max-error-duration "
     "async-cache-persistence-interval shared-arbitrator.max-memory-arbitration-time"},
    {Engine::native, Form::boolean,
     "*enabled use-mmap-allocator exchange.http-client.enable-connection-pool cudf.exchange "
     "cudf.intra_node_exchange cudf.allow_cpu_fallback ucxx.error_handling ucxx.blocking_polling "
     "ucxx.blocking_progress"},
    {Engine::java, Form::size,
     "*max-memory *max-total-memory *memory-per-node *headroom-per-node *spill-per-node *max-buffer-size "
     "*max-response-size *broadcast-table-size *aggregation-memory *index-memory *max-output-size"},
    {Engine::java, Form::count, "task.max-drivers-per-task query.max-history query.max-stage-count"},
    {Engine::java, Form::duration,
     "query.client.timeout query.max-execution-time query.max-run-time query.min-expire-age "
     "query-manager.required-workers-max-wait *http-client.request-timeout *http-client.connect-timeout"},
    {Engine::java, Form::boolean, "*enabled coordinator node-scheduler.include-coordinator"},
};

std::optional<Form> form_of(const std::string& key, Engine engine) {
  const auto is_key = [&](const std::string& name) {
    return name.starts_with('*') ? key.ends_with(name.substr(1)) : key == name;
  };
  for (const KeyForms& row : key_forms) {
    if (row.engine == engine && std::ranges::any_of(split(row.keys, ' '), is_key)) return row.form;
  }
  return std::nullopt;
}

// Nothing if the value has no single meaning.
std::optional<std::string> in_form(Form form, std::string value) {
  const std::size_t digits = std::min(value.find_first_not_of("0123456789."), value.size());
  const std::string number = value.substr(0, digits);
  const std::string unit(trim(std::string_view(value).substr(digits)));
  const bool is_number = parse_decimal(number) && !number.ends_with('.');
  const std::optional<double> megabytes = is_number ? megabytes_in(value) : std::nullopt;
  switch (form) {
    case Form::size: {
      if (!megabytes || (unit.empty() && *megabytes > 0)) return std::nullopt;
      // Java, and Velox before 2025, know only B, kB, MB, GB, TB and PB.
      const char prefix = unit.empty() ? 'B' : static_cast<char>(std::toupper(unit[0]));
      return number + (prefix == 'B' ? "" : std::string(1, prefix == 'K' ? 'k' : prefix)) + 'B';
    }
    case Form::bytes:
      if (megabytes) return text("{:.0f}", *megabytes * (1U << 20U));
      break;
    case Form::count:
    case Form::positive:
    case Form::percent: {
      const std::int64_t whole = parse_integer(value).value_or(-1);
      if (whole >= (form == Form::positive ? 1 : 0) && (form != Form::percent || whole <= 100)) return value;
      break;
    }
    case Form::duration:
      if (is_number && is_among(unit, "ns us ms s m h d")) return number + unit;
      break;
    case Form::boolean:
      std::ranges::transform(value, value.begin(), [](unsigned char c) { return std::tolower(c); });
      if (is_among(value, "true t yes y on 1")) return "true";
      if (is_among(value, "false f no n off 0")) return "false";
  }
  return std::nullopt;
}

const char* example_of(Form form) {
  if (form == Form::count) return "a whole number with no unit";
  if (form == Form::positive) return "a whole number above 0 with no unit";
  if (form == Form::percent) return "a whole number up to 100";
  if (form == Form::duration) return "a number and a unit, such as 30s or 5m";
  return form == Form::boolean ? "true or false" : "a number and a unit, such as 512MB or 1.5GB";
}

}  // namespace

std::string as_server_reads(const std::string& value, const Environment& variables) {
  const bool is_variable = value.starts_with("${") && value.ends_with('}');
  const auto known = is_variable ? variables.find(value.substr(2, value.size() - 3)) : variables.end();
  return known != variables.end() ? known->second : value;
}

Findings settle_values(Properties& config, Engine engine, const std::string& path,
                       const Environment& variables) {
  Findings findings;
  for (PropertyLine& line : config.lines) {
    const std::optional<Form> form = form_of(line.key, engine);
    const std::string value = as_server_reads(line.value, variables);
    if (!form || line.is_faulty || value.find("${") != std::string::npos) continue;
    if (const std::optional<std::string> settled = in_form(*form, value)) {
      if (*settled != value) line.value = *settled;
      continue;
    }
    const bool is_amount = *form != Form::duration && *form != Form::boolean;
    findings +=
        make_finding(is_amount ? Code::template_size_invalid : Code::template_value_misread,
                     text("{}:{}: {} cannot be '{}'", path, line.number, line.key, value.substr(0, 40)),
                     text("Write {}, or leave the key out.", example_of(*form)));
  }
  return findings;
}

}  // namespace presto
