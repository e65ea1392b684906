#include "common/messaging/relay.hpp"

#include <algorithm>
#include <utility>

#include "common/base/format.hpp"
#include "common/base/host_range.hpp"
#include "common/messaging/node_blame.hpp"
#include "common/messaging/task_loop.hpp"

namespace presto {
namespace {

using namespace std::chrono_literals;

// Slurm's own limit on a launch normally comes first.
constexpr std::chrono::hours longest_wait_for_prologs{2};
constexpr std::chrono::minutes longest_wait_for_images{20};  // from when the first node has its image
constexpr std::chrono::seconds time_to_tidy_up{4};

SharedFrame shared_frame(const Message& message) {
  return std::make_shared<const std::string>(as_frame(message));
}

Finding about_nodes(Finding finding, std::vector<std::string> names) {
  finding.nodes = std::move(names);
  return finding;
}

// True once, when the deadline has passed.
bool falls_due(std::optional<Deadline>& deadline) {
  return deadline && deadline->passed() && std::exchange(deadline, std::nullopt);
}

}  // namespace

Finding other_release_than_srun() {
  return make_finding(Code::plugin_versions_differ, "the plugin is of another release than srun's",
                      "Ask the admin to give all hosts one release of spank-presto.");
}

Finding absent_plugin(Severity severity, std::string message) {
  return make_finding(Code::plugin_absent, severity, std::move(message),
                      "Any worker that ran was not placed or checked. Run presto-slots doctor on the nodes: "
                      "they must list the plugin in their plugstack.conf too, in the same release.");
}

Relay::Relay(const RelayedStep& step, RelayHost& host)
    : step_(step),
      host_(host),
      nodes_(static_cast<std::size_t>(step.nodes)),
      fair_wait_(step.timeout),
      next_settle_(1s),
      prolog_note_(5s),
      longest_prolog_(longest_wait_for_prologs) {}

void Relay::send(int peer, const Message& message) {
  host_.send(peer, shared_frame(message));
}

void Relay::introduce(int peer, const Message& hello) {
  const auto number = static_cast<int>(number_in(hello.at(2)));
  Node& node = nodes_.at(static_cast<std::size_t>(number));
  node.values[name_topic] = node.name = hello.at(3);
  node.slots = static_cast<int>(std::clamp<std::int64_t>(number_in(hello.at(4)), 1, IdSet::max_id));
  host_list_ = hello.at(5).empty() ? node.name : hello[5];
  node_of_peer_[peer] = number;
  fair_wait_ = Deadline(step_.timeout);
  if (hello[0] == to_srun::greet) node.greeter = peer;
  if (hello[0] == to_srun::greet && has_shared_evidence_)
    send(peer, {from_srun::evidence, pack_findings(node.evidence)});
  if (hello[0] == to_srun::lead && !std::exchange(node.has_led, true)) {
    node.leader = peer;
    ++leaders_connected_;
    if (leaders_come_++ == 0 && step_.has_container) {
      image_note_.emplace(std::chrono::milliseconds(step_.timeout) / 4);
      longest_image_.emplace(longest_wait_for_images);
    }
    if (is_abandoned_) send(peer, {from_srun::abandon});
  }
  if (hello[1] != relay_version) abandon({about_nodes(other_release_than_srun(), {node.name})});
}

void Relay::send_values(int peer, const Message& request) {
  const std::string& topic = request.at(1);
  if (request.size() > 2) {
    Node& node = nodes_.at(static_cast<std::size_t>(number_in(request[2])));
    return send(peer, {from_srun::values, node.values[topic]});
  }
  SharedFrame& frame = values_of_all_[topic];
  if (!frame) {
    Message answer{from_srun::values};
    for (Node& node : nodes_) answer.push_back(node.values[topic]);
    frame = shared_frame(answer);
  }
  host_.send(peer, frame);
}

void Relay::take_end(int peer, Node& node, const Message& message) {
  untold_ += unpack_findings(message.at(1));
  if (unless_judged_) *unless_judged_ += unpack_findings(message.at(2));
  const bool is_last = !std::exchange(node.record, message.at(3)) && ++nodes_ended_ == step_.nodes;
  Message answer{from_srun::values};
  for (int other = 0; is_last && other < step_.nodes; ++other) answer.push_back(*nodes_[other].record);
  send(peer, answer);
}

void Relay::receive(int peer, const Message& message) {
  if (!node_of_peer_.contains(peer)) return introduce(peer, message);
  Node& node = nodes_[node_of_peer_[peer]];
  const std::string& verb = message.at(0);
  if (verb == to_srun::enter) {
    if (!std::exchange(node.entry, message)) ++entered_;
  } else if (verb == to_srun::overdue) {
    if (node.entry) someone_is_overdue_ = node.is_overdue = true;
  } else if (verb == to_srun::get) {
    send_values(peer, message);
  } else if (verb == to_srun::tell) {
    if (!is_abandoned_) host_.tell_user(message.at(step_.is_redirected ? 2 : 1));
  } else if (verb == to_srun::progress) {
    if (step_.shows_progress) host_.tell_user(message.at(1));
  } else if (verb == to_srun::start || verb == to_srun::refuse) {
    if (!is_abandoned_) take_verdict(message);
    // A node that is lost from now on would hold srun for ever.
    if (verb == to_srun::refuse) end_step_within(std::max(step_.timeout, 10s) + time_to_tidy_up);
  } else if (verb == to_srun::fail) {
    abandon(unpack_findings(message.at(1)));
  } else if (verb == to_srun::stuck) {
    must_end_step_ = true;
    end_step_within(time_to_tidy_up);
  } else if (verb == to_srun::ended) {
    take_end(peer, node, message);
  } else if (verb == to_srun::judged || verb == to_srun::warn) {
    untold_ += unpack_findings(message.at(1));
    if (verb == to_srun::judged) unless_judged_.reset();
    send(peer, {from_srun::values});
  }
}

// A leader that leaves early is only missing from then on: when a step is cancelled all leave, and none is to
// blame.
void Relay::disconnect(int peer) {
  const auto known = node_of_peer_.extract(peer);
  if (known && nodes_[known.mapped()].leader == peer) forget_leader(nodes_[known.mapped()]);
}

void Relay::forget_leader(Node& node) {
  node.leader.reset();
  --leaders_connected_;
  if (std::exchange(node.entry, std::nullopt)) --entered_;
}

// Values change only here, when every node has finished reading those of the round before.
void Relay::open_round() {
  for (Node& node : nodes_) {
    Message entry = *std::exchange(node.entry, std::nullopt);
    for (std::size_t i = 1; i + 1 < entry.size(); i += 2) node.values[entry[i]] = std::move(entry[i + 1]);
    node.is_overdue = false;
  }
  values_of_all_.clear();
  entered_ = 0;
  ++rounds_;
  const SharedFrame frame = shared_frame({from_srun::open, std::exchange(nodes_[0].values[word_topic], "")});
  for (const Node& node : nodes_) {
    if (node.leader) host_.send(*node.leader, frame);
  }
}

std::vector<std::string> Relay::names_of(const std::vector<int>& nodes) {
  const std::vector<std::string> listed = host_.node_names(host_list_);
  std::vector<std::string> names;
  for (const int node : nodes) {
    const std::string& own = nodes_[node].name;
    names.push_back(!own.empty() ? own : node < std::ssize(listed) ? listed[node] : text("node#{}", node));
  }
  return names;
}

bool Relay::awaits_prolog() {
  all_forked_ = all_forked_ || leaders_come_ == step_.nodes || host_.all_tasks_forked();
  if (all_forked_) return false;
  if (falls_due(prolog_note_)) {
    std::vector<std::string> names = host_.node_names(host_list_);
    const std::set<std::string> begun = host_.nodes_with_tasks();
    std::erase_if(names, [&](const std::string& name) { return begun.contains(name); });
    host_.tell_user(render_findings({about_nodes(
        make_finding(Code::nodes_awaited, "waiting for Slurm to start the tasks, as during a Prolog"),
        names)}));
  }
  return !longest_prolog_.passed();
}

// pyxis unpacks an image in the tasks, after their node has greeted and before our plugin's turn.
bool Relay::awaits_image() {
  if (!step_.has_container || (longest_image_ && longest_image_->passed())) return false;
  std::vector<std::string> names;
  for (const Node& node : nodes_) {
    if (!node.name.empty() && !node.has_led) names.push_back(node.name);
  }
  if (!names.empty() && falls_due(image_note_)) {
    const std::string message =
        text("waiting up to {} minutes for the container to start, as while its image is unpacked",
             longest_wait_for_images.count());
    host_.tell_user(render_findings({about_nodes(make_finding(Code::nodes_awaited, message), names)}));
  }
  return !names.empty();
}

// With no leader there is nobody to be overdue, so here the deadline is srun's.
void Relay::watch_for_first_word() {
  constexpr std::chrono::seconds allowance{10};  // for nodes that cannot reach srun to say so themselves
  if (next_look_at_job_.passed()) {
    if (host_.job_is_suspended()) fair_wait_ = Deadline(step_.timeout);
    next_look_at_job_ =
        Deadline(std::min<std::chrono::milliseconds>(2s, std::chrono::milliseconds(step_.timeout) / 2));
  }
  if (!fair_wait_.passed()) return plugin_absent_.reset();
  if (has_heard_a_node()) {
    name_missing_nodes();
  } else if (!plugin_absent_) {
    plugin_absent_.emplace(allowance);
  } else if (plugin_absent_->passed()) {
    abandon({absent_plugin(Severity::error, text("no word from the plugin on any node within {} s",
                                                 (step_.timeout + allowance).count()))});
  }
}

void Relay::name_missing_nodes() {
  Findings causes;
  std::vector<int> silent;
  for (int number = 0; number < step_.nodes; ++number) {
    Node& node = nodes_[number];
    if (node.entry) continue;
    if (node.name.empty() || node.has_led) {
      silent.push_back(number);
    } else {
      causes += about_nodes(absent_tasks(IdSet::range(0, node.slots - 1), step_.timeout), {node.name});
    }
  }
  if (!silent.empty()) {
    causes += about_nodes(
        make_finding(Code::node_silent, text("no word from the plugin within {} s", step_.timeout.count()),
                     "The node is down or hung, does not load the plugin, or cannot reach srun: run "
                     "presto-slots doctor there. If it is only slow, raise --presto-timeout."),
        names_of(silent));
  }
  abandon(std::move(causes));
  for (const int number : silent) {
    if (nodes_[number].leader) forget_leader(nodes_[number]);  // it hangs, and is not waited for
  }
}

void Relay::answer_overdue() {
  if (fair_wait_.passed()) {
    if (std::ranges::any_of(nodes_, [](const Node& node) { return node.is_overdue && node.leader; }))
      name_missing_nodes();
    return;
  }
  for (Node& node : nodes_) {
    if (std::exchange(node.is_overdue, false) && node.leader)
      send(*node.leader, {from_srun::wait, std::to_string(fair_wait_.milliseconds_left())});
  }
}

void Relay::take_verdict(const Message& message) {
  verdict_ = message[0];
  const Findings findings = unpack_findings(message.at(1));
  share_evidence(findings);
  if (const Findings way = way_past(findings); !way.empty()) host_.tell_user(render_findings(way));
}

// By way of the greeters, since a leader may be in a container, or gone.
void Relay::share_evidence(const Findings& findings) {
  constexpr std::size_t most_of_one_node = 8;
  if (std::exchange(has_shared_evidence_, true)) return;
  std::map<std::string, Findings> of_nodes;
  for (const Finding& finding : findings) {
    if (!is_evidence_against_nodes(finding, nodes_.size())) continue;
    for (const std::string& name : finding.nodes) {
      if (of_nodes[name].size() < most_of_one_node)
        of_nodes[name] += make_finding(finding.code, finding.severity, finding.message, "");
    }
  }
  for (Node& node : nodes_) {
    node.evidence = std::move(of_nodes[node.name]);
    if (node.greeter) send(*node.greeter, {from_srun::evidence, pack_findings(node.evidence)});
  }
}

// The options hold inside a job and outside, when they come after those that srun had.
Findings Relay::way_past(const Findings& findings) {
  if (!has_error(findings) || !has_heard_a_node()) return {};
  const NodeNames names = host_.node_names(host_list_);
  const NodeNames blamed = nodes_named_by(errors_of_some_nodes(findings, names));
  if (blamed.empty()) return {};
  const NodeNames others = nodes_without(names, blamed);
  const bool has_own_list = step_.has_node_list || step_.excluded.find('/') != std::string::npos;  // a file
  std::string options = text("--nodes={} ", others.size());
  options += has_own_list ? "--nodelist=" + host_range(others)
                          : text("--exclude={}{}{}", step_.excluded, step_.excluded.empty() ? "" : ",",
                                 host_range(blamed));
  int tasks = 0;
  for (const Node& node : nodes_) tasks += std::ranges::binary_search(blamed, node.name) ? 0 : node.slots;
  if (step_.has_task_total) options += text(" --ntasks={}", tasks);
  return {way_past_nodes(blamed, others.size(), "srun", options)};
}

// Further causes count only if they are of the first one's kind: the rest follow from it.
void Relay::abandon(Findings causes) {
  if (verdict_ == to_srun::refuse) causes.clear();
  if (is_abandoned_) {
    std::erase_if(causes,
                  [&](const Finding& cause) { return untold_.empty() || cause.code != untold_[0].code; });
  }
  untold_ += std::move(causes);
  if (std::exchange(is_abandoned_, true)) return;
  share_evidence(untold_);
  must_end_step_ = true;
  end_step_within(time_to_tidy_up);
  for (const Node& node : nodes_) {
    if (node.leader) send(*node.leader, {from_srun::abandon});
  }
}

void Relay::end_step_within(std::chrono::milliseconds grace) {
  step_ends_ = step_ends_ ? step_ends_->within(grace) : Deadline(grace);
}

void Relay::settle() {
  // A node may have waited for srun all that time.
  if (next_settle_.passed()) fair_wait_ = Deadline(step_.timeout);
  if (step_ends_ && (step_ends_->passed() || (must_end_step_ && leaders_connected_ == 0))) {
    step_ends_.reset();
    tell_untold();
    for (const Node& node : nodes_) {
      if (node.greeter) send(*node.greeter, {from_srun::abandon});
    }
    host_.end_step();
  }
  if (!is_abandoned_ && entered_ == step_.nodes) open_round();
  if (!is_abandoned_ && rounds_ == 0) {
    if (awaits_prolog() || awaits_image()) {
      fair_wait_ = Deadline(step_.timeout);
    } else if (leaders_come_ == 0) {
      watch_for_first_word();
    }
  }
  if (!is_abandoned_ && std::exchange(someone_is_overdue_, false)) answer_overdue();
  next_settle_ = Deadline(1s);
}

void Relay::tell_untold() {
  Findings findings = merge_findings(std::exchange(untold_, {}));
  if (is_abandoned_) findings += way_past(findings);
  if (!findings.empty()) host_.tell_user(render_findings(findings));
}

void Relay::finish() {
  if (unless_judged_) untold_ += *std::exchange(unless_judged_, std::nullopt);
  tell_untold();
}

}  // namespace presto
