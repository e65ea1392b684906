#include "common/protocol/messages.hpp"

#include <algorithm>
#include <limits>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/model/ports.hpp"
#include "common/model/request.hpp"
#include "common/worker/ucx_profile.hpp"

namespace presto {

PRESTO_JSON_FIELDS(RailHealth, rail, findings)
PRESTO_JSON_FIELDS(LaunchAnswer, http_ports, inventory, site, health)
PRESTO_JSON_FIELDS(LeaseHolder, job_id, step_id, user_id, since)
PRESTO_JSON_FIELDS(LeaseStatus, http_ports, holder)
PRESTO_JSON_FIELDS(DaemonCounters, launches, launches_refused, bad_requests, connections_dropped, discoveries,
                   probes)
PRESTO_JSON_FIELDS(HistoryEntry, time, code, severity, job_id, step_id, user_id, message)
PRESTO_JSON_FIELDS(StatusAnswer, version, started, config, findings, inventory, site, health, checked, leases,
                   counters, history)

namespace {

constexpr int highest_http_port = highest_port - ucx_port_offset;
constexpr std::int64_t max_id_set_work = 4'000'000;

std::string encode_message(const char* kind, Json body) {
  Json message{{"protocol", protocol_version}};
  message[kind] = std::move(body);
  return dump_json(message) + '\n';
}

// nlohmann-json would wrap or round a number to make it fit.
template <typename Number>
Number number_field(const Json& object, const char* name, Number lowest = 0,
                    Number highest = std::numeric_limits<Number>::max()) {
  const Json& field = object.at(name);
  if (!field.is_number_unsigned() || std::cmp_less(field.get<std::uint64_t>(), lowest) ||
      std::cmp_greater(field.get<std::uint64_t>(), highest)) {
    throw std::out_of_range(text("{} must be a whole number from {} to {}", name, lowest, highest));
  }
  return field.get<Number>();
}

Json decode_message(std::string_view bytes, std::size_t limit) {
  if (bytes.size() > limit) throw std::length_error(text("it is longer than {} bytes", limit));
  Json message = parse_json(bytes);
  if (const int theirs = number_field<int>(message, "protocol"); theirs != protocol_version) {
    throw Refusal(
        make_finding(Code::daemon_version,
                     text("presto-helperd and its caller differ in protocol version ({} and {})",
                          std::min(theirs, protocol_version), std::max(theirs, protocol_version)),
                     "Install one release of spank-presto on the node, and restart presto-helperd."));
  }
  return message;
}

// A parser's complaint quotes its input.
std::string brief_cause(const std::exception& failure) {
  return std::string(std::string_view(failure.what()).substr(0, 200));
}

LaunchQuery launch_query_from(const Json& body) {
  LaunchQuery query{.job_id = number_field<std::uint32_t>(body, "job_id"),
                    .step_id = number_field<std::uint32_t>(body, "step_id"),
                    .user_id = number_field<std::uint32_t>(body, "user_id"),
                    .slots = number_field(body, "slots", 1, max_workers_per_node)};
  if (body.contains("base_port"))
    query.base_port = number_field(body, "base_port", lowest_port, highest_port);
  return query;
}

// It goes into the admin's log and terminal, and must fit a request even if every letter is escaped.
std::string plain_and_brief(const std::string& words) {
  constexpr std::size_t most_letters = 300;
  return in_plain_ascii(words.substr(0, most_letters));
}

// Only a code of the table, which also bounds the metrics' labels.
BlameQuery blame_query_from(const Json& body) {
  const auto sent = body.at("finding").get<Finding>();
  if (sent.code == Code::of_later_release || sent.severity == Severity::note)
    throw std::invalid_argument("it tells of no known fault");
  return {number_field<std::uint32_t>(body, "job_id"), number_field<std::uint32_t>(body, "step_id"),
          make_finding(sent.code, sent.severity, plain_and_brief(sent.message), "")};
}

// The 7 bytes of "0-65535" become 256 KiB as an IdSet, so the cap on an answer's size does not bound this.
std::int64_t id_set_work(const Json& value) {
  std::int64_t work = 0;
  if (value.is_structured()) {
    for (const Json& member : value) work += id_set_work(member);
  } else if (value.is_string()) {
    std::int64_t ids = 0;
    for (const std::string& piece : split(trim(value.get_ref<const std::string&>()), ',')) {
      const std::vector<std::string> ends = split(piece, '-');
      if (ends.empty()) break;
      const auto first = parse_integer(ends.front());
      const auto last = parse_integer(ends.back());
      if (!first || !last || *first > *last || *last > IdSet::max_id) break;
      ids += *last - *first + 1;
      work += ids;
    }
  }
  return work;
}

template <typename Answer>
Answer parse_answer(std::string_view bytes, const char* kind) {
  try {
    const Json message = decode_message(bytes, max_answer_bytes);
    if (message.contains("refusal")) {
      const auto sent = message.at("refusal").get<Finding>();
      throw Refusal(Finding{
          .code = sent.code, .message = sent.message, .fix = sent.fix, .later_code = sent.later_code});
    }
    const Json& body = message.at(kind);
    if (id_set_work(body.at("inventory")) > max_id_set_work)
      throw std::length_error("it lists too many CPUs");
    return body.get<Answer>();
  } catch (const Refusal&) {
    throw;
  } catch (const std::exception& failure) {
    refuse_answer(brief_cause(failure));
  }
}

void check_leased_ports(const std::vector<int>& ports, const LaunchQuery& query) {
  if (std::cmp_not_equal(ports.size(), query.slots)) refuse_answer("it has not one port for each slot");
  int least = query.base_port.value_or(lowest_port);
  for (const int port : ports) {
    if (port < least || port > highest_http_port || (query.base_port && port != least)) {
      refuse_answer(text("it leases port {}", port));
    }
    least = port + port_stride;
  }
}

}  // namespace

Findings findings_of(const std::vector<RailHealth>& health) {
  Findings findings;
  for (const RailHealth& rail : health) findings += rail.findings;
  return merge_findings(std::move(findings));
}

// By hand, so that the plugin needs no JSON library.
std::string encode_launch_query(const LaunchQuery& query) {
  return text(R"({{"protocol":{},"launch":{{"job_id":{},"step_id":{},"user_id":{},"slots":{}{}}}}})"
              "\n",
              protocol_version, query.job_id, query.step_id, query.user_id, query.slots,
              query.base_port ? text(R"(,"base_port":{})", *query.base_port) : "");
}

std::string encode_query(const HelperQuery& query) {
  if (const auto* blame = std::get_if<BlameQuery>(&query)) {
    const Finding& found = blame->finding;
    const Finding brief{
        .code = found.code, .severity = found.severity, .message = plain_and_brief(found.message)};
    return encode_message("blame",
                          {{"job_id", blame->job_id}, {"step_id", blame->step_id}, {"finding", brief}});
  }
  const auto* status = std::get_if<StatusQuery>(&query);
  return status != nullptr ? encode_message("status", {{"recheck", status->recheck}})
                           : encode_launch_query(std::get<LaunchQuery>(query));
}

std::string encode_answer(const LaunchAnswer& answer) {
  return encode_message("launch", answer);
}

std::string encode_answer(const StatusAnswer& answer) {
  return encode_message("status", answer);
}

std::string encode_receipt() {
  return encode_message("blame", Json::object());
}

std::string encode_refusal(const Finding& finding) {
  return encode_message("refusal", finding);
}

HelperQuery parse_query(std::string_view bytes) {
  try {
    const Json message = decode_message(bytes, max_request_bytes);
    if (message.contains("launch")) return launch_query_from(message.at("launch"));
    if (message.contains("blame")) return blame_query_from(message.at("blame"));
    if (message.contains("status"))
      return StatusQuery{.recheck = message.at("status").value("recheck", false)};
    throw std::invalid_argument("it asks for neither launch nor status");
  } catch (const Refusal&) {
    throw;
  } catch (const std::exception& failure) {
    throw Refusal(make_finding(Code::request_invalid,
                               "presto-helperd cannot read the request: " + brief_cause(failure),
                               "Ask it through srun or presto-slots of the same release."));
  }
}

LaunchAnswer parse_launch_answer(std::string_view bytes, const LaunchQuery& query) {
  auto answer = parse_answer<LaunchAnswer>(bytes, "launch");
  check_leased_ports(answer.http_ports, query);
  // These go into every user's environment.
  for (const auto& [layer, variables] : answer.site.ucx_profiles) {
    for (const auto& [name, value] : variables) {
      if (!is_profile_variable(name)) refuse_answer("its UCX profile sets a variable that is not UCX's");
    }
  }
  return answer;
}

StatusAnswer parse_status_answer(std::string_view bytes) {
  return parse_answer<StatusAnswer>(bytes, "status");
}

void refuse_answer(const std::string& fault) {
  throw Refusal(
      make_finding(Code::daemon_answer_invalid, "presto-helperd's answer makes no sense: " + fault,
                   "Ask the admin to run presto-slots doctor on the node and restart presto-helperd."));
}

}  // namespace presto
