#!/usr/bin/env bats
# presto-slots plan for recorded machines.

bats_require_minimum_version 1.5.0

setup() {
  cd "$BATS_TEST_TMPDIR" || return
  unset "${!UCX_@}"
  g7e=$BATS_TEST_DIRNAME/../fixtures/synthetic-g7e.48xlarge.xml
}

plan() { "$PRESTO_STAGE/bin/presto-slots" plan --config "$BATS_TEST_DIRNAME/../../etc/helperd.toml" "$@"; }

# gives EXPECTED JQ_FILTER FILE [OPTION...]: the filter's results, joined by blanks.
gives() {
  local got
  got=$(plan --json --topology "${@:3}" | jq -r "[$2 | tostring] | join(\" \")")
  [ "$got" = "$1" ] || { echo "${*:2} gives '$got', not '$1'"; return 1; }
}

# refuses FILE WORDS
refuses() {
  run -2 --separate-stderr plan --topology "$1" --json
  [ -z "$output" ]
  # shellcheck disable=SC2154 # set by run
  [[ $stderr == "presto: error: topology file $1 $2"*"[topology-invalid]"$'\n'"presto:   fix: "*lstopo* ]]
}

# with_devices XML: two sockets of two CPUs as machine.xml, with these objects on the first.
with_devices() {
  lstopo-no-graphics -i 'pack:2 [numa] core:2 pu:1' --of xml 2> /dev/null |
    devices=$1 awk '/type="Package"/ && ++packages == 1 { package = $0; sub(/<.*/, "", package) }
      packages == 1 && $0 == package "</object>" { print ENVIRON["devices"]; packages++ } 1' > machine.xml
}

# card ADDRESS 'CLASS [VENDOR:DEVICE]' OS_DEVICE...
card() { echo "<object type=\"PCIDev\" pci_busid=\"0000:$1\" pci_type=\"$2 [0000:0000] 00\">" "${@:3}" '</object>'; }

# os_device TYPE NAME KEY=VALUE...
os_device() {
  local info
  echo "<object type=\"OSDev\" name=\"$2\" osdev_type=\"$1\">"
  for info in "${@:3}"; do echo "<info name=\"${info%%=*}\" value=\"${info#*=}\"/>"; done
  echo '</object>'
}
interface() { os_device 2 "$@"; }
verbs() { os_device 3 "$@"; }

@test "on the synthetic g7e, GPUs 0-7 get EFAs 0,0,1,1,2,2,3,3" {
  gives "$(echo rdmap{145,145,162,162,179,179,196,196}s0:1)" '.slots[].rails[]' \
    "$g7e" --workers 8 --ucx efa --gpus auto
  gives "0 1 2 3 4 5 6 7" '.slots[].env.CUDA_VISIBLE_DEVICES' "$g7e"
}

@test "the JSON has the documented fields, and null for what a file cannot tell" {
  gives '1 efa []' '.version, .fabric, .findings' "$g7e" --ucx efa
  gives '5 60-71,156-167 [1] 0000:b5:00.0 ["rdmap179s0:1"] null tcp,srd,cuda_copy rdmap179s0:1,enp144s0 20053' \
    '.slots[5] | .slot, .cpus, .numa_nodes, .gpu.pci, .rails, .address, (.env | .UCX_TLS, .UCX_NET_DEVICES, .PRESTO_UCX_PORT)' \
    "$g7e" --port 20000
  gives 'null null' '.slots[].gpu' "$g7e" --gpus off
  gives '[] 0' '.slots[0] | .rails, (.env | keys | map(select(test("UCX"))) | length)' "$g7e" --ucx off
}

@test "the table says why each slot got its rail" {
  run -0 --separate-stderr plan --topology "$g7e" --workers 2 --rails rdmap145s0
  [[ ${lines[0]} == "SLOT  CPUS "*" RAILS "*" WHY" ]]
  [[ ${lines[1]} == *"by --presto-rails, on the GPU's PCI switch; 2 slots share it" ]]
  [[ ${lines[2]} == *"by --presto-rails, on another socket; 2 slots share it" ]]
  [[ $stderr == *"presto: warning: slot 1: rail rdmap145s0:1 is on another socket"* ]]
}

