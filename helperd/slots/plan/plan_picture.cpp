#include "helperd/slots/plan/plan_picture.hpp"

#include <algorithm>
#include <set>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/placement/nearness.hpp"
#include "common/placement/plan_table.hpp"
#include "helperd/slots/plan/svg_canvas.hpp"

namespace presto {
namespace {

enum Layer { socket_layer, node_layer, switch_layer, link_layer, chip_layer };

constexpr Paint socket_paint{"#eef1f5", "#8c97a5"};
constexpr Paint node_paint{"white", "#b6bfca"};
constexpr Paint switch_paint{"#faf6ea", "#d9cda6"};
constexpr Paint gpu_paint{"#dcf0d5", "#4c8c3a"};
constexpr Paint slot_paint{"#dce9fb", "#3669b3"};
constexpr Paint rail_paint{"#ebe0f7", "#7a4fb0"};
constexpr Paint idle_paint{"#f4f4f4", "#b0b0b0", true};
constexpr Paint down_paint{"#fbdfdd", "#c0392b", true};
constexpr Paint near_link_paint{"none", "#55606e"};
constexpr Paint far_link_paint{"none", "#e06c00", true};

constexpr Font title_font{17, "#1c2430", true};
constexpr Font name_font{12, "#1c2430", true};
constexpr Font detail_font{11, "#4a5563"};
constexpr Font warning_font{11, "#a84f00"};
constexpr Font error_font{11, "#c0392b", true};
constexpr Font remark_font{11, "#4a5563", false, true};

constexpr int inset = 8;  // of each frame within the one around it
constexpr int heading_height = 22;
constexpr int chip_height = 20;
constexpr int card_height = 34;
constexpr int gap = 4;
constexpr int left_edge = 4 * inset;
constexpr int gpu_width = 160;
constexpr int slot_width = 290;
constexpr int rail_width = 250;
constexpr int gpu_gutter = 30;
constexpr int rail_gutter = 110;  // where links to far rails pass

struct RailChip {
  std::string name;
  std::string remark;
  bool down = false;
  const Locality* locality = nullptr;
};

// The devices below one PCI switch or host bridge.
struct PciGroup {
  int id = 0;
  const char* title = "";
  std::vector<int> gpus;
  std::vector<RailChip> rails;
};

// A NUMA node, or the several among which the machine does not tell a device's place.
struct NodeFrame {
  std::string title;
  std::string users;
  std::vector<PciGroup> groups;
  std::vector<const Slot*> cpu_slots;
};

std::vector<std::string> wrap_words(const std::string& words, std::size_t letters) {
  std::vector<std::string> lines;
  for (const std::string& word : split(words, ' ')) {
    if (lines.empty() || lines.back().size() + word.size() >= letters) {
      lines.push_back(word);
    } else {
      lines.back() += ' ' + word;
    }
  }
  return lines;
}

class PlanPicture {
 public:
  PlanPicture(const Inventory& inventory, const Plan& plan)
      : inventory_(inventory), plan_(plan), layout_(inventory) {
    for (const Slot& slot : plan.slots) used_rails_.insert(slot.rails.begin(), slot.rails.end());
    sort_into_frames();
  }

  std::string render(const std::string& title) {
    canvas_.label({inset, 24}, title, title_font);
    int y = 36;
    for (const auto& [socket, nodes] : sockets_) y = draw_socket(y, socket, nodes) + inset;
    draw_rail_links();
    draw_legend(y);
    return canvas_.document(width(), draw_findings(y + chip_height + gap) + inset, title);
  }

 private:
  using Frames = std::map<std::vector<int>, NodeFrame>;
  static constexpr int no_socket = IdSet::max_id;

  // A refused plan has no slots, and shows all that the machine has.
  bool shows_gpus() const {
    return plan_.slots.empty() ? !inventory_.gpus.empty() : plan_.slots[0].gpu.has_value();
  }
  int slot_x() const { return left_edge + (shows_gpus() ? gpu_width + gpu_gutter : 0); }
  int rail_x() const { return slot_x() + slot_width + rail_gutter; }
  int width() const { return rail_x() + rail_width + left_edge; }

  NodeFrame& frame_of(const IdSet& nodes) {
    const IdSet sockets = layout_.sockets_of(nodes);
    NodeFrame& frame = sockets_[sockets.size() == 1 ? sockets.front() : no_socket][nodes.ids()];
    if (frame.title.empty()) frame.title = "Somewhere on NUMA nodes " + nodes.str();
    return frame;
  }

  PciGroup& group_of(const Locality& locality) {
    // A switch shows as a root port and two bridges of its own below the host bridge.
    const bool has_switch = locality.bridges > 2;
    const std::size_t host_bridge = locality.ancestors.size() - locality.bridges;
    const int id = locality.bridges == 0 ? -1 : locality.ancestors[host_bridge + (has_switch ? 1 : 0)];
    std::vector<PciGroup>& groups = frame_of(locality.numa_nodes).groups;
    const auto found =
        std::find_if(groups.begin(), groups.end(), [&](const PciGroup& g) { return g.id == id; });
    if (found != groups.end()) return *found;
    return groups.emplace_back(PciGroup{id, has_switch ? "PCI switch" : (id >= 0 ? "Host bridge" : "")});
  }

