#include "tests/doubles/efa/queues.hpp"

#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <span>
#include <utility>

namespace efa_double {
namespace {

using std::chrono::steady_clock;

constexpr std::size_t routing_header_bytes = 40;   // in front of each UD packet that is received
constexpr std::uint32_t unresponsive_remote = 15;  // the EFA driver's vendor error

char* memory_at(std::uint64_t address) {
  return reinterpret_cast<char*>(address);  // NOLINT(performance-no-int-to-ptr)
}

void complete_send(QueuePair& queue, const ibv_wc& work, std::int64_t after_milliseconds = 0) {
  static_cast<CompletionQueue*>(queue.qp_base.send_cq)
      ->completions.push_back({work, steady_clock::now() + std::chrono::milliseconds(after_milliseconds)});
}

// Whether a switch loses the packet. If so, its failure is queued where the switch asks for one.
bool lose(QueuePair& queue, std::uint64_t work_id, const PathFaults& faults, std::int64_t packet_bytes) {
  if (faults.drop_milliseconds > 0) {
    complete_send(queue,
                  {.wr_id = work_id, .status = IBV_WC_RESP_TIMEOUT_ERR, .vendor_err = unresponsive_remote},
                  *faults.drop_milliseconds);
  }
  return faults.drop_milliseconds || (faults.largest_packet && packet_bytes > *faults.largest_packet);
}

// A receiver whose socket is full must not hold up the others.
void send_datagrams(QueuePair& queue) {
  queue.unsent.remove_if([&](const Datagram& datagram) {
    const bool failed = ::sendto(queue.socket, datagram.bytes.data(), datagram.bytes.size(), MSG_DONTWAIT,
                                 reinterpret_cast<const sockaddr*>(&datagram.to), sizeof(datagram.to)) < 0;
    if (failed && errno == EAGAIN) return false;
    const bool is_told = failed && queue.qp_base.qp_type != IBV_QPT_UD;
    complete_send(
        queue, {.wr_id = datagram.work_id, .status = is_told ? IBV_WC_REM_INV_RD_REQ_ERR : IBV_WC_SUCCESS});
    return true;
  });
}

int post_send(ibv_qp* base, ibv_send_wr* work, ibv_send_wr** /*refused*/) {
  QueuePair& queue = queue_pair_of(base);
  for (; work != nullptr; work = work->next) {
    const auto& to = *static_cast<AddressHandle*>(work->wr.ud.ah);
    std::vector<char> bytes(base->qp_type == IBV_QPT_UD ? routing_header_bytes : 0);
    for (const ibv_sge& piece : std::span(work->sg_list, static_cast<std::size_t>(work->num_sge))) {
      bytes.insert(bytes.end(), memory_at(piece.addr), memory_at(piece.addr) + piece.length);
    }
    queue.sent.bytes += std::ssize(bytes);
    ++queue.sent.packets;
    if (lose(queue, work->wr_id, to.faults, std::ssize(bytes))) continue;
    queue.unsent.push_back({work->wr_id, socket_of(to.peer, work->wr.ud.remote_qpn), std::move(bytes)});
  }
  return 0;
}

int post_receive(ibv_qp* base, ibv_recv_wr* work, ibv_recv_wr** /*refused*/) {
  for (; work != nullptr; work = work->next) {
    queue_pair_of(base).receives.push_back({work->wr_id, *work->sg_list});
  }
  return 0;
}

bool receive_datagram(QueuePair& queue, ibv_wc& work) {
  if (queue.receives.empty()) return false;
  const PostedReceive posted = queue.receives.front();
  const ssize_t size =
      ::recv(queue.socket, memory_at(posted.buffer.addr), posted.buffer.length, MSG_DONTWAIT);
  if (size < 0) return false;
  queue.receives.pop_front();
  work = {.wr_id = posted.work_id, .opcode = IBV_WC_RECV, .byte_len = static_cast<std::uint32_t>(size)};
  queue.received.bytes += size;
  ++queue.received.packets;
  return true;
}

void write_counters(QueuePair& queue) {
  if (queue.received.packets == 0 && queue.sent.packets == 0) return;
  const char* device = queue.qp_base.context->device->name;
  count(queue.port.host, device, "rx", std::exchange(queue.received, {}));
  count(queue.port.host, device, "tx", std::exchange(queue.sent, {}));
}

int poll_completions(ibv_cq* base, int most, ibv_wc* found) {
  auto& polled = *static_cast<CompletionQueue*>(base);
  if (polled.owner == nullptr) return 0;
  QueuePair& queue = *polled.owner;
  send_datagrams(queue);
  int taken = 0;
  while (base == queue.qp_base.recv_cq && taken < most && receive_datagram(queue, found[taken])) ++taken;
  while (taken < most && !polled.completions.empty() &&
         polled.completions.front().due <= steady_clock::now()) {
    found[taken++] = polled.completions.front().work;
    polled.completions.pop_front();
  }
  write_counters(queue);
  return taken;
}

RdmaRequest& request_of(ibv_qp_ex* base) {
  return static_cast<QueuePair*>(base)->rdma;
}

template <bool writes>
void begin_rdma(ibv_qp_ex* base, std::uint32_t key, std::uint64_t address) {
  request_of(base) = {.writes = writes, .remote_key = key, .remote_address = address};
}

int carry_out_rdma(ibv_qp_ex* base) {
  auto& queue = *static_cast<QueuePair*>(base);
  const RdmaRequest& request = queue.rdma;
  const AddressHandle& peer = *request.peer;
  const std::uint32_t size = request.local.length;
  ++queue.sent.packets;
  if (lose(queue, base->wr_id, peer.faults, std::min(size, largest_packet_bytes))) return 0;
  const bool is_hindered = peer.faults.gpu_dma && size > 0 && is_gpu_memory(memory_at(request.local.addr));
  if (is_hindered && peer.faults.gpu_dma == 1) return 0;

  const std::uint32_t skipped = is_hindered ? 1 : 0;
  const iovec here{memory_at(request.local.addr), size - skipped};
  const iovec there{memory_at(request.remote_address), size - skipped};
  const auto move = request.writes ? ::process_vm_writev : ::process_vm_readv;
  const bool moved =
      size == 0 || move(static_cast<pid_t>(request.remote_key), &here, 1, &there, 1, 0) == size - skipped;
  const WireTotals traffic{size, size / largest_packet_bytes + 1};
  WireTotals& own = request.writes ? queue.sent : queue.received;
  own = {own.bytes + traffic.bytes, own.packets + traffic.packets};
  count(peer.peer.host, peer.peer_device, request.writes ? "rx" : "tx", traffic);
  complete_send(queue, {.wr_id = base->wr_id, .status = moved ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR});
  return 0;
}

// A number that no other queue pair of the port has, which the socket's name then holds.
std::uint32_t bind_to_free_number(int socket, const WirePort& port) {
  static std::uint32_t serial = 0;
  for (;;) {
    const std::uint32_t number = (static_cast<std::uint32_t>(::getpid()) * 64 + ++serial) & 0xffffffU;
    const sockaddr_un name = socket_of(port, number);
    if (::bind(socket, reinterpret_cast<const sockaddr*>(&name), sizeof(name)) == 0 || errno != EADDRINUSE) {
      return number;
    }
  }
}

}  // namespace

QueuePair::QueuePair(ibv_pd* domain, const ibv_qp_init_attr& attributes, WirePort own_port)
    : ibv_qp_ex{},
      port(std::move(own_port)),
      capacity(attributes.cap),
      socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {
  qp_base = {.context = domain->context,
             .pd = domain,
             .send_cq = attributes.send_cq,
             .recv_cq = attributes.recv_cq,
             .qp_num = bind_to_free_number(socket, port),
             .qp_type = attributes.qp_type};
  wr_start = [](ibv_qp_ex*) {};
  wr_rdma_read = begin_rdma<false>;
  wr_rdma_write = begin_rdma<true>;
  wr_set_sge_list = [](ibv_qp_ex* base, std::size_t pieces, const ibv_sge* first) {
    request_of(base).local = pieces > 0 ? *first : ibv_sge{};
  };
  wr_set_ud_addr = [](ibv_qp_ex* base, ibv_ah* peer, std::uint32_t, std::uint32_t) {
    request_of(base).peer = static_cast<AddressHandle*>(peer);
  };
  wr_complete = carry_out_rdma;
  for (ibv_cq* queue : {qp_base.send_cq, qp_base.recv_cq}) static_cast<CompletionQueue*>(queue)->owner = this;
}

QueuePair::~QueuePair() {
  for (ibv_cq* queue : {qp_base.send_cq, qp_base.recv_cq})
    static_cast<CompletionQueue*>(queue)->owner = nullptr;
  ::unlink(socket_of(port, qp_base.qp_num).sun_path);
  ::close(socket);
}

QueuePair& queue_pair_of(ibv_qp* base) {
  return *static_cast<QueuePair*>(reinterpret_cast<ibv_qp_ex*>(base));
}

ibv_context_ops data_path() {
  ibv_context_ops calls{};
  calls.poll_cq = poll_completions;
  calls.post_send = post_send;
  calls.post_recv = post_receive;
  return calls;
}

}  // namespace efa_double