@test "a plan that cannot be made exits 1 with its finding and no slot" {
  run -1 plan --topology "$g7e" --ucx ib --json
  [ "$(jq -c '[.slots, (.findings[] | .code, .severity, (.fix | length > 0))]' <<< "$output")" = '[[],"rails-missing","error",true]' ]
  run -1 plan --topology "$g7e" --workers 9
  [[ $output == *"[gpus-too-few]"* ]]
  UCX_TLS=tcp run -1 plan --topology "$g7e" --ucx efa
  [[ $output == *"[ucx-tls-conflict]"* ]]
}

@test "bad usage exits 2" {
  local words
  for words in --workers={0,-1,two,99999} --ucx=myrinet --bind=core --topology= '--json --svg' '--workers=3 --rails=a,b' --config=absent --frob; do
    # shellcheck disable=SC2086 # some are two words
    run -2 plan --topology "$g7e" $words
    [[ $output == "presto: error: "*"presto:   fix: "* ]]
  done
}

@test "the site's file is obeyed" {
  echo 'ignored_devices = ["rdmap145*", "0000:c6:*"]' > site.toml
  gives "$(echo rdmap{162,162,162,162,179,179,196}s0:1)" '.slots[].rails[]' "$g7e" --config site.toml
}

@test "a file that is missing, empty, cut short, foreign or too large exits 2" {
  refuses absent.xml 'cannot be read: No such file'
  refuses . 'cannot be read: Is a directory'
  mkfifo pipe
  refuses pipe 'is not a regular file'
  refuses /dev/zero 'is not a regular file'
  : > empty.xml
  refuses empty.xml 'is empty'
  head -c 3000 "$g7e" > short.xml
  refuses short.xml 'is cut short'
  echo '<html></html>' > page.xml
  refuses page.xml 'is not hwloc XML'
  truncate -s 17M large.xml
  refuses large.xml 'is larger than 16 MiB'
}

@test "XML that makes no sense as a machine exits 2, even where hwloc would crash on it" {
  echo '<topology version="2.0"></topology>' > hollow.xml
  refuses hollow.xml 'is damaged'
  sed 's/ [a-z_]*nodeset="[^"]*"//g' "$g7e" > no-nodes.xml
  refuses no-nodes.xml 'is damaged'
  sed 's/type="Machine"/type="Core"/' "$g7e" > odd-root.xml
  refuses odd-root.xml 'is damaged'
  sed 's/cpuset="[^"]*"/cpuset="0xf...f"/g' "$g7e" > endless.xml
  refuses endless.xml 'is damaged'
}

@test "a file with comments loads without hwloc's libxml2 plugin" {
  grep -q '<!--' "$g7e"
  HWLOC_LIBXML=0 gives 8 '.slots | length' "$g7e"
}

@test "hwloc's formats 1 and 3 give the plan of format 2" {
  with_devices "$(card 01:00.0 '0207 [15b3:101b]' "$(verbs hca)")"
  lstopo-no-graphics -i machine.xml --whole-io --export-xml-flags v1 v1.xml
  sed 's/topology version="2.0"/topology version="3.0"/; s/osdev_type="3"/osdev_type="48"/' machine.xml > v3.xml
  for file in machine.xml v1.xml v3.xml; do gives '0-1 hca:1 2-3 hca:1' '.slots[] | .cpus, .rails[]' $file; done
}

@test "memory-only nodes are neither bound to nor counted, whatever their numbers" {
  lstopo-no-graphics -i 'pack:2 [numa(indexes=0,1,2,3,4,5)] group:2 [numa] core:2 pu:1' hbm.xml 2> /dev/null
  gives '0-1 2-3 4-5 6-7' '.slots[].cpus' hbm.xml
  gives '2 2' '.slots[].numa_nodes | length' hbm.xml --workers 2
}

