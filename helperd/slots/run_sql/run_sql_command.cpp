// presto-slots run-sql: the small client of the sbatch templates.
#include <unistd.h>

#include <csignal>

#include "common/base/environment.hpp"
#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/presto/plain_text.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/client/server_uri.hpp"
#include "helperd/client/session_variables.hpp"
#include "helperd/client/statement_client.hpp"
#include "helperd/command/command.hpp"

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
  const std::string plain = value.is_string()         ? value.get<std::string>()
                            : value.is_number_float() ? text("{}", value.get<double>())
                                                      : dump_json(value);
  std::string escaped;
  for (const char letter : plain) {
    const std::size_t special = std::string_view("\t\n\r\\").find(letter);
    escaped +=
        special == std::string_view::npos ? std::string(1, letter) : std::string{'\\', "tnr\\"[special]};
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

std::vector<std::string> statements_in(const std::vector<std::string>& operands) {
  std::vector<std::string> all;
  for (const std::string& operand : operands) {
    // A shell has dropped its NUL bytes, so it cannot be decoded any more.
    if (operand.starts_with("\xFF\xFE") || operand.starts_with("\xFE\xFF"))
      refuse_usage("an argument comes from a file in UTF-16", "Save the file as UTF-8.");
    const std::vector<std::string> statements = split_statements(plain_text(operand));
    // "$(cat q1.sql)" of a file that is missing must not pass for a query.
    if (statements.empty())
      refuse_usage("an argument holds no statement", "If it comes from a file, see that the file is there.");
    all.insert(all.end(), statements.begin(), statements.end());
  }
  return all;
}

int run_sql(const Invocation& invocation) {
  if (invocation.operands.empty())
    refuse_usage("there is no statement to run", "Give run-sql SQL..., each in quotes.");
  const Environment environment = parse_environment(environ);
  const auto server = parse_server_uri(invocation.get("server", value_of(environment, "PRESTO_SERVER")));
  if (!server) {
    refuse_usage("PRESTO_SERVER is not the URI of a coordinator",
                 "Run this as the client of a template, or set it to what presto-slots cluster up printed.");
  }
  StatementClient client(server->root, value_of(environment, session_variable), page_time);
  const std::vector<std::string> statements = statements_in(invocation.operands);
  delay_stop_signals();
  for (const std::string& statement : statements) {
    const auto failure = client.run(statement, print_row, [] { return caught_signal != 0; });
    if (caught_signal != 0) end_by_caught_signal();
    if (!failure) continue;
    print_message(text("run-sql: {}\n", *failure));
    return exit_finding;
  }
  return exit_fine;
}

const CommandRegistration run_sql_registration({
    .name = "run-sql",
    .summary = "Run statements in one session, and print their rows with tabs between the columns.",
    .arguments = {{"server", "URI", "The coordinator (default: PRESTO_SERVER)."}},
    .operands = Argument{"SQL", "", "Statements. PRESTO_SESSION gives their session properties, as a=b,c=d."},
    .run = run_sql,
});

}  // namespace
}  // namespace presto
