#include "helperd/host/gate.hpp"

#include <cerrno>
#include <vector>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/files.hpp"

namespace presto {
namespace {

std::string gate_file(const std::string& run_folder) {
  return text("{}/{}/address", run_folder, gate_folder_name);
}

}  // namespace

std::optional<Gate> read_gate(const std::string& run_folder) {
  const std::vector<std::string> words = split(read_attribute(gate_file(run_folder)), ' ');
  if (words.size() != 3) return std::nullopt;
  return Gate{words[0], static_cast<int>(parse_integer(words[1]).value_or(0)), words[2]};
}

void write_gate(const std::string& run_folder, const Gate& gate) {
  if (write_private_file(gate_file(run_folder), text("{} {} {}\n", gate.host, gate.port, gate.secret)))
    return;
  const std::string why = describe_errno(errno);
  throw Refusal(make_finding(Code::run_folder_unusable,
                             text("cannot write {}: {}", gate_file(run_folder), why), "Make room there."));
}

Finding gate_unreachable(const Gate& gate, const std::string& why) {
  return make_finding(
      Code::gate_unreachable,
      text("this host cannot connect to the cluster's gate, port {} of {}: {}", gate.port, gate.host, why),
      "Run the cluster and its client with sbatch, or ask the admin to let this host reach the "
      "workers' ports at the nodes' NodeAddr.");
}

}  // namespace presto