@test "CPUs whose node was left out of the recording are used, with the nearest memory" {
  lstopo-no-graphics -i 'pack:2 group:2 [numa] core:1 pu:1' --restrict nodeset=0xb part.xml 2> /dev/null
  gives '0 [0] 1 [1] 2-3 [3]' '.slots[] | .cpus, .numa_nodes' part.xml
}

@test "a recorded port's fabric is told by its interface, LID or GID, never by its name" {
  ipoib=80:00:00:48:fe:80:00:00:00:00:00:00:00:02:c9:03:00:00:00:01
  with_devices "$(
    card 01:00.0 '0280 [15b3:1003]' "$(verbs efa_0 Port{1,2}State=4)" \
      "$(interface eth9 Address=$ipoib Port=2)" "$(interface ib9 Address=02:00:00:00:00:01 Port=1)"
    card 02:00.0 '0280 [15b3:1003]' "$(verbs no_lid Port1State=4 Port1LID=0x0)"
    card 03:00.0 '0200 [8086:1593]' "$(verbs iwarp Port1State=4 Port1GID0=0200:0000:0002:0000:0000:0000:0000:0000)"
    card 04:00.0 '0207 [15b3:101b]' "$(verbs initialising Port1State=2)"
    card 05:00.0 '0200 [1d0f:efa2]' "$(verbs mlx5_0)"
  )"
  devices='.slots[].env.UCX_NET_DEVICES'
  gives efa_0:2,eth9 "$devices" machine.xml --workers 1 --ucx ib
  gives efa_0:1,no_lid:1,ib9 "$devices" machine.xml --workers 1 --ucx roce
  gives mlx5_0:1,ib9 "$devices" machine.xml --workers 1 --ucx efa
}

@test "a recorded primary interface is neither on USB nor a paravirtual one's virtual function" {
  with_devices "$(
    card 00:14.0 '0c03 [8086:a1af]' "$(interface usb0 Address=02:00:00:00:00:09)"
    card 02:00.0 '0200 [15b3:101a]' "$(interface vf Address=02:00:00:00:00:01)"
    interface synthetic Address=02:00:00:00:00:01
  )"
  gives synthetic '.slots[].rails[]' machine.xml --workers 1 --ucx tcp
}

@test "the table, the JSON and the picture show each port that is left out, and why" {
  with_devices "$(
    card 01:00.0 '0200 [15b3:a2dc]' "$(verbs front)"
    card 02:00.0 '0200 [15b3:1021]' "$(verbs rail)"
  )"
  reason="BlueField-3 (a DPU), where the fabric's cards are ConnectX-7"
  gives "rail:1 front:1 $reason" '.slots[0].rails[], (.left_out[] | .name, .reason)' machine.xml
  run -0 --separate-stderr plan --topology machine.xml
  [[ ${lines[-2]} == "LEFT OUT  WHY" && ${lines[-1]} == "front:1   $reason" ]]
  [[ $(plan --topology machine.xml --svg | xmllint --xpath 'string(/)' -) == *"RoCE, left out"*"left out: front:1: $reason"* ]]
}

@test "huge pages of any size that a file records are taken from the workers' memory" {
  lstopo-no-graphics -i '[numa(memory=8589934592)] core:2 pu:1' --of xml 2> /dev/null |
    sed 's|<page_type [^>]*>|&<page_type size="2097152" count="512"/><page_type size="1073741824" count="2"/>|' > huge.xml
  gives 5 '.slots[].env.PRESTO_MEMORY_GB' huge.xml
}

@test "docs/placement.svg is current" {
  plan --topology "$g7e" --ucx efa --svg | diff - "$BATS_TEST_DIRNAME/../../docs/placement.svg"
}

