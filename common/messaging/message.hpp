// The one form in which srun, slurmstepd, the tasks and the agents talk: a list of byte strings. The first
// is most often a verb.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/deadline.hpp"
#include "common/base/environment.hpp"
#include "common/model/finding.hpp"

namespace presto {

using Message = std::vector<std::string>;

// Each field follows its length, in four bytes. A field may hold another packed message.
std::string pack(const Message& fields);
std::string pack_environment(const Environment& variables);
std::string pack_findings(const Findings& findings);

// These throw std::exception if the bytes are damaged.
Message unpack(std::string_view bytes);
Environment unpack_environment(std::string_view bytes);
Findings unpack_findings(std::string_view bytes);
std::int64_t number_in(std::string_view field);
IdSet ids_in(std::string_view field);

// On a stream, a message travels as one field.
std::string as_frame(const Message& message);

// Takes the first message off `received` if that is whole. Throws for one that is longer than `limit`.
std::optional<Message> take_frame(std::string& received, std::size_t limit);

// One end of a connection: a socket in the product, and memory in the simulation.
class MessageLink {
 public:
  virtual ~MessageLink() = default;

  virtual void send(const Message& message) = 0;  // never waits

  // Nothing at the deadline, or as soon as the link has ended.
  virtual std::optional<Message> receive(const Deadline& deadline) = 0;
  virtual bool has_ended() const = 0;
};

}  // namespace presto