  void sort_into_frames() {
    for (const NumaNode& node : inventory_.numa_nodes) {
      if (node.cpus.empty()) continue;
      IdSet users;
      for (const Slot& slot : plan_.slots) {
        if (slot.cpus.intersects(node.cpus)) users.insert(slot.index);
      }
      NodeFrame& frame = frame_of({node.id});
      frame.users = users.empty() ? "no slot" : text("slot{} {}", users.size() > 1 ? "s" : "", users.str());
      frame.title = text("NUMA node {}: {}, {}", node.id, counted(node.cpus.size(), "CPU"),
                         describe_memory(node.memory_bytes));
    }
    for (int gpu = 0; shows_gpus() && gpu < std::ssize(inventory_.gpus); ++gpu) {
      group_of(inventory_.gpus[gpu].locality).gpus.push_back(gpu);
    }
    for (const RdmaPort& port : inventory_.rdma_ports) {
      std::string remark(is_rdma(port.fabric) ? title_of(port.fabric) : "RDMA");
      if (port.rate_gbps > 0) remark += text(" {:g}G", port.rate_gbps);
      if (!port.down && std::ranges::count(plan_.left_out, port.name(), &LeftOutPort::name) > 0)
        remark += ", left out";
      group_of(port.locality).rails.push_back({port.name(), remark, port.down, &port.locality});
    }
    for (const NetDevice& device : inventory_.net_devices) {
      if (!used_rails_.contains(device.name)) continue;
      group_of(device.locality).rails.push_back({device.name, "TCP", device.down, &device.locality});
    }
    for (const Slot& slot : plan_.slots) {
      if (!slot.gpu) frame_of({slot.numa_nodes.front()}).cpu_slots.push_back(&slot);
    }
  }

  // Each of these draws from `top` downwards and returns where it ended.
  int draw_socket(int top, int socket, const Frames& nodes) {
    canvas_.label({2 * inset, top + 16}, socket == no_socket ? "Socket unknown" : text("Socket {}", socket),
                  name_font);
    int y = top + heading_height;
    for (const auto& [ids, node] : nodes) y = draw_node(y, node) + inset;
    canvas_.box(socket_layer, {inset, top}, width() - 2 * inset, y - top, socket_paint);
    return y;
  }

  int draw_node(int top, const NodeFrame& node) {
    canvas_.label({3 * inset, top + 15}, node.title, detail_font);
    canvas_.label({width() - 3 * inset, top + 15}, node.users, remark_font);
    int groups_end = top + heading_height;
    int slots_end = groups_end;
    for (const PciGroup& group : node.groups) groups_end = draw_group(groups_end, group) + gap;
    for (const Slot* slot : node.cpu_slots) slots_end = draw_slot(slots_end, *slot, nullptr) + gap;
    const int bottom = std::max(groups_end, slots_end) + gap / 2;
    canvas_.box(node_layer, {2 * inset, top}, width() - 4 * inset, bottom - top, node_paint);
    return bottom;
  }

  int draw_group(int top, const PciGroup& group) {
    const int left = shows_gpus() ? 3 * inset : rail_x() - inset;
    const int start = top + (*group.title != '\0' ? heading_height - gap : gap);
    const int gpus_height = static_cast<int>(group.gpus.size()) * (card_height + gap);
    const int rails_height = static_cast<int>(group.rails.size()) * (chip_height + gap);
    const int height = std::max(gpus_height, rails_height);
    int y = start + (height - gpus_height) / 2;
    for (const int gpu : group.gpus) y = draw_gpu(y, gpu) + gap;
    y = start + (height - rails_height) / 2;
    for (const RailChip& rail : group.rails) y = draw_rail(y, rail) + gap;
    if (*group.title != '\0') {
      canvas_.label({left + inset, top + 13}, group.title, detail_font);
      canvas_.box(switch_layer, {left, top}, width() - 3 * inset - left, start + height + gap / 2 - top,
                  switch_paint);
    }
    return start + height + gap / 2;
  }

  int draw_gpu(int top, int index) {
    const Gpu& gpu = inventory_.gpus[index];
    const auto slot = std::find_if(plan_.slots.begin(), plan_.slots.end(),
                                   [&](const Slot& owner) { return owner.gpu && owner.gpu->pci == gpu.pci; });
    const bool used = slot != plan_.slots.end();
    canvas_.box(chip_layer, {left_edge, top}, gpu_width, card_height, used ? gpu_paint : idle_paint);
    canvas_.label({left_edge + inset, top + 14}, text("GPU {}", index), name_font);
    canvas_.label({left_edge + inset, top + 28}, gpu.pci, detail_font);
    if (!used) return top + card_height;
    const int middle = top + card_height / 2;
    canvas_.curve(link_layer, {left_edge + gpu_width, middle}, {slot_x(), middle}, near_link_paint);
    return draw_slot(top, *slot, &gpu.locality);
  }

