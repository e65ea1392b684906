// Asks the worker's UCX on which rails it can register GPU memory. Only its lower layer, UCT, tells that
// without a CUDA context, which would cost the launch a second and the GPU some of its memory.
#include <uct/api/uct.h>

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
  EACH(uct_md_close)

namespace presto {
namespace {

// UCT_MD_FLAG_REG_DMABUF, which headers before 1.14 lack.
constexpr std::uint64_t registers_dma_buf = std::uint64_t{1} << 10U;

class Uct {
 public:
  explicit Uct(void* library) {
#define PRESTO_UCT_BIND(name) bind_symbol(library, #name, name);
    PRESTO_UCT_FUNCTIONS(PRESTO_UCT_BIND)
    uct_component_h* list = nullptr;
    unsigned count = 0;
    if (uct_query_components(&list, &count) == UCS_OK) components_ = {list, count};
  }

  // NVIDIA's closed kernel module cannot. Told to insist on dma-buf, UCX's CUDA part then does not open.
  bool cuda_exports_dma_buf() const {
    const uct_component_h cuda = find("cuda_cpy");
    const Config config = config_of(cuda);
    std::array<char, 16> wish{};
    if (!config || uct_config_get(config.get(), "DMABUF", wish.data(), wish.size()) != UCS_OK) return false;
    return wish[0] != 'n' && uct_config_modify(config.get(), "DMABUF", "yes") == UCS_OK &&
           open(cuda, "cuda_cpy", config) != nullptr;
  }

  // Nothing if UCX cannot open the device, which other checks tell.
  std::optional<uct_md_attr_t> attributes_of(const std::string& device) const {
    const uct_component_h verbs = find("ib");
    const Domain domain = open(verbs, device, config_of(verbs));
    // The block has no field mask, so a later release may write past the end that we know.
    std::array<uct_md_attr_t, 4> room{};
    if (!domain || uct_md_query(domain.get(), room.data()) != UCS_OK) return std::nullopt;
    return room[0];
  }

 private:
  using Config = std::unique_ptr<uct_md_config_t, void (*)(void*)>;
  using Domain = std::unique_ptr<uct_md, void (*)(uct_md_h)>;

  uct_component_h find(std::string_view name) const {
    for (const uct_component_h component : components_) {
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
#define PRESTO_UCT_MEMBER(name) decltype(::name)* name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  PRESTO_UCT_FUNCTIONS(PRESTO_UCT_MEMBER)
};

}  // namespace

std::vector<std::string> rails_without_gpudirect(const CheckOrder& order, const WorkerLibraries& libraries) {
  const Uct uct(libraries.load("libucp.so.0"));
  std::optional<bool> cuda_exports;
  std::vector<std::string> rails;
  for (const RailOrder& rail : order.rails) {
    const std::optional<uct_md_attr_t> seen = uct.attributes_of(parse_rail_name(rail.name).device);
    if (!seen || (seen->cap.reg_mem_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA)) != 0) continue;
    const bool takes_dma_buf = (seen->cap.flags & registers_dma_buf) != 0;
    if (takes_dma_buf && !cuda_exports) cuda_exports = uct.cuda_exports_dma_buf();
    if (!takes_dma_buf || cuda_exports == false) rails.push_back(rail.name);
  }
  return rails;
}

}  // namespace presto
