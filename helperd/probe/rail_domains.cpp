// Asks the worker's UCX what it can register on each rail. Only its lower layer, UCT, tells that of GPU
// memory without a CUDA context, which would cost the launch time and the GPU some of its memory.
#include <uct/api/uct.h>

#include <algorithm>
#include <array>
#include <memory>
#include <span>

#include "common/model/rail_name.hpp"
#include "helperd/probe/node_checks.hpp"

#define PRESTO_UCT_FUNCTIONS(EACH) \
  EACH(uct_query_components)       \
  EACH(uct_component_query)        \
  EACH(uct_md_config_read)         \
  EACH(uct_config_get)             \
  EACH(uct_config_modify)          \
  EACH(uct_config_release)         \
  EACH(uct_md_open)                \
  EACH(uct_md_query)               \
  EACH(uct_md_mem_reg)             \
  EACH(uct_md_mem_dereg)           \
  EACH(uct_md_close)

namespace presto {
namespace {

// UCT_MD_FLAG_REG_DMABUF, which headers before 1.14 lack.
constexpr std::uint64_t registers_dma_buf = std::uint64_t{1} << 10U;

class Uct {
 public:
  using Domain = std::unique_ptr<uct_md, void (*)(uct_md_h)>;

  explicit Uct(void* library) {
#define PRESTO_UCT_BIND(name) bind_symbol(library, #name, name);
    PRESTO_UCT_FUNCTIONS(PRESTO_UCT_BIND)
    find_in_context_ = reinterpret_cast<FindDomain*>(::dlsym(library, "ucp_context_find_tl_md"));
    uct_component_h* list = nullptr;
    unsigned count = 0;
    if (uct_query_components(&list, &count) == UCS_OK) components_ = {list, count};
  }

  // NVIDIA's closed kernel module cannot. Told to insist on dma-buf, UCX's CUDA part then does not open.
  bool cuda_exports_dma_buf() const {
    uct_component_h cuda = find("cuda_cpy");
    const Config config = config_of(cuda);
    std::array<char, 16> wish{};
    if (!config) return false;
    // Before 1.16 it cannot be asked, and tries dma-buf wherever the card takes one.
    if (uct_config_get(config.get(), "DMABUF", wish.data(), wish.size()) != UCS_OK) return true;
    // From 1.17 the name needs its table's prefix here.
    return wish[0] != 'n' && uct_config_modify(config.get(), "*DMABUF", "yes") == UCS_OK &&
           open(cuda, "cuda_cpy", config) != nullptr;
  }

  // Opening a device is slow, so this borrows the context's where it can. libucp's function for that is no
  // part of its API, and takes the first domain whose name contains the one given: mlx5_10 for mlx5_1.
  Domain domain_of(ucp_context_h context, const std::string& device,
                   const std::vector<RailOrder>& rails) const {
    const bool is_ambiguous = std::ranges::any_of(rails, [&](const RailOrder& rail) {
      const std::string other = parse_rail_name(rail.name).device;
      return other != device && other.find(device) != std::string::npos;
    });
    if (find_in_context_ != nullptr && !is_ambiguous)
      return {find_in_context_(context, device.c_str()), [](uct_md_h) {}};
    uct_component_h verbs = find("ib");
    return open(verbs, device, config_of(verbs));
  }

  bool registers_host_memory(const Domain& domain) const {
    alignas(4096) static std::array<char, 4096> page;
    uct_mem_h region = nullptr;
    if (uct_md_mem_reg(domain.get(), page.data(), page.size(),
                       UCT_MD_MEM_ACCESS_RMA | UCT_MD_MEM_FLAG_HIDE_ERRORS, &region) != UCS_OK)
      return false;
    uct_md_mem_dereg(domain.get(), region);
    return true;
  }

  bool registers_gpu_memory(const Domain& domain) {
    // The block has no field mask, so a later release may write past the end that we know.
    std::array<uct_md_attr_t, 4> room{};
    if (uct_md_query(domain.get(), room.data()) != UCS_OK) return false;
    if ((room[0].cap.reg_mem_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA)) != 0) return true;
    if ((room[0].cap.flags & registers_dma_buf) == 0) return false;
    if (!cuda_exports_) cuda_exports_ = cuda_exports_dma_buf();
    return *cuda_exports_;
  }

 private:
  using FindDomain = uct_md_h(ucp_context_h, const char*);
  using Config = std::unique_ptr<uct_md_config_t, void (*)(void*)>;

  uct_component_h find(std::string_view name) const {
    for (uct_component_h component : components_) {
      uct_component_attr_t attributes{.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};
      if (uct_component_query(component, &attributes) == UCS_OK && attributes.name == name) return component;
    }
    return nullptr;
  }

  Config config_of(uct_component_h component) const {
    uct_md_config_t* config = nullptr;
    const bool is_read =
        component != nullptr && uct_md_config_read(component, nullptr, nullptr, &config) == UCS_OK;
    return {is_read ? config : nullptr, uct_config_release};
  }

  Domain open(uct_component_h component, const std::string& name, const Config& config) const {
    uct_md_h domain = nullptr;
    const bool is_open = config && uct_md_open(component, name.c_str(), config.get(), &domain) == UCS_OK;
    return {is_open ? domain : nullptr, uct_md_close};
  }

  std::span<uct_component_h> components_;
  FindDomain* find_in_context_ = nullptr;
  std::optional<bool> cuda_exports_;
#define PRESTO_UCT_MEMBER(name) decltype(::name)* name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  PRESTO_UCT_FUNCTIONS(PRESTO_UCT_MEMBER)
};

}  // namespace

void observe_rail_domains(const CheckOrder& order, const WorkerLibraries& libraries, ucp_context_h context,
                          UcxSeen& seen) {
  Uct uct(libraries.load("libucp.so.0"));
  for (const RailOrder& rail : order.rails) {
    if (std::ranges::count(seen.resources, rail.name, &UcxResource::device) == 0) continue;
    const Uct::Domain domain = uct.domain_of(context, parse_rail_name(rail.name).device, order.rails);
    if (!domain) continue;
    if (uct.registers_host_memory(domain)) seen.working_rails.push_back(rail.name);
    if (order.check_gpudirect && !uct.registers_gpu_memory(domain))
      seen.rails_without_gpudirect.push_back(rail.name);
  }
}

}  // namespace presto