@test "the picture is well formed with odd names, and shows dead ports, far rails and refusals" {
  with_devices "$(card 01:00.0 '0207 [15b3:101b]' "$(verbs 'a&lt;b&amp;' Port1State=4 Port2State=1)")"
  mv machine.xml $'<\xff>.xml'
  plan --topology $'<\xff>.xml' --svg > far.svg
  words=$(xmllint --xpath 'string(/)' far.svg)
  [[ $words == *'a<b&:2'$'\n''InfiniBand, down'*'warning: slot 1: rail a<b&:1 is on another socket'* ]]
  run -1 --separate-stderr plan --topology "$g7e" --workers 9 --svg
  [[ $(xmllint --xpath 'string(/)' - <<< "$output") == *'the plan is refused'*'GPU 7'*'9 workers need a GPU each'* ]]
}

# The rules are judged on all captures in tests/unit. These lines pin how each one's oddity is read.
@test "the captures of real machines are read as lstopo shows them" {
  [ -e "${PRESTO_TOPOLOGIES:-}/SOURCES.tsv" ] || skip "PRESTO_TOPOLOGIES does not name the captures"
  cd "$PRESTO_TOPOLOGIES"
  local rails='.slots[].rails[]' warnings='.findings[] | select(.severity != "note") | .code'
  gives "$(echo rdmap{79,80,81,82}s0:1) 32" '.slots[0].rails[], ([.slots[].rails[]] | unique | length)' aws-p5.xml
  gives "$(echo rdmap{16,16,32,32,144,144,160,160}s27:1)" "$rails" aws-p4d.xml
  gives "$(echo rdmap{79,80,96,97,113,114,132,133}s0:1)" "$rails" aws-p6-b200.xml
  gives '0 0 0 0 1 1 1 1 locality-unknown' ".slots[].numa_nodes[], ($warnings)" aws-p3dn.xml
  gives '[4,5,6,7]' '.findings[] | select(.code == "rail-far") | .slots' aws-g6.xml
  gives '[0,1,2,3]' '.findings[] | select(.code == "rail-far") | .slots' aws-g4dn-metal.xml
  gives '0-17,36-53 18-35,54-71' '.slots[].cpus' aws-c5n.xml
  gives "1 2 6 7 $(echo mlx5_{4,5,4,5}:1)" ".slots[].numa_nodes[], $rails" epyc-turin-h200.xml
  gives 'mlx5_ib0:1,ib0' '.slots[].env.UCX_NET_DEVICES' azure-hbv4.xml --workers 1
  gives 'mlx5_an0:1,eth0' '.slots[].env.UCX_NET_DEVICES' azure-hbv4.xml --workers 1 --ucx roce
  gives 'hsi2 hsi1 hsi3 hsi0' "$rails" cray-tioga-mi250x.xml
  gives '0 1 2 3' '.slots[].numa_nodes[]' knl-snc4-flat-v1.xml
  gives '0 8' '.slots[].numa_nodes[]' power9-lassen-gpunuma-v1.xml --gpus off
  gives "0 0 8 8 $(echo mlx5_{0,1,2,3}:1)" ".slots[].numa_nodes[], $rails" power9-lassen.xml
  gives '0 0' '.slots[].numa_nodes[]' xeon-pascal-p100.xml
  gives 'ib hfi1_0:1 hfi1_0:1' ".fabric, $rails" xeon-quartz-opa.xml
  gives '16 cores-shared cores-shared' "(.slots | length), ($warnings)" dgx2.xml
  gives '0-71 [0]' '.slots[] | .cpus, .numa_nodes' gh200-cpu-only.xml
}

@test "a machine that cannot be read, and output that cannot be written, are errors" {
  HWLOC_COMPONENTS=stop run ! plan
  [[ $output == *"[inventory-failed]"* ]]
  to_full_disk() { plan --topology "$g7e" > /dev/full; }
  run ! to_full_disk
  [[ $output == *"No space left on device [output-failed]"* ]]
}
