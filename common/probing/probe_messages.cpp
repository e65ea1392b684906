#include "common/probing/probe_messages.hpp"

#include "common/base/json.hpp"
#include "common/probing/slot_probe_messages.hpp"

namespace presto {

PRESTO_JSON_FIELDS(VerbsPortSeen, rail, in_sysfs, provider, has_uverbs, node_errno, listed, open_error, state,
                   rate_gbps, usual_rate_gbps, register_error, rdma_write)
PRESTO_JSON_FIELDS(VerbsSeen, load_error, library, complaint, ports, providers, linked_providers)
PRESTO_JSON_FIELDS(UcxModuleSeen, name, path, error)
PRESTO_JSON_FIELDS(UcxResource, transport, device)
PRESTO_JSON_FIELDS(ListenerSeen, slot, error)
PRESTO_JSON_FIELDS(UcxSeen, load_error, version, library, required_prefix, parts, modules, transports_setting,
                   setup_setting, started, start_error, resources, listeners, working_rails,
                   rails_without_gpudirect)
PRESTO_JSON_FIELDS(GpuSeen, load_error, library, error, error_code, free_bytes, total_bytes, bar1_bytes,
                   is_lost, has_imex_channel, versions_differ, has_nvml, is_in_mig_mode, rows_await_remapping,
                   memory_errors, other_processes, active_nvlinks, nvlink_domain)
PRESTO_JSON_FIELDS(NodeSeen, memlock_bytes, hard_memlock_bytes, root, absent_program, verbs, ucx, gpus)

PRESTO_JSON_FIELDS(Endpoint, address, port)
PRESTO_JSON_FIELDS(RailOrder, name)
PRESTO_JSON_FIELDS(ListenerOrder, slot, endpoint)
PRESTO_JSON_FIELDS(GpuOrder, pci, memory, across_nodes)
PRESTO_JSON_FIELDS(CheckOrder, fabric, check_verbs, check_ucx, use_devices, offer_proof, check_gpudirect,
                   rails, net_devices, slot_rails, modules, listeners, worker_command, required_prefix, gpu)
PRESTO_JSON_FIELDS(ProbeReport, doing, exec_errno, node)

PRESTO_JSON_FIELDS(ListenOrder, fabric, worker_command, token, ports, cpus, variables, handles_peer_errors,
                   gpu)
PRESTO_JSON_FIELDS(ListenAnswer, start_error, listener_errors)
PRESTO_JSON_ROW(Dial, from_slot, to_slot, address, port, payload_bytes, timed_bytes, is_within_node,
                by_worker_address)
PRESTO_JSON_FIELDS(DialOrder, token, dials, callers, timed_milliseconds, quiet_milliseconds,
                   most_milliseconds)
PRESTO_JSON_FIELDS(DialAnswer, legs, served, pause_milliseconds)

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
PRESTO_LINE_MESSAGE(ProbeReport)
PRESTO_LINE_MESSAGE(ListenOrder)
PRESTO_LINE_MESSAGE(ListenAnswer)
PRESTO_LINE_MESSAGE(DialOrder)
PRESTO_LINE_MESSAGE(DialAnswer)

}  // namespace presto
