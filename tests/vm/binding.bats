#!/usr/bin/env bats
# Placement as the kernel sees it, under Slurm's cgroups. NUMA node R has CPUs 2R and 2R+1, rxeR and 10.0.R.0/24.

load guests

# workers SRUN_OPTION...: sets $seen to a line for each worker: node, CPUs, memory policy, devices and address.
workers() {
  cat > report << 'END'
#!/bin/bash
while read -r key value; do [ "$key" != Cpus_allowed_list: ] || cpus=$value; done < /proc/self/status
read -r _ policy _ < /proc/self/numa_maps
echo "worker $HOSTNAME $cpus $policy $UCX_NET_DEVICES $PRESTO_INTERNAL_ADDRESS"
END
  chmod 755 report
  launch --presto-ucx=roce --presto-verify=off "$@" ./report
  [ "$status" = 0 ]
  seen=$(sed -n 's/^worker //p' <<< "$output" | sort)
}

@test "each slot's CPUs, memory policy, rail and address belong to one NUMA node" {
  workers -N2 --presto-workers=2
  [ "$seen" = "vm1 0-1 bind:0 rxe0:1,rail0,rail1 10.0.0.1
vm1 2-3 bind:1 rxe1:1,rail1,rail0 10.0.1.1
vm2 0-1 bind:0 rxe0:1,rail0,rail1 10.0.0.2
vm2 2-3 bind:1 rxe1:1,rail1,rail0 10.0.1.2" ]
}

@test "a job with one core of each socket gets a slot on each" {
  workers -w vm2 --presto-workers=2 -c1 --distribution=block:cyclic
  [ "$seen" = "vm2 0 bind:0 rxe0:1,rail0,rail1 10.0.0.2
vm2 2 bind:1 rxe1:1,rail1,rail0 10.0.1.2" ]
}

@test "a job on the second socket alone keeps all its slots there" {
  user vm1 salloc --no-shell -J neighbour -w vm2 -n1 -c2 --mem=100 --distribution=block:block
  repairs+=("scancel -n neighbour")
  workers -w vm2 --presto-workers=2 -c1 --mem=100
  [ "$seen" = "vm2 2 bind:1 rxe1:1,rail1 10.0.1.2
vm2 3 bind:1 rxe1:1,rail1 10.0.1.2" ]
}
