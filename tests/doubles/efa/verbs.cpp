// libibverbs and libefa for made-up EFAs, as far as UCX 1.20 to 1.22 and the probe use them. The devices are
// those that /sys/class/infiniband lists. They show what UCX decides, not what hardware does.
#include <dirent.h>
#include <infiniband/efadv.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tests/doubles/efa/queues.hpp"

// verbs.h wraps these in macros.
#undef ibv_get_device_list
#undef ibv_query_port
#undef ibv_reg_mr

namespace efa_double {
namespace {

constexpr std::size_t gid_host_offset = 8;
constexpr std::size_t gid_index_offset = 15;
constexpr std::uint32_t inline_bytes = 32;
constexpr std::uint32_t send_pieces = 2;
constexpr std::uint32_t capability_rdma_write = 1U << 3U;  // newer than Debian 12's efadv.h

std::array<ibv_device, 64> devices;
std::size_t registered_bytes = 0;

std::nullptr_t fail(int number) {
  errno = number;
  return nullptr;
}

template <typename Object>
int destroy(const char* call, Object* object) {
  control_call(call);
  delete object;
  return 0;
}

WirePort port_of(const ibv_context* context) {
  return {own_host(), static_cast<int>(context->device - devices.data())};
}

bool has_rdma_read() {
  static const bool can = (read_switch("rdma").value_or(3) & 1) != 0;
  return can;
}

bool has_rdma_write() {
  static const bool can = (read_switch("rdma").value_or(3) & 2) != 0;
  return can;
}

// As the kernel's driver does, it refuses atomics and the RDMA that the card lacks.
bool grants(unsigned access) {
  unsigned known = unsigned{IBV_ACCESS_OPTIONAL_RANGE} | IBV_ACCESS_LOCAL_WRITE;
  if (has_rdma_read()) known |= IBV_ACCESS_REMOTE_READ;
  if (has_rdma_write()) known |= IBV_ACCESS_REMOTE_WRITE;
  return (access & ~known) == 0;
}

// The limit is the one that memlock.cpp shows.
bool exceeds_memlock(std::size_t bytes) {
  const char* megabytes = std::getenv("DOUBLE_MEMLOCK_MB");
  return megabytes != nullptr && bytes > std::strtoul(megabytes, nullptr, 10) << 20U;
}

// The GPU's driver pins its own memory, outside the limit.
std::size_t locked_bytes_of(const void* address, std::size_t size) {
  return std::getenv("DOUBLE_MEMLOCK_MB") != nullptr && is_gpu_memory(address) ? 0 : size;
}

void describe_device(ibv_device& device, const char* name, int index) {
  device.node_type = IBV_NODE_UNSPECIFIED;
  device.transport_type = IBV_TRANSPORT_UNSPECIFIED;
  std::snprintf(device.name, sizeof(device.name), "%.60s", name);
  std::snprintf(device.dev_name, sizeof(device.dev_name), "uverbs%d", index);
  std::snprintf(device.ibdev_path, sizeof(device.ibdev_path), "/sys/class/infiniband/%.60s", name);
  std::snprintf(device.dev_path, sizeof(device.dev_path), "/sys/class/infiniband_verbs/uverbs%d", index);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

ibv_device** ibv_get_device_list(int* total) {
  dirent** entries = nullptr;
  const auto is_device = [](const dirent* entry) { return entry->d_name[0] != '.' ? 1 : 0; };
  const int found = std::clamp<int>(::scandir("/sys/class/infiniband", &entries, is_device, ::versionsort), 0,
                                    devices.size());
  auto** list = new ibv_device*[devices.size() + 1]();
  for (int index = 0; index < found; ++index) {
    list[index] = &devices.at(static_cast<std::size_t>(index));
    describe_device(*list[index], entries[index]->d_name, index);
    std::free(entries[index]);
  }
  std::free(static_cast<void*>(entries));
  if (total != nullptr) *total = found;
  return list;
}

void ibv_free_device_list(ibv_device** list) {
  delete[] list;
}

const char* ibv_get_device_name(ibv_device* device) {
  return device->name;
}

int ibv_get_device_index(ibv_device* device) {
  return static_cast<int>(device - devices.data());
}

ibv_context* ibv_open_device(ibv_device* device) {
  control_call("open");
  if (const auto signal = read_switch("crash." + own_host())) std::raise(static_cast<int>(*signal));
  const auto fault = read_switch("broken." + own_host() + '.' + std::to_string(ibv_get_device_index(device)));
  if (fault) return fail(static_cast<int>(*fault));
  return new ibv_context{.device = device,
                         .ops = data_path(),
                         .cmd_fd = -1,
                         .async_fd = ::eventfd(0, EFD_CLOEXEC),
                         .num_comp_vectors = 1};
}

int ibv_close_device(ibv_context* context) {
  ::close(context->async_fd);
  return destroy("close", context);
}

int ibv_query_device(ibv_context* /*context*/, ibv_device_attr* attributes) {
  *attributes = {.max_mr_size = std::uint64_t{1} << 36U,
                 .vendor_id = 0x1d0f,
                 .vendor_part_id = 0xefa1,
                 .max_qp = 256,
                 .max_qp_wr = 4096,
                 .max_sge = send_pieces,
                 .max_sge_rd = 1,
                 .max_cq = 512,
                 .max_cqe = 32768,
                 .max_mr = 1 << 18,
                 .max_pd = 256,
                 .max_ah = 1024,
                 .max_pkeys = 1,
                 .phys_port_cnt = 1};
  return 0;
}

int ibv_query_port(ibv_context* /*context*/, std::uint8_t /*port*/, _compat_ibv_port_attr* older_layout) {
  const auto switched = [](const char* name, int usual) {
    return static_cast<std::uint8_t>(read_switch(name).value_or(usual));
  };
  const ibv_port_attr attributes{.state = IBV_PORT_ACTIVE,
                                 .max_mtu = IBV_MTU_4096,
                                 .active_mtu = IBV_MTU_4096,
                                 .gid_tbl_len = 1,
                                 .max_msg_sz = largest_packet_bytes,
                                 .pkey_tbl_len = 1,
                                 .lmc = switched("lmc", 1),
                                 .max_vl_num = 1,
                                 .active_width = switched("width", 2),
                                 .active_speed = switched("speed", 32),
                                 .phys_state = 5};
  std::memcpy(older_layout, &attributes, offsetof(ibv_port_attr, flags));
  return 0;
}

int ibv_query_gid(ibv_context* context, std::uint8_t /*port*/, int /*index*/, ibv_gid* gid) {
  const WirePort port = port_of(context);
  *gid = {.raw = {0xfe, 0x80}};
  std::ranges::copy(port.host, gid->raw + gid_host_offset);
  gid->raw[gid_index_offset] = static_cast<std::uint8_t>(port.index);
  return 0;
}

int ibv_query_pkey(ibv_context* /*context*/, std::uint8_t /*port*/, int /*index*/, __be16* key) {
  *key = 0xffff;
  return 0;
}

int efadv_query_device(ibv_context* /*context*/, efadv_device_attr* attributes, std::uint32_t size) {
  std::memset(attributes, 0, size);
  attributes->max_sq_wr = 4096;
  attributes->max_rq_wr = 32768;
  attributes->max_sq_sge = send_pieces;
  attributes->max_rq_sge = 3;
  attributes->inline_buf_size = inline_bytes;
  if (has_rdma_read()) attributes->device_caps |= EFADV_DEVICE_ATTR_CAPS_RDMA_READ;
  if (has_rdma_write()) attributes->device_caps |= capability_rdma_write;
  if (attributes->device_caps != 0) attributes->max_rdma_size = 1U << 30U;
  return 0;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  control_call("pd");
  return new ibv_pd{.context = context};
}

int ibv_dealloc_pd(ibv_pd* domain) {
  return destroy("free-pd", domain);
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* domain, void* address, std::size_t size, std::uint64_t /*iova*/,
                         unsigned access) {
  if (!grants(access)) return fail(EOPNOTSUPP);
  const std::size_t locked = locked_bytes_of(address, size);
  if (exceeds_memlock(registered_bytes + locked)) return fail(ENOMEM);
  control_call("mr " + std::to_string(size));
  registered_bytes += locked;
  const auto key = static_cast<std::uint32_t>(::getpid());
  return new ibv_mr{
      .context = domain->context, .pd = domain, .addr = address, .length = size, .lkey = key, .rkey = key};
}

ibv_mr* ibv_reg_mr(ibv_pd* domain, void* address, std::size_t size, int access) {
  return ibv_reg_mr_iova2(domain, address, size, 0, static_cast<unsigned>(access));
}

// UCX tries it with a bad descriptor, and takes EBADF to mean that dma-buf works.
ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* domain, std::uint64_t /*offset*/, std::size_t /*size*/,
                          std::uint64_t /*iova*/, int /*descriptor*/, int access) {
  if (read_switch("dmabuf." + std::to_string(port_of(domain->context).index))) return fail(EBADF);
  return fail(grants(static_cast<unsigned>(access)) ? EBADF : EOPNOTSUPP);
}

int ibv_dereg_mr(ibv_mr* region) {
  registered_bytes -= locked_bytes_of(region->addr, region->length);
  return destroy("free-mr", region);
}

ibv_cq* ibv_create_cq(ibv_context* context, int size, void* /*user*/, ibv_comp_channel* /*channel*/,
                      int /*vector*/) {
  control_call("cq");
  return new CompletionQueue{{.context = context, .cqe = size}};
}

int ibv_destroy_cq(ibv_cq* queue) {
  return destroy("free-cq", static_cast<CompletionQueue*>(queue));
}

ibv_qp* ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* attributes) {
  if (attributes->qp_type != IBV_QPT_UD && attributes->qp_type != IBV_QPT_DRIVER) return fail(EOPNOTSUPP);
  if (attributes->cap.max_inline_data > inline_bytes || attributes->cap.max_send_sge > send_pieces) {
    return fail(EINVAL);
  }
  control_call("qp");
  return &(new QueuePair(domain, *attributes, port_of(domain->context)))->qp_base;
}

ibv_qp* efadv_create_qp_ex(ibv_context* /*context*/, ibv_qp_init_attr_ex* extended,
                           efadv_qp_init_attr* /*efa*/, std::uint32_t /*size*/) {
  ibv_qp_init_attr attributes{.send_cq = extended->send_cq,
                              .recv_cq = extended->recv_cq,
                              .cap = extended->cap,
                              .qp_type = extended->qp_type};
  return ibv_create_qp(extended->pd, &attributes);
}

ibv_qp_ex* ibv_qp_to_qp_ex(ibv_qp* queue) {
  return &queue_pair_of(queue);
}

int ibv_modify_qp(ibv_qp* queue, ibv_qp_attr* attributes, int /*mask*/) {
  control_call("modify-qp");
  queue->state = attributes->qp_state;
  return 0;
}

int ibv_query_qp(ibv_qp* queue, ibv_qp_attr* attributes, int /*mask*/, ibv_qp_init_attr* initial) {
  attributes->cap = initial->cap = queue_pair_of(queue).capacity;
  return 0;
}

int ibv_destroy_qp(ibv_qp* queue) {
  return destroy("free-qp", &queue_pair_of(queue));
}

ibv_ah* ibv_create_ah(ibv_pd* domain, ibv_ah_attr* attributes) {
  const std::uint8_t* gid = attributes->grh.dgid.raw;
  const WirePort peer{reinterpret_cast<const char*>(gid + gid_host_offset), gid[gid_index_offset]};
  if (read_switch("zone." + own_host()).value_or(0) != read_switch("zone." + peer.host).value_or(0)) {
    return fail(EINVAL);
  }
  return new AddressHandle{{.context = domain->context, .pd = domain},
                           peer,
                           devices.at(static_cast<std::size_t>(peer.index)).name,
                           faults_between(port_of(domain->context), peer)};
}

int ibv_destroy_ah(ibv_ah* handle) {
  delete static_cast<AddressHandle*>(handle);
  return 0;
}

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  return new ibv_comp_channel{.context = context, .fd = ::eventfd(0, EFD_CLOEXEC)};
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  ::close(channel->fd);
  delete channel;
  return 0;
}

ibv_srq* ibv_create_srq(ibv_pd* /*domain*/, ibv_srq_init_attr* /*attributes*/) {
  return fail(EOPNOTSUPP);
}

const char* ibv_wc_status_str(ibv_wc_status status) {
  return status == IBV_WC_RESP_TIMEOUT_ERR ? "response timeout error" : "completion error";
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace efa_double
