// srun's part of a launch. Every node's agent connects to it. It passes their values on in rounds, knows who
// is missing, and tells the user each thing once. It does not read the values.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/messaging/message.hpp"

namespace presto {

// Raised only for a change that an older end would misread.
inline constexpr const char* relay_version = "1";

// An agent's first message is the step's secret, and its second is one of the roles, with relay_version, the
// node's number, name and slot count, and the step's host list.
namespace to_srun {
inline constexpr const char* greet =
    "greet";  // slurmstepd has the plugin; `abandon` has it kill tasks that hang
inline constexpr const char* lead = "lead";
inline constexpr const char* conclude = "conclude";

inline constexpr const char* enter = "enter";      // topic, value, topic, value...: the node's round is over
inline constexpr const char* overdue = "overdue";  // it has waited for the others as long as it should
inline constexpr const char* get = "get";          // topic, and a node or else all
inline constexpr const char* tell = "tell";        // lines for the user, and those of them that are errors
inline constexpr const char* progress = "progress";  // a line for a terminal
inline constexpr const char* refuse = "refuse";      // the verdict, with its findings, which have been told
inline constexpr const char* start = "start";
inline constexpr const char* fail = "fail";    // findings: the node cannot go on to a verdict
inline constexpr const char* stuck = "stuck";  // one of the node's processes will not end by itself

// Findings, findings that count only if no node judges the whole step, and the node's record. The last node
// gets all records in answer, and sends what it finds in them.
inline constexpr const char* ended = "ended";
inline constexpr const char* judged = "judged";
inline constexpr const char* warn = "warn";  // further findings
}  // namespace to_srun

namespace from_srun {
inline constexpr const char* open = "open";  // all have entered; with the first node's value of word_topic
inline constexpr const char* wait = "wait";  // that many more milliseconds
inline constexpr const char* values = "values";
inline constexpr const char* abandon = "abandon";  // there will be no verdict, and srun tells why
inline constexpr const char* evidence =
    "evidence";  // to a greeter: the findings that its daemon should hear of
}  // namespace from_srun

inline constexpr const char* word_topic = "word";
inline constexpr const char* name_topic = "name";

// One copy serves all nodes.
using SharedFrame = std::shared_ptr<const std::string>;

// What the relay needs of srun. A peer is a connection that has shown the secret.
class RelayHost {
 public:
  virtual ~RelayHost() = default;

  virtual void send(int peer, const SharedFrame& frame) = 0;
  virtual void tell_user(const std::string& lines) = 0;
  virtual void end_step() = 0;

  virtual bool all_tasks_forked() = 0;  // which waits for each node's Prolog
  virtual std::set<std::string> nodes_with_tasks() = 0;

  // These two may ask slurmctld: the first if `host_list` is empty.
  virtual std::vector<std::string> node_names(const std::string& host_list) = 0;
  virtual bool job_is_suspended() = 0;
};

struct RelayedStep {
  int nodes = 1;
  std::chrono::seconds timeout{};
  bool has_container = false;
  bool is_redirected = false;  // the first task's standard error has the warnings, and is not srun's
  bool shows_progress = false;

  // What srun was told that bears on leaving nodes out.
  std::string excluded;
  bool has_node_list = false;
  bool has_task_total = false;
};

// A round opens for all nodes or for none, since only the relay decides that. The deadline is kept by the
// nodes that wait, whose clocks stand still while the job is suspended.
class Relay {
 public:
  Relay(const RelayedStep& step, RelayHost& host);

  // Throws std::exception for a message that makes no sense.
  void receive(int peer, const Message& message);
  void disconnect(int peer);

  // Call when all that has come in is received, and a few times a second.
  void settle();

  // When srun exits: tells what is still untold.
  void finish();

  bool has_heard_a_node() const { return !host_list_.empty(); }
  bool has_ended_step() const { return is_abandoned_; }
  bool has_started_workers() const { return verdict_ == to_srun::start && !is_abandoned_; }

 private:
  struct Node {
    std::string name;  // empty until it has spoken
    int slots = 0;
    bool has_led = false;
    std::optional<int> leader;  // its peer, while that is connected
    std::optional<int> greeter;
    bool is_overdue = false;
    std::optional<Message> entry;
    std::map<std::string, std::string> values;  // by topic, as of the last round that opened
    std::optional<std::string> record;
    Findings evidence;
  };

  void introduce(int peer, const Message& hello);
  void send(int peer, const Message& message);
  void send_values(int peer, const Message& request);
  void take_end(int peer, Node& node, const Message& message);
  void forget_leader(Node& node);
  void open_round();
  bool awaits_prolog();
  bool awaits_image();
  void watch_for_first_word();
  void answer_overdue();
  void name_missing_nodes();
  std::vector<std::string> names_of(const std::vector<int>& nodes);
  void take_verdict(const Message& message);
  void share_evidence(const Findings& findings);
  Findings way_past(const Findings& findings);
  void abandon(Findings causes);
  void end_step_within(std::chrono::milliseconds grace);
  void tell_untold();

  RelayedStep step_;
  RelayHost& host_;
  std::vector<Node> nodes_;
  std::map<int, int> node_of_peer_;
  std::map<std::string, SharedFrame> values_of_all_;  // by topic
  std::string host_list_;
  int rounds_ = 0;
  int entered_ = 0;
  int leaders_come_ = 0;
  int leaders_connected_ = 0;
  int nodes_ended_ = 0;
  bool someone_is_overdue_ = false;
  bool all_forked_ = false;
  std::string verdict_;
  bool is_abandoned_ = false;
  bool has_shared_evidence_ = false;
  bool must_end_step_ = false;  // as soon as the leaders have left
  Findings untold_;
  std::optional<Findings> unless_judged_{Findings{}};

  Deadline fair_wait_;    // nobody is called missing before this
  Deadline next_settle_;  // if that passes, srun itself was held up
  Deadline next_look_at_job_{std::chrono::seconds(1)};
  std::optional<Deadline> prolog_note_;
  Deadline longest_prolog_;
  std::optional<Deadline> image_note_;
  std::optional<Deadline> longest_image_;
  std::optional<Deadline> plugin_absent_;
  std::optional<Deadline> step_ends_;
};

Finding other_release_than_srun();
Finding absent_plugin(Severity severity, std::string message);

}  // namespace presto
