#include "spank/node/assembly.hpp"

#include <thread>

#include "common/base/format.hpp"
#include "spank/host_list.hpp"
#include "spank/step_signs.hpp"

namespace presto {
namespace {

// The nodes that are left give up at nearly the same moment, and then have this long to say that they are
// there.
constexpr std::chrono::seconds roll_call_grace{2};
constexpr std::chrono::seconds roll_call_patience{5};

std::string record_key(int round, int node) {
  return text("presto{}n{}", round, node);
}

std::string contact_key(int node) {
  return text("presto-contact{}", node);
}

std::string presence_name(int node) {
  return text("presto-present{}", node);
}

}  // namespace

Assembly::Assembly(Task& leader, Crew& crew)
    : leader_(leader),
      crew_(crew),
      size_(leader.pmi.available() ? leader.step.node_count : 1),
      index_(leader.pmi.available() ? leader.step.node_index : 0) {}

std::vector<std::string> Assembly::gather(const std::string& record) {
  if (size_ == 1) return {record};
  ++round_;
  if (!decides()) leader_.pmi.put(record_key(round_, index_), record);
  crew_.fence();
  if (!decides()) return {};
  std::vector<std::string> records{record};
  for (int node = 1; node < size_; ++node) records.push_back(leader_.pmi.get(record_key(round_, node)));
  return records;
}

std::string Assembly::announce(const std::string& value) {
  if (size_ == 1) return value;
  ++round_;
  if (decides()) leader_.pmi.put(record_key(round_, 0), value);
  crew_.fence();
  return decides() ? value : leader_.pmi.get(record_key(round_, 0));
}

void Assembly::leave_contact(const std::string& contact) {
  leader_.pmi.put(contact_key(index_), contact);
}

std::string Assembly::contact_of_neighbour(int distance) {
  return leader_.pmi.get(contact_key((index_ + size_ + distance) % size_));
}

std::vector<std::string> Assembly::node_names() const {
  if (size_ == 1) return {leader_.node};
  std::vector<std::string> names = expand_host_list(value_of(leader_.environment, "SLURM_STEP_NODELIST"));
  while (std::ssize(names) < size_) names.push_back(text("node#{}", names.size()));
  return names;
}

void Assembly::leave_refusal(Findings findings) {
  std::erase_if(findings, [](const Finding& finding) { return finding.severity != Severity::error; });
  std::string message = render_findings(findings).substr(0, max_sign_bytes);
  std::replace(message.begin(), message.end(), ';', semicolon_in_sign);
  leader_.pmi.publish(sign_refusal, message);
}

Findings Assembly::call_the_roll() {
  PmiClient& pmi = leader_.pmi;
  pmi.set_patience(roll_call_grace);
  const bool srun_answers = pmi.publish(presence_name(index_));
  if (srun_answers) std::this_thread::sleep_for(roll_call_grace);
  Finding finding = make_finding(
      Code::node_silent, text("no word from the plugin within {} s", leader_.step.request.timeout.count()),
      "The node is down or hung, or does not load the plugin: run presto-slots doctor there. If it is only "
      "slow, as when it imports a container image, raise --presto-timeout.");
  const std::vector<std::string> names = node_names();
  const Deadline deadline(roll_call_patience);
  for (int node = 0; srun_answers && node < size_ && !deadline.passed(); ++node) {
    if (node == index_) continue;
    if (!pmi.is_published(presence_name(node))) {
      finding.nodes.push_back(names[static_cast<std::size_t>(node)]);
    } else if (node < index_) {
      return {};  // that node tells
    }
  }
  pmi.publish(sign_plugin_acts);
  if (finding.nodes.empty()) {
    finding.message = text("the nodes did not all answer within {} s", leader_.step.request.timeout.count());
  }
  return {finding};
}

}  // namespace presto
