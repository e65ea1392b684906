#include "common/probing/probe_messages.hpp"

#include "common/base/json.hpp"

namespace presto {

PRESTO_JSON_FIELDS(VerbsPortSeen, rail, in_sysfs, provider, has_uverbs, node_errno, listed, open_error, state,
                   rate_gbps, usual_rate_gbps, register_error)
PRESTO_JSON_FIELDS(VerbsSeen, load_error, library, complaint, ports, providers, linked_providers)
PRESTO_JSON_FIELDS(UcxModuleSeen, name, path, error)
PRESTO_JSON_FIELDS(UcxResource, transport, device)
PRESTO_JSON_FIELDS(ListenerSeen, slot, error)
PRESTO_JSON_FIELDS(UcxSeen, load_error, version, library, required_prefix, parts, modules, transports_setting,
                   setup_setting, started, start_error, resources, listeners)
PRESTO_JSON_FIELDS(NodeSeen, memlock_bytes, hard_memlock_bytes, root, absent_program, verbs, ucx, contact,
                   contact_error)
PRESTO_JSON_FIELDS(RailEnd, setup_error, transfer_error, arrived, intact, counted, rate_gbps)
PRESTO_JSON_FIELDS(RailProof, rail, hung, crash, control_error, called, here, neighbours, received_gbps)

PRESTO_JSON_FIELDS(Endpoint, address, port)
PRESTO_JSON_FIELDS(RailOrder, name, address)
PRESTO_JSON_FIELDS(ListenerOrder, slot, endpoint)
PRESTO_JSON_FIELDS(CheckOrder, fabric, check_verbs, check_ucx, use_devices, offer_proof, rails, net_devices,
                   modules, listeners, worker_command, required_prefix)
PRESTO_JSON_FIELDS(ProofOrder, previous, next, megabytes, milliseconds)
PRESTO_JSON_FIELDS(ProbeReport, doing, exec_errno, node, proof)
PRESTO_JSON_FIELDS(Contact, door, token, rails, fabric, host)
PRESTO_JSON_FIELDS(Greeting, token, megabytes)
PRESTO_JSON_FIELDS(RailDirectory, rails)
PRESTO_JSON_FIELDS(Welcome, ucx_address, tag)
PRESTO_JSON_FIELDS(RailTask, next_token, calls, callers, megabytes, milliseconds)

template <typename Message>
std::string encode_line(const Message& message) {
  Json json = message;
  json["version"] = probe_protocol_version;
  return dump_json(json);
}

template <typename Message>
std::optional<Message> decode_line(const std::string& line) {
  try {
    const Json json = parse_json(line);
    if (json.at("version") != probe_protocol_version) return std::nullopt;
    return json.get<Message>();
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

#define PRESTO_LINE_MESSAGE(Message)                \
  template std::string encode_line(const Message&); \
  template std::optional<Message> decode_line(const std::string&); /* NOLINT(bugprone-macro-parentheses) */

PRESTO_LINE_MESSAGE(CheckOrder)
PRESTO_LINE_MESSAGE(ProofOrder)
PRESTO_LINE_MESSAGE(ProbeReport)
PRESTO_LINE_MESSAGE(Contact)
PRESTO_LINE_MESSAGE(Greeting)
PRESTO_LINE_MESSAGE(RailDirectory)
PRESTO_LINE_MESSAGE(Welcome)
PRESTO_LINE_MESSAGE(RailTask)
PRESTO_LINE_MESSAGE(RailEnd)
PRESTO_LINE_MESSAGE(RailProof)

}  // namespace presto
