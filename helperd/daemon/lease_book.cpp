#include "helperd/daemon/lease_book.hpp"

#include <cerrno>
#include <ctime>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/ports.hpp"
#include "helperd/host/ports_free.hpp"

namespace presto {
namespace {

// A fixed base need not lie on the grid of the other blocks.
bool overlaps_a_lease(int block, const IdSet& leased) {
  const auto next = std::upper_bound(leased.begin(), leased.end(), block - port_stride);
  return next != leased.end() && *next < block + port_stride;
}

// The holder goes unnamed: the words must be the same on every node, and the job may be another user's.
[[noreturn]] void refuse_fixed_port(int port, std::string_view state) {
  throw PortsTaken(make_finding(Code::port_busy, text("port {} is {}", port, state),
                                "Leave out --presto-port to get free ports, or give another base."));
}

std::vector<int> fixed_blocks(int base, int slots, const IdSet& leased) {
  if (const int last = base + (slots - 1) * port_stride + ucx_port_offset; last > highest_port) {
    throw Refusal(
        make_finding(Code::option_invalid,
                     text("--presto-port={} with {} reaches port {}", base, counted(slots, "worker"), last),
                     text("Give a base of {} or less.", base - (last - highest_port))));
  }
  std::vector<int> blocks;
  for (int block = base; std::ssize(blocks) < slots; block += port_stride) {
    if (overlaps_a_lease(block, leased)) refuse_fixed_port(block, "leased to another step");
    if (const auto port = bound_port_in(block)) refuse_fixed_port(*port, "in use by another program");
    blocks.push_back(block);
  }
  return blocks;
}

std::vector<int> lowest_free_blocks(const Site& site, int slots, const IdSet& leased) {
  std::vector<int> blocks;
  for (int block = site.first_port; block + port_stride - 1 <= site.last_port; block += port_stride) {
    if (!overlaps_a_lease(block, leased) && !bound_port_in(block)) blocks.push_back(block);
    if (std::ssize(blocks) == slots) return blocks;
  }
  throw PortsTaken(make_finding(Code::ports_exhausted,
                                text("too few of the ports {}-{} are free for {}", site.first_port,
                                     site.last_port, counted(slots, "worker")),
                                text("Wait for other steps to end, or ask the admin to widen first_port and "
                                     "last_port in helperd.toml; a "
                                     "worker takes {} ports.",
                                     port_stride)));
}

}  // namespace

// Looking now keeps the slow search for stray leases out of the first launch.
LeaseBook::LeaseBook(std::string path) : file_(std::move(path)) {
  file_.leased_blocks(file_.open());
}

Lease LeaseBook::lease(const LaunchQuery& query, const Site& site) {
  Lease lease{.descriptor = file_.open()};
  const IdSet leased = file_.leased_blocks(lease.descriptor);
  std::erase_if(holders_, [&](const auto& held) { return !leased.contains(held.first); });
  lease.http_ports = query.base_port ? fixed_blocks(*query.base_port, query.slots, leased)
                                     : lowest_free_blocks(site, query.slots, leased);
  for (const int block : lease.http_ports) file_.lock_block(lease.descriptor, block);
  record(lease, {query.job_id, query.step_id, query.user_id, std::time(nullptr)});
  return lease;
}

void LeaseBook::record(const Lease& lease, const LeaseHolder& holder) {
  findings_.clear();
  for (const int block : lease.http_ports) {
    holders_[block] = holder;
    if (LeaseFile::write_holder(lease.descriptor, block, holder)) continue;
    findings_ = {make_finding(Code::lease_unrecorded,
                              "cannot write down who holds the latest lease: " + describe_errno(errno),
                              "Make /run writable, with room. The lease holds meanwhile, but after a restart "
                              "status cannot name its job.")};
  }
}

std::vector<LeaseStatus> LeaseBook::list_for(uid_t viewer) {
  const Descriptor file = file_.open();
  std::vector<LeaseStatus> leases;
  for (const int block : file_.leased_blocks(file)) {
    const auto known = holders_.find(block);
    auto holder = known != holders_.end() ? known->second : LeaseFile::read_holder(file, block);
    if (holder && viewer != 0 && holder->user_id != viewer) holder.reset();
    auto same = std::find_if(leases.rbegin(), leases.rend(),
                             [&](const LeaseStatus& lease) { return lease.holder == holder; });
    LeaseStatus& entry = same != leases.rend() ? *same : leases.emplace_back(LeaseStatus{.holder = holder});
    entry.http_ports.push_back(block);
  }
  return leases;
}

}  // namespace presto
