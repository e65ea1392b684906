// presto-relay gate SERVER, forward SERVER RUN_FOLDER, rails or watch-rails: see relay.hpp. `presto-slots
// cluster` starts them, and SERVER is the coordinator's URI.
#include <unistd.h>

#include <csignal>
#include <vector>

#include "common/base/environment.hpp"
#include "common/model/http_uri.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/relay/relay_ends.hpp"

namespace presto {
namespace {

void run_relay(const std::vector<std::string>& words) {
  const std::optional<HttpUri> server = words.size() > 1 ? parse_http_uri(words[1]) : std::nullopt;
  const std::string secret = value_of(parse_environment(environ), gate_secret_variable);
  if (server && words[0] == "gate" && !secret.empty()) run_gate(secret, words[1], server->port);
  if (const auto gate = words.size() == 3 ? read_gate(words[2]) : std::nullopt; server && gate)
    return run_forwarder(*gate, authority_of(server->host, server->port));
  throw Refusal(make_finding(Code::option_invalid, "presto-relay is not meant to be run by hand",
                             "Use presto-slots cluster."));
}

}  // namespace
}  // namespace presto

int main(int argc, char** argv) {
  presto::close_descriptors_from(STDERR_FILENO + 1);
  sigset_t only_sigpipe;
  ::sigemptyset(&only_sigpipe);
  ::sigaddset(&only_sigpipe, SIGPIPE);
  ::sigprocmask(SIG_SETMASK, &only_sigpipe, nullptr);
  try {
    if (argc == 2 && std::string_view(argv[1]).ends_with("rails")) {
      presto::print_rail_readings(std::string_view(argv[1]) == "watch-rails");
      return 0;
    }
    presto::run_relay({argv + 1, argv + argc});
  } catch (...) {
    presto::print_findings({presto::finding_of_current_exception()});
  }
  return 1;
}
