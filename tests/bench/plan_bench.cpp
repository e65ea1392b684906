// bench-plan [P5_CAPTURE]: times plan() on a p5 and on nodes ten times its size. Fails if one is too slow.
#include <chrono>
#include <cstdio>

#include "common/placement/planner.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/inventory/discovery.hpp"
#include "tests/fixtures/made_up_machine.hpp"

namespace presto::test {
namespace {

Inventory p5_times(int times) {
  return machine_of(
             {.sockets = 2 * times, .cores = 48, .switches = 4, .gpus = 1, .rails = 4, .fabric = Fabric::efa})
      .inventory;
}

// Unlike EFAs, these ports must first be told from those of storage.
Inventory with_infiniband_and_storage(int times) {
  MadeUpMachine machine =
      machine_of({.sockets = 2 * times, .cores = 48, .switches = 4, .gpus = 1, .rails = 4});
  for (int node = 0; node < 2 * times; ++node) machine.add_rail(Fabric::ib, machine.on_node(node));
  return machine.inventory;
}

// The hardest case for the matching: every rail is as near as any other.
Inventory without_locality(Inventory inventory) {
  Locality anywhere{.ancestors = {0}};
  for (const NumaNode& node : inventory.numa_nodes) anywhere.numa_nodes.insert(node.id);
  for (Gpu& gpu : inventory.gpus) gpu.locality = anywhere;
  for (RdmaPort& port : inventory.rdma_ports) port.locality = anywhere;
  return inventory;
}

double median_milliseconds(const Request& request, const Inventory& inventory) {
  const Grant grant = whole_node(inventory);
  std::vector<double> times(101);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    const Plan planned = plan(request, inventory, grant, {});
    time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    if (planned.slots.empty()) throw Refusal(planned.findings.at(0));
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

bool is_fast_enough(const char* name, const Inventory& inventory, int limit_ms) {
  const int gpus = static_cast<int>(inventory.gpus.size());
  bool fast = true;
  for (const Request& request : {Request{.workers = gpus}, Request{.workers = gpus / 2},
                                 Request{.workers = 6 * gpus, .gpus = false}}) {
    const double median = median_milliseconds(request, inventory);
    std::puts(text("{:<22} {:3} {} workers {:8.3f} ms, limit {:2} ms{}", name, request.workers,
                   request.gpus ? "GPU" : "CPU", median, limit_ms, median < limit_ms ? "" : ": TOO SLOW")
                  .c_str());
    fast = fast && median < limit_ms;
  }
  return fast;
}

}  // namespace
}  // namespace presto::test

int main(int argc, char** argv) {
  using namespace presto::test;
  try {
    bool fast = is_fast_enough("p5", argc > 1 ? presto::load_inventory(argv[1]) : p5_times(1), 2);
    fast = is_fast_enough("10 x p5", p5_times(10), 50) && fast;
    fast = is_fast_enough("10 x p5, no locality", without_locality(p5_times(10)), 50) && fast;
    fast = is_fast_enough("10 x p5, InfiniBand", with_infiniband_and_storage(10), 50) && fast;
    return fast ? 0 : 1;
  } catch (...) {
    presto::print_findings({presto::finding_of_current_exception()});
    return 1;
  }
}
