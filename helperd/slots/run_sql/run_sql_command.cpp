// presto-slots run-sql: the small client of the sbatch templates.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "common/base/environment.hpp"
#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/model/http_uri.hpp"
#include "common/presto/plain_text.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/files.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/client/session_variables.hpp"
#include "helperd/client/statement_client.hpp"
#include "helperd/command/command.hpp"
#include "helperd/start/start_contract.hpp"

namespace presto {
namespace {

constexpr std::chrono::seconds page_time{300};
constexpr unsigned cancel_seconds = 4;

volatile std::sig_atomic_t caught_signal = 0;

// The alarm ends us if the coordinator or the reader of our rows hangs.
void note_signal(int number) {
  caught_signal = number;
  ::alarm(cancel_seconds);
}

void end_by_caught_signal(int /*alarm*/ = 0) {
  std::signal(caught_signal, SIG_DFL);
  std::raise(caught_signal);
}

// So that the query can be cancelled first.
void delay_stop_signals() {
  std::signal(SIGALRM, end_by_caught_signal);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    if (std::signal(number, note_signal) == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

std::string column_text(const Json& value) {
  if (value.is_null()) return "\\N";
  const std::string plain = value.is_string()         ? value.get<std::string>()
                            : value.is_number_float() ? text("{}", value.get<double>())
                                                      : dump_json(value);
  std::string escaped;
  for (const char letter : plain) {
    const std::size_t special = std::string_view("\t\n\r\\\0", 5).find(letter);
    escaped +=
        special == std::string_view::npos ? std::string(1, letter) : std::string{'\\', "tnr\\0"[special]};
  }
  return escaped;
}

void print_row(const Json& row) {
  std::vector<std::string> columns;
  for (const Json& value : row) columns.push_back(column_text(value));
  try {
    if (caught_signal == 0) print_output(join(columns, "\t") + '\n');
  } catch (const Refusal&) {
    if (caught_signal != SIGPIPE) throw;
  }
}

struct Statement {
  std::string sql;
  std::string name;  // "q1.sql" or "q15.sql:2"; empty unless it is from a file
};

// It may be a pipe, as with <(...).
std::string read_sql_file(const std::string& path) {
  constexpr std::size_t max_sql_bytes = std::size_t{64} << 20U;
  const Descriptor file(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string sql;
  std::array<char, 65536> piece{};
  for (ssize_t got = 1; got != 0 && sql.size() <= max_sql_bytes;) {
    got = file ? ::read(file.get(), piece.data(), piece.size()) : -1;
    if (got < 0) throw std::invalid_argument(describe_errno(errno));
    sql.append(piece.data(), static_cast<std::size_t>(got));
  }
  if (sql.size() > max_sql_bytes) throw std::invalid_argument("it is longer than 64 MiB");
  return sql;
}

void add_statements(std::vector<Statement>& all, const std::string& word, bool is_file) {
  try {
    // A shell has dropped its NUL bytes, so it cannot be decoded any more.
    if (word.starts_with("\xFF\xFE") || word.starts_with("\xFE\xFF"))
      throw std::invalid_argument("it comes from a file in UTF-16, which only -f reads");
    const std::string sql = plain_text(is_file ? read_sql_file(word) : word);
    // The server would read another text than the user's.
    if (sql.find('\0') != std::string::npos ||
        dump_json(sql) != Json(sql).dump(-1, ' ', false, Json::error_handler_t::ignore))
      throw std::invalid_argument("it is not text in UTF-8");
    const std::vector<std::string> statements = split_statements(sql);
    // "$(cat q1.sql)" of a file that is missing must not pass for a query.
    if (statements.empty()) throw std::invalid_argument("it holds no statement");
    const std::string name = is_file && word != "-" ? std::filesystem::path(word).filename() : "";
    for (std::size_t i = 0; i < statements.size(); ++i)
      all.push_back(
          {statements[i], name.empty() || statements.size() == 1 ? name : text("{}:{}", name, i + 1)});
  } catch (const std::invalid_argument& fault) {
    const std::string source = !is_file ? "an argument" : (word == "-" ? "standard input" : word);
    refuse_usage(text("cannot run {}: {}", source, fault.what()),
                 "Nothing was run. Give SQL in quotes, or -f and a file of SQL in UTF-8.");
  }
}

// In the order in which they were typed.
std::vector<Statement> statements_of(const Invocation& invocation) {
  std::vector<Statement> all;
  auto operand = invocation.operands.begin();
  // The shell turns -f *.sql into one option and several operands.
  const auto add_operand = [&] {
    const std::string& word = *operand++;
    add_statements(all, word, word == "-" || (word.ends_with(".sql") && ::access(word.c_str(), F_OK) == 0));
  };
  std::size_t files = 0;
  for (const std::string& name : invocation.order) {
    if (name == "file") add_statements(all, invocation.lists.at(name).at(files++), true);
    if (name == "SQL" && operand != invocation.operands.end()) add_operand();
  }
  while (operand != invocation.operands.end()) add_operand();
  if (all.empty() && ::isatty(STDIN_FILENO) != 0)
    refuse_usage("there is no statement to run", "Give SQL in quotes, -f FILE, or SQL on standard input.");
  if (all.empty()) add_statements(all, "-", true);
  return all;
}

// A coordinator that has lost a worker lets a query wait for minutes, and says nothing.
class WorkerWatch {
 public:
  explicit WorkerWatch(std::string run_folder) : folder_(std::move(run_folder)) {}

  // Tells of the first worker that has ended. A query then has a little longer, which one for a diagnosis
  // needs.
  bool ends_waiting() {
    if (!last_call_ && !folder_.empty() && next_look_.passed()) look();
    return last_call_ && last_call_->passed();
  }

 private:
  void look() {
    next_look_ = Deadline(std::chrono::seconds(1));
    const std::vector<std::string> ids = list_folder(text("{}/{}", folder_, ended_folder_name));
    if (ids.empty()) return;
    // The variable may be left from a cluster that is down.
    const Json cluster = Json::parse(
        read_file(folder_ + "/cluster.json", std::size_t{16} << 20U).value_or(""), nullptr, false);
    if (!cluster.is_object() || cluster.value("state", "") != "up") return;
    const bool is_worker = parse_integer(ids[0]).has_value();
    print_findings({make_finding(
        Code::server_ended,
        text("{} of the cluster has ended{}", is_worker ? "worker " + ids[0] : "the coordinator",
             ids.size() > 1 ? text(", and {} more", ids.size() - 1) : ""),
        text("See {}/{}, and run presto-slots cluster restart. To go on without it, give --server.", folder_,
             is_worker ? text("worker-{}/{}", ids[0], worker_log_name) : "coordinator.log"))});
    last_call_.emplace(std::chrono::seconds(5));
  }

  std::string folder_;
  Deadline next_look_{{}};
  std::optional<Deadline> last_call_;
};

// Why the session has failed, if it has.
std::optional<std::string> run_session(StatementClient& client, const std::vector<Statement>& statements,
                                       WorkerWatch& workers) {
  std::optional<std::string> failure;
  for (const auto& [sql, name] : statements) {
    client.name_statements(name);
    failure = client.run(sql, print_row, [&] { return caught_signal != 0 || workers.ends_waiting(); });
    if (caught_signal != 0) end_by_caught_signal();
    if (failure) return name.empty() ? failure : text("{}: {}", name, *failure);
  }
  if (!client.is_in_transaction()) return std::nullopt;
  client.name_statements("");
  client.run("ROLLBACK", [](const Json&) {});
  return "the transaction was left open, so its work is not kept; end it with COMMIT";
}

int run_sql(const Invocation& invocation) {
  const int rounds = invocation.integer("repeat", 1, 1000000).value_or(1);
  const Environment environment = parse_environment(environ);
  const auto server = parse_http_uri(invocation.get("server", value_of(environment, "PRESTO_SERVER")));
  if (!server) {
    refuse_usage("PRESTO_SERVER is not the URI of a coordinator",
                 "Run this as the client of a template, or set it to what presto-slots cluster up printed.");
  }
  const std::vector<Statement> statements = statements_of(invocation);
  delay_stop_signals();
  WorkerWatch workers(invocation.has("server") ? "" : value_of(environment, run_folder_variable));
  for (int round = 0; round < rounds; ++round) {
    StatementClient client(server->root, value_of(environment, session_variable), page_time);
    if (const auto failure = run_session(client, statements, workers)) {
      print_message(text("run-sql: {}\n", *failure));
      return exit_finding;
    }
  }
  return exit_fine;
}

const CommandRegistration run_sql_registration({
    .name = "run-sql",
    .summary = "Run statements in one session, and print their rows with tabs between the columns.",
    .arguments = {{"file", "FILE", "Run the statements in this file; - is standard input.", true, 'f'},
                  {"repeat", "N", "Run all the statements N times, each time in a new session."},
                  {"server", "URI", "The coordinator (default: PRESTO_SERVER)."}},
    .operands =
        Argument{"SQL", "",
                 "Statements, or files named *.sql. PRESTO_SESSION gives session properties, as a=b,c=d."},
    .run = run_sql,
});

}  // namespace
}  // namespace presto