  int draw_slot(int top, const Slot& slot, const Locality* gpu) {
    constexpr std::size_t longest_list = 36;
    const std::string cpus = slot.cpus.str();
    canvas_.box(chip_layer, {slot_x(), top}, slot_width, card_height, slot_paint);
    canvas_.label({slot_x() + inset, top + 14}, text("Slot {}", slot.index), name_font);
    canvas_.label({slot_x() + slot_width - inset, top + 14},
                  text("{} on NUMA {}", describe_memory(slot.memory_bytes), slot.numa_nodes.str()),
                  remark_font);
    canvas_.label({slot_x() + inset, top + 28},
                  cpus.size() <= longest_list ? "CPUs " + cpus : counted(slot.cpus.size(), "CPU"),
                  detail_font);
    slot_ends_.push_back({&slot, Anchor(layout_, gpu, slot.numa_nodes), top + card_height / 2});
    return top + card_height;
  }

  int draw_rail(int top, const RailChip& rail) {
    const Paint& paint = rail.down ? down_paint : (used_rails_.contains(rail.name) ? rail_paint : idle_paint);
    canvas_.box(chip_layer, {rail_x(), top}, rail_width, chip_height, paint);
    canvas_.label({rail_x() + inset, top + 14}, rail.name, name_font);
    canvas_.label({rail_x() + rail_width - inset, top + 14}, rail.down ? rail.remark + ", down" : rail.remark,
                  remark_font);
    rail_ends_[rail.name] = {rail.locality, top + chip_height / 2};
    return top + chip_height;
  }

  void draw_rail_links() {
    for (const auto& [slot, anchor, slot_y] : slot_ends_) {
      for (const std::string& rail : slot->rails) {
        const auto& [locality, rail_y] = rail_ends_.at(rail);
        const bool far = anchor.proximity(*locality) == Proximity::other_socket;
        canvas_.curve(link_layer, {slot_x() + slot_width, slot_y}, {rail_x(), rail_y},
                      far ? far_link_paint : near_link_paint);
      }
    }
  }

  void draw_legend(int top) {
    constexpr int pitch = 100;
    int x = inset;
    for (const auto& [paint, meaning] : {std::pair{gpu_paint, "GPU"},
                                         {slot_paint, "slot"},
                                         {rail_paint, "rail"},
                                         {idle_paint, "not used"},
                                         {down_paint, "down"}}) {
      canvas_.box(chip_layer, {x, top + 3}, 24, 14, paint);
      canvas_.label({x + 30, top + 14}, meaning, detail_font);
      x += pitch;
    }
    canvas_.curve(link_layer, {x, top + 10}, {x + 26, top + 10}, far_link_paint);
    canvas_.label({x + 32, top + 14}, "to another socket", detail_font);
  }

  // The picture may travel without the messages that were printed beside it.
  int draw_findings(int top) {
    std::map<std::string, std::vector<std::string>> ports_by_reason;
    for (const auto& [name, reason] : plan_.left_out) ports_by_reason[reason].push_back(name);
    for (const auto& [reason, names] : ports_by_reason)
      top = draw_sentence(top, text("left out: {}: {}", join(names, ", "), reason), detail_font);
    for (const Finding& finding : plan_.findings) {
      if (finding.severity == Severity::note) continue;
      const std::string slots = text("slot{} {}: ", finding.slots.size() > 1 ? "s" : "", finding.slots.str());
      const std::string words =
          text("{}: {}{}", name_of(finding.severity), finding.slots.empty() ? "" : slots, finding.message);
      top = draw_sentence(top, words, finding.severity == Severity::error ? error_font : warning_font);
    }
    return top;
  }

  int draw_sentence(int top, const std::string& words, const Font& font) {
    constexpr int line_height = 15;
    constexpr int letter_width = 7;
    for (const std::string& line : wrap_words(words, (width() - 2 * inset) / letter_width)) {
      top += line_height;
      canvas_.label({inset, top}, line, font);
    }
    return top;
  }

  struct SlotEnd {
    const Slot* slot;
    Anchor anchor;
    int y;
  };

  const Inventory& inventory_;
  const Plan& plan_;
  NumaLayout layout_;
  std::set<std::string> used_rails_;
  std::map<int, Frames> sockets_;
  SvgCanvas canvas_;
  std::vector<SlotEnd> slot_ends_;
  std::map<std::string, std::pair<const Locality*, int>> rail_ends_;
};

}  // namespace

std::string render_plan_svg(const Inventory& inventory, const Plan& plan, const std::string& title) {
  return PlanPicture(inventory, plan).render(title);
}

}  // namespace presto
