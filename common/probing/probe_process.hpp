#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>

#include "common/model/finding.hpp"
#include "common/probing/probe_session.hpp"
#include "common/system/line_channel.hpp"
#include "common/system/spawn.hpp"

namespace presto {

// The probe as a process. Its standard input is the channel, both ways; what it prints goes to a file in
// memory, so that no library's log reaches the user.
class ProbeProcess {
 public:
  // Throws std::system_error. `patience` bounds the wait for a killed probe to go.
  ProbeProcess(const ProbeProgram& program, const Environment& environment,
               std::chrono::milliseconds patience);
  ProbeProcess(const ProbeProcess&) = delete;
  ProbeProcess& operator=(const ProbeProcess&) = delete;
  ~ProbeProcess() { end(); }

  LineChannel& channel() { return channel_; }
  const Environment& environment() const { return environment_; }

  // Kills it and its children. Its wait status, or nothing if it is stuck in the kernel.
  std::optional<int> end() noexcept;

  // The last line that it printed.
  std::string last_words() const;

 private:
  Environment environment_;
  LineChannel channel_;
  Descriptor output_;
  std::chrono::milliseconds patience_;
  pid_t pid_ = -1;
};

Finding garbled_answer(const std::string& probe);

// A line of UCX's log without its time, host, process and source file; any other line as it is.
std::string without_log_prefix(std::string_view line);

}  // namespace presto
