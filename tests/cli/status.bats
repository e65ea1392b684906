#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2030,SC2031 # node.bash and `run` set variables
# `presto-slots status`, in each of its formats.

load daemon

program=(/mnt/bin/presto-slots status)

# Four rails, of which the second is faulty, the third down and the fourth ignored, and two steps.
start_busy_node() {
  become_efa_node --gpus 2 4
  probe_answers verbs-open-failed rail=rdmap162s0:1
  set_attribute /sys/class/infiniband/rdmap179s0/ports/1/state '1: DOWN'
  configure 'ignored_devices = ["rdmap196s0"]' 'last_port = 10999'
  start_daemon --config /run/helperd.toml
  hold 41 5001 2
  hold 42 5002 1
  eventually status_is '.health | length' 2
}

# has_row REGEX: of $output, with one blank between columns.
has_row() { tr -s ' ' <<< "$output" | grep -Ex -- "$1"; }

@test "the table shows the node, each rail's condition and the leases" {
  start_busy_node
  run -1 node "${program[@]}"
  has_row 'node g7e.48xlarge, [0-9]+ cores?, [0-9]+ NUMA nodes?, 2 GPUs'
  has_row 'health 2 rails checked [0-9]+ s ago'
  has_row 'ports 10000-10999, 3 blocks leased'
  has_row '0000:11:00.0 [-,0-9]+ GPU-00000001-.*'
  has_row 'rdmap145s0:1 efa 0000:91:00.0 [-,0-9]+ 400 Gb/s - sound'
  has_row 'rdmap162s0:1 .* faulty'
  has_row 'rdmap179s0:1 .* down'
  has_row 'rdmap196s0:1 .* ignored'
  has_row "rdmap196s0:1 on the site's list of ignored devices"
  has_row 'address 192.0.2.11 through eth0: the source of the default route'
  has_row 'eth0 up, primary 192.0.2.11/24.*'
  has_row '41.0 5001 [0-9]+ s 2 10000-10019'
  has_row '42.0 5002 [0-9]+ s 1 10020-10029'
  has_row 'presto: error: .*rdmap162s0.* \[verbs-open-failed\]'

  run -1 "${as_bob[@]}" "${program[@]}"
  has_row 'others - - 2 10000-10019'
  has_row '42.0 5002 .*'
}

@test "JSON has the same, and nothing goes to standard error" {
  start_busy_node
  run -1 --separate-stderr node "${program[@]}" --json
  [ "$stderr" = "" ]
  [ "$(jq -r 'keys | join(" ")' <<< "$output")" = "checked daemon findings health history inventory leases left_out site version" ]
  [ "$(jq -c '[.version, .daemon.config, .site.last_port, .findings[].code]' <<< "$output")" = \
    '[1,"/run/helperd.toml",10999,"rails-missing","verbs-open-failed"]' ]
  [ "$(jq -c '[.inventory.rdma_ports[].down]' <<< "$output")" = '[false,false,true,false]' ]
}

@test "Prometheus text has a help and a type for each family, and no job's details" {
  start_busy_node
  run -1 --separate-stderr node "${program[@]}" --prometheus
  [ "$(grep -E '^presto_(helperd_up|helperd_launches_total|node_gpus|rail_(up|sound)|port|findings)' <<< "$output")" = \
    'presto_helperd_up 1
presto_helperd_launches_total 2
presto_node_gpus 2
presto_rail_up{rail="rdmap145s0:1",fabric="efa"} 1
presto_rail_up{rail="rdmap162s0:1",fabric="efa"} 1
presto_rail_up{rail="rdmap179s0:1",fabric="efa"} 0
presto_rail_sound{rail="rdmap145s0:1",fabric="efa"} 1
presto_rail_sound{rail="rdmap162s0:1",fabric="efa"} 0
presto_rail_sound{rail="rdmap179s0:1",fabric="efa"} 0
presto_port_blocks 100
presto_port_blocks_leased 3
presto_findings{code="rails-missing",severity="error"} 1
presto_findings{code="verbs-open-failed",severity="error"} 1' ]
  has_row "presto_health_checked_time_seconds $(status_of .checked)"
  has_row 'presto_rail_speed_bytes\{rail="rdmap145s0:1",fabric="efa"\} 50000000000'
  while read -r family; do
    has_row "# HELP $family .+"
    has_row "# TYPE $family (gauge|counter)"
  done < <(grep -Eo '^[a-z_]+' <<< "$output" | sort -u)
  run -1 grep -Evx '# .*|[a-z_]+(\{([a-z]+="[^"]*",?)+\})? [0-9]+' <<< "$output"
}

@test "rails that the instance type or the site expects are missed even if none is left" {
  become_efa_node 0
  configure ''
  start_daemon --config /run/helperd.toml
  fails_with rails-missing node "${program[@]}"
  [[ $output == *"found 0 EFA devices, expected 4 on g7e.48xlarge"* ]]
  configure '[expected_rails]' 'efa = 0' 'ib = 8'
  kill -HUP "$daemon"
  eventually status_is '[.findings[].message]' '["found 0 InfiniBand devices, expected 8 by the site"]'
  run -1 node "${program[@]}" --prometheus
  has_row 'presto_findings\{code="rails-missing",severity="error"\} 1'
}

@test "a fabric whose rails the site ignores is not missed" {
  become_efa_node 2
  configure 'ignored_devices = ["rdmap*"]'
  start_daemon --config /run/helperd.toml
  run -0 node "${program[@]}"
}

@test "a daemon that is down or hung is a finding in every format" {
  fails_with daemon-down node "${program[@]}"
  run -1 --separate-stderr node "${program[@]}" --json
  [ "$(jq -c '[.daemon, .findings[].code]' <<< "$output")" = '[null,"daemon-down"]' ]
  run -1 --separate-stderr node "${program[@]}" --prometheus
  has_row 'presto_helperd_up 0'
  start_daemon
  kill -STOP "$daemon"
  fails_with daemon-hung node "${program[@]}"
}

@test "--slurm names the fabrics that a step would get, without a daemon" {
  run -0 "${as_alice[@]}" "${program[@]}" --slurm
  [ "$output" = Features=presto ] || skip "this machine has rails of its own"
  become_efa_node 4
  run -0 "${as_alice[@]}" "${program[@]}" --slurm
  [ "$output" = Features=presto,efa,efa_x4 ]
  configure '[expected_rails]' 'efa = 8'
  run -0 --separate-stderr node "${program[@]}" --slurm --config /run/helperd.toml
  [ "$output" = Features=presto ]
  [[ $stderr == *"EFA is left out: "*"[fabric-unusable]"* ]]
}

@test "two formats, or an option of the other kind, are bad usage" {
  run -2 node "${program[@]}" --json --prometheus
  run -2 node "${program[@]}" --slurm --recheck
  run -2 node "${program[@]}" --config /run/helperd.toml
  [[ $output == *"[option-invalid]"* ]]
}
