#include "helperd/client/statement_client.hpp"

#include <pwd.h>
#include <strings.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "common/base/environment.hpp"
#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/model/http_uri.hpp"
#include "helperd/client/session_variables.hpp"

namespace presto {
namespace {

constexpr int most_tries = 4;

enum class Change { set, clear, add, remove };

// What a header of an answer does to one of the next request. Both begin with "X-Presto-".
struct SessionHeader {
  const char* received;
  const char* sent;
  Change change;
};

constexpr std::array<SessionHeader, 11> session_headers{{
    {"Set-Catalog", "Catalog", Change::set},
    {"Set-Schema", "Schema", Change::set},
    {"Set-Session", "Session", Change::add},
    {"Clear-Session", "Session", Change::remove},
    {"Set-Role", "Role", Change::add},
    {"Added-Prepare", "Prepared-Statement", Change::add},
    {"Deallocated-Prepare", "Prepared-Statement", Change::remove},
    {"Added-Session-Functions", "Session-Function", Change::add},
    {"Removed-Session-Function", "Session-Function", Change::remove},
    {"Started-Transaction-Id", "Transaction-Id", Change::set},
    {"Clear-Transaction-Id", "Transaction-Id", Change::clear},
}};

std::string_view entry_name(std::string_view entry) {
  return trim(entry.substr(0, entry.find('=')));
}

// The coordinator's rule would turn the exchange on for any SELECT that does not say otherwise.
std::vector<std::string> session_for(StatementKind kind, std::vector<std::string> entries) {
  const auto is_exchange = [](const std::string& entry) {
    return entry_name(entry) == cudf_exchange_property;
  };
  if (kind != StatementKind::data && std::erase_if(entries, is_exchange) > 0 &&
      kind == StatementKind::query_of_metadata) {
    entries.push_back(text("{}=false", cudf_exchange_property));
  }
  return entries;
}

// Throws std::exception if it is no page of results.
std::optional<std::string> failure_in(const Json& page) {
  const Json error = page.value("error", Json());
  if (!error.is_null()) return error.value("message", "the query has failed");
  const std::string state = page.value(Json::json_pointer("/stats/state"), "FINISHED");
  if (state == "FAILED") return "the query has failed";
  if (state != "FINISHED" && !page.value("nextUri", Json()).is_string())
    return text("the answers end while the query is {:.20}", state);
  const auto rows = page.find("data");
  if (rows != page.end() && !rows->is_null() &&
      !(rows->is_array() && std::ranges::all_of(*rows, &Json::is_array)))
    throw std::invalid_argument("its data are no rows");
  return std::nullopt;
}

std::string own_user_name() {
  const passwd* user = ::getpwuid(::getuid());
  return user != nullptr ? user->pw_name : std::to_string(::getuid());
}

}  // namespace

// A server starts a transaction only for a client that names one, if only as NONE.
StatementClient::StatementClient(std::string root, const std::string& session, std::chrono::seconds call_time)
    : root_(std::move(root)),
      call_time_(call_time),
      plain_{{"User", own_user_name()}, {"Transaction-Id", "NONE"}},
      lists_{{"Session", split(session, ',')}} {}

void StatementClient::name_statements(std::string name) {
  plain_["Client-Info"] = in_plain_ascii(std::move(name));
}

void StatementClient::take_header(const std::string& line) {
  for (const auto& [received, sent, change] : session_headers) {
    const std::string start = text("X-Presto-{}:", received);
    if (::strncasecmp(line.c_str(), start.c_str(), start.size()) != 0) continue;
    const std::string value(trim(std::string_view(line).substr(start.size())));
    if (change == Change::set || change == Change::clear) {
      plain_[sent] = change == Change::set ? value : "NONE";
      continue;
    }
    std::erase_if(lists_[sent],
                  [&](const std::string& entry) { return entry_name(entry) == entry_name(value); });
    if (change == Change::add) lists_[sent].push_back(value);
  }
}

CallResult StatementClient::ask(RemoteCall call, StatementKind kind) {
  call.time = call_time_;
  call.headers.clear();
  for (const auto& [name, value] : plain_) {
    if (!value.empty()) call.headers.push_back(text("X-Presto-{}: {}", name, value));
  }
  auto lists = lists_;
  lists["Session"] = session_for(kind, lists["Session"]);
  for (const auto& [name, entries] : lists) {
    if (!entries.empty()) call.headers.push_back(text("X-Presto-{}: {}", name, join(entries, ",")));
  }
  for (int tries = 1;; ++tries) {
    CallResult result = dialer_.ask(call);
    // A page can be asked for twice. A statement that may have arrived is not sent again.
    const bool may_retry =
        result.status == 503 || (!call.body && (!result.failure.empty() || result.status > 500));
    if (!may_retry || tries == most_tries) return result;
    std::this_thread::sleep_for(std::chrono::seconds(tries));
  }
}

// A query that nobody reads runs on until query.client.timeout, beside the user's next measurement.
void StatementClient::cancel(const std::string& next_page) {
  if (!next_page.empty())
    dialer_.ask({.url = next_page, .deletes = true, .headers = {"X-Presto-User: " + plain_.at("User")}});
}

std::optional<std::string> StatementClient::run(const std::string& statement, const RowHandler& take_row,
                                                const std::function<bool()>& is_unwanted) {
  const StatementKind kind =
      kind_of_statement(statement, value_of(plain_, "Catalog"), value_of(plain_, "Schema"));
  for (RemoteCall call{.url = root_ + "/v1/statement", .body = statement};;) {
    const CallResult result = ask(call, kind);
    if (!result.failure.empty()) return "the coordinator does not answer: " + result.failure;
    if (result.status != 200)
      return text("HTTP status {}: {}", result.status, trim(result.body.substr(0, 500)));
    Json page;
    try {
      page = parse_presto_json(result.body);
      if (auto failure = failure_in(page)) return failure;
    } catch (const std::exception& fault) {
      cancel(call.body ? "" : call.url);
      return text("the answer is not Presto's: {:.120}", fault.what());
    }
    for (const std::string& line : result.headers) take_header(line);
    const bool is_last = !page.contains("nextUri") || !page["nextUri"].is_string();
    call = {.url = is_last ? "" : page["nextUri"].get<std::string>()};
    if (!is_last && !parse_http_uri(call.url)) return "the address of the next page is not HTTP";
    try {
      if (page.contains("data")) std::ranges::for_each(page["data"], take_row);
    } catch (...) {
      cancel(call.url);
      throw;
    }
    if (is_unwanted()) {
      cancel(call.url);
      return "the query is cancelled";
    }
    if (is_last) return std::nullopt;
  }
}

}  // namespace presto
