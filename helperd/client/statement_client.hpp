// Presto's client protocol: statements, and the session that they change.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/json_fwd.hpp"
#include "helperd/client/dialer.hpp"
#include "helperd/client/sql_text.hpp"

namespace presto {

class StatementClient {
 public:
  using RowHandler = std::function<void(const Json& row)>;

  // `root` is as in HttpUri, and `session` is "a=b,c=d".
  StatementClient(std::string root, const std::string& session, std::chrono::seconds call_time);

  // Why it failed, if it did. What it sets, as SET SESSION, USE and PREPARE do, holds for the next.
  // Where the session has the cuDF exchange, a statement about metadata runs without it.
  // Between pages, `is_unwanted` tells whether to give up. The query is then cancelled, as it is when
  // `take_row` throws.
  std::optional<std::string> run(
      const std::string& statement, const RowHandler& take_row,
      const std::function<bool()>& is_unwanted = [] { return false; });

  // What the coordinator, and so the report, knows the next statements by. It may be empty.
  void name_statements(std::string name);

  bool is_in_transaction() const { return plain_.at("Transaction-Id") != "NONE"; }

 private:
  CallResult ask(RemoteCall call, StatementKind kind);
  void cancel(const std::string& next_page);
  void take_header(const std::string& line);

  std::string root_;
  std::chrono::seconds call_time_;
  std::map<std::string, std::string> plain_;               // by the name of the header that we send
  std::map<std::string, std::vector<std::string>> lists_;  // the same, for those of NAME=VALUE entries
  Dialer dialer_;
};

}  // namespace presto
