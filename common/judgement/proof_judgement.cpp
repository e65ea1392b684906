#include "common/base/format.hpp"
#include "common/judgement/judgement.hpp"

namespace presto {
namespace {

// Above the MTU of every fabric.
constexpr std::uint64_t largest_packet_bytes = 16384;

std::optional<std::uint64_t> anything_received(const RailCounters& counted) {
  return counted.received_packets ? counted.received_packets : counted.received_bytes;
}

bool sent_anything(const RailCounters& counted) {
  return counted.sent_packets.value_or(0) > 0 || counted.sent_bytes.value_or(0) > 0;
}

bool is_silent(const RailEnd& end) {
  return !end.arrived && anything_received(end.counted) == 0U;
}

const char* path_remedy(Fabric fabric) {
  switch (fabric) {
    case Fabric::efa:
      return "Give the nodes' security group a rule for all protocols, inbound and outbound, that names the "
             "group itself: an outbound rule to 0.0.0.0/0 does not cover EFA. Keep all nodes in one subnet.";
    case Fabric::roce:
      return "Let UDP port 4791 through firewalls and switches, and check the rail's MTU, VLAN, route and "
             "GID index on both nodes.";
    case Fabric::ib:
      return "See that both ports are in one subnet and partition (ibstat, ibping), and check the link's "
             "errors.";
    default:
      return "Let the nodes reach each other's ephemeral TCP ports on this device, and check its MTU and "
             "routes.";
  }
}

Finding failed_neighbour() {
  return make_finding(Code::fabric_peer_failed, "not proved, as a neighbouring node's end of it failed",
                      "Mend what is reported for that node first.");
}

std::optional<Finding> judge_preparation(const RailProof& proof) {
  const char* look_closer =
      "A worker would probably fail there too. Read dmesg. --presto-verify=node leaves the proof out.";
  if (proof.hung) {
    return make_finding(
        Code::probe_hung, "the probe hung during the fabric proof",
        text("{} If the node is only slow, raise --presto-timeout (presto-slots: --timeout).", look_closer));
  }
  if (!proof.crash.empty()) {
    return make_finding(Code::probe_crashed, text("the probe {} during the fabric proof", proof.crash),
                        look_closer);
  }
  if (!proof.here.setup_error.empty()) {
    return make_finding(Code::fabric_setup_failed,
                        "UCX does not start on this rail alone: " + proof.here.setup_error,
                        "Check the UCX_* variables of the job, and the UCX profile in helperd.toml.");
  }
  if (!proof.control_error.empty()) {
    return make_finding(
        Code::fabric_control_failed,
        "the TCP control cannot reach the next node of the step: " + proof.control_error,
        "Let the nodes reach each other on all TCP ports (firewall, security group, routes), or "
        "choose another network with --presto-address.");
  }
  if (!proof.called) {
    return make_finding(Code::fabric_control_absent, "the previous node's TCP control never arrived",
                        "Mend what is reported for that node first, then look for a firewall on this one.");
  }
  const auto dropped_out = [](const std::optional<RailEnd>& end) {
    return !end || !end->setup_error.empty();
  };
  if (std::any_of(proof.neighbours.begin(), proof.neighbours.end(), dropped_out)) return failed_neighbour();
  return std::nullopt;
}

Finding judge_missing_payload(Fabric fabric, const RailProof& proof) {
  const RailEnd& here = proof.here;
  if (!here.transfer_error.empty() && !sent_anything(here.counted)) {
    return make_finding(Code::fabric_unreachable,
                        "TCP works, but UCX finds no way to the next node: " + here.transfer_error,
                        path_remedy(fabric));
  }
  if (is_silent(here) && fabric == Fabric::efa && sent_anything(here.counted)) {
    return make_finding(Code::efa_security_group,
                        "TCP works and EFA's send counters rise, but nothing is received: the security group "
                        "probably lacks its outbound rule to itself",
                        path_remedy(fabric));
  }
  if (is_silent(here)) {
    return make_finding(Code::rail_silent,
                        "TCP works, but the rail is silent: its receive counters stay at zero",
                        path_remedy(fabric));
  }
  const auto silent = [](const std::optional<RailEnd>& end) { return is_silent(*end); };
  if (std::any_of(proof.neighbours.begin(), proof.neighbours.end(), silent)) return failed_neighbour();
  return make_finding(Code::fabric_transfer_stalled,
                      text("TCP works, but the payload through UCX did not arrive{}",
                           here.transfer_error.empty() ? " in time" : ": " + here.transfer_error),
                      path_remedy(fabric));
}

std::optional<Finding> judge_rail(Fabric fabric, const RailProof& proof) {
  if (std::optional<Finding> finding = judge_preparation(proof)) return finding;
  const RailEnd& here = proof.here;
  if (!here.intact) {
    return make_finding(
        Code::fabric_payload_corrupt, "the payload arrived with other bytes than were sent",
        "Take this node and the one before it out of service, and test their adapters and memory.");
  }
  if (!here.arrived) return judge_missing_payload(fabric, proof);
  const bool has_counters = anything_received(here.counted).has_value();
  if (is_rdma(fabric) && has_counters && !counters_show_payload(here.counted)) {
    return make_finding(
        Code::rail_counters_flat,
        "the payload arrived, but the receive counters did not rise with it, so it took another way",
        "See that the nodes are different machines, and that UCX_* variables do not divert the "
        "traffic. --presto-verify=node leaves the proof out.");
  }
  double fastest_gbps = 0;
  for (const std::optional<RailEnd>& end : proof.neighbours) {
    if (!end->arrived || !end->intact) return failed_neighbour();
    fastest_gbps = std::max(fastest_gbps, end->rate_gbps);
  }
  if (is_rdma(fabric) && !has_counters) {
    return make_finding(Code::rail_counters_absent,
                        "the payload arrived, but the device has no receive counters to confirm its way",
                        "In a container, mount the host's /sys.");
  }
  if (here.rate_gbps > 0 && here.rate_gbps < fastest_gbps) {
    return slow_rail(here.rate_gbps, fastest_gbps, "a neighbouring node's runs");
  }
  return std::nullopt;
}

}  // namespace

bool counters_show_payload(const RailCounters& counted) {
  if (counted.received_bytes) return *counted.received_bytes >= proof_chunk_bytes / 2;
  return counted.received_packets.value_or(0) >= proof_chunk_bytes / largest_packet_bytes;
}

Findings without_echoes(const Findings& ring) {
  Findings causes = ring;
  std::erase_if(causes, [](const Finding& finding) { return finding.code == Code::fabric_peer_failed; });
  return has_error(causes) ? causes : ring;
}

Findings judge_proof(const CheckRequest& request, const std::vector<RailProof>& proofs) {
  std::vector<RailFault> faults;
  for (const RailProof& proof : proofs) {
    if (auto finding = judge_rail(request.fabric, proof)) faults.push_back({proof.rail, *finding});
  }
  return name_rails(request, faults);
}

}  // namespace presto
