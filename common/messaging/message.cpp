#include "common/messaging/message.hpp"

#include <stdexcept>

#include "common/base/strings.hpp"
#include "common/model/finding_table.hpp"

namespace presto {
namespace {

constexpr std::size_t length_bytes = 4;

std::size_t length_at_start(std::string_view bytes) {
  std::size_t length = 0;
  for (std::size_t i = 0; i < length_bytes; ++i)
    length = length << 8U | static_cast<unsigned char>(bytes.at(i));
  return length;
}

}  // namespace

std::string pack(const Message& fields) {
  std::string bytes;
  for (const std::string& field : fields) {
    for (const unsigned shift : {24U, 16U, 8U, 0U}) bytes += static_cast<char>(field.size() >> shift);
    bytes += field;
  }
  return bytes;
}

Message unpack(std::string_view bytes) {
  Message fields;
  while (!bytes.empty()) {
    const std::size_t length = length_at_start(bytes);
    if (length > bytes.size() - length_bytes) throw std::length_error("a message is cut short");
    fields.emplace_back(bytes.substr(length_bytes, length));
    bytes.remove_prefix(length_bytes + length);
  }
  return fields;
}

std::string pack_environment(const Environment& variables) {
  return pack(environment_entries(variables));
}

Environment unpack_environment(std::string_view bytes) {
  Message entries = unpack(bytes);
  return parse_environment(c_strings(entries).data());
}

std::string pack_findings(const Findings& findings) {
  Message packed;
  for (const Finding& finding : findings) {
    packed.push_back(pack({code_name(finding), std::string(name_of(finding.severity)), finding.message,
                           finding.fix, finding.slots.str(), pack(finding.nodes)}));
  }
  return pack(packed);
}

Findings unpack_findings(std::string_view bytes) {
  Findings findings;
  for (const std::string& packed : unpack(bytes)) {
    const Message fields = unpack(packed);
    const std::optional<Code> code = parse_code(fields.at(0));
    Finding finding{.code = code.value_or(Code::of_later_release),
                    .message = fields.at(2),
                    .fix = fields.at(3),
                    .slots = ids_in(fields.at(4)),
                    .nodes = unpack(fields.at(5)),
                    .later_code = code ? "" : fields[0]};
    for (const Severity known : {Severity::note, Severity::warning}) {
      if (fields[1] == name_of(known)) finding.severity = known;
    }
    findings += std::move(finding);
  }
  return findings;
}

std::int64_t number_in(std::string_view field) {
  return parse_integer(field).value();
}

IdSet ids_in(std::string_view field) {
  return field.empty() ? IdSet{} : IdSet::parse(field).value();
}

std::string as_frame(const Message& message) {
  return pack({pack(message)});
}

std::optional<Message> take_frame(std::string& received, std::size_t limit) {
  if (received.size() < length_bytes) return std::nullopt;
  const std::size_t length = length_at_start(received);
  if (length > limit) throw std::length_error("a message is too long");
  if (received.size() - length_bytes < length) return std::nullopt;
  Message message = unpack(std::string_view(received).substr(length_bytes, length));
  if (message.empty()) throw std::length_error("a message is empty");
  received.erase(0, length_bytes + length);
  return message;
}

}  // namespace presto
