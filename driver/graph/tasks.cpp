#include "driver/graph/tasks.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "driver/codegen/constant_pool.h"
#include "driver/codegen/pieces.h"
#include "driver/graph/views.h"
#include "driver/lowering/lower.h"
#include "model/base/errors.h"

namespace npusim::driver::graph {
namespace {

constexpr std::size_t kMaxPlanSteps = 1 << 18;

std::string describe_map(const FeatureMap& map) {
  return fmt::format("{}[{}x{}x{}]", npusim::to_string(map.type), map.shape.height, map.shape.width,
                     map.shape.depth);
}

// All that decides which schedules are legal.
std::string describe_workload(const KernelOperation& op) {
  std::string text = fmt::format("{} {}", npusim::to_string(op.kind), describe_map(op.ifm));
  if (op.reads_ifm2()) text += " " + describe_map(op.ifm2);
  text += " to " + describe_map(op.ofm);
  if (op.ofm.rearranged()) text += ", transposed";
  if (const Window& window = op.window; window != Window{}) {
    text += fmt::format(", kernel {}x{}, stride {}x{}", window.taps_y(), window.taps_x(),
                        window.stride_y, window.stride_x);
    if (window.dilation_y * window.dilation_x > 1) {
      text += fmt::format(", dilation {}x{}", window.dilation_y, window.dilation_x);
    }
    if (window.padded()) {
      text += fmt::format(", pad {} {} {} {}", window.pad_top, window.pad_left, window.pad_bottom,
                          window.pad_right);
    }
    if (window.upscale != Upscale::None) {
      text += window.upscale == Upscale::Nearest ? ", repeated input" : ", spread input";
    }
  }
  if (op.accumulator_bits != 32) text += fmt::format(", {}-bit sums", op.accumulator_bits);
  return op.uses_table() ? text + ", table" : text;
}

bool places_are_disjoint(const std::vector<Geometry>& places) {
  for (auto place = places.begin(); place != places.end(); ++place) {
    const auto overlaps = [&](const Geometry& other) { return share_elements(*place, other); };
    if (overlaps_itself(*place) || std::any_of(places.begin(), place, overlaps)) return false;
  }
  return true;
}

class GraphLowering final : TaskSink, ScratchAllocator {
 public:
  explicit GraphLowering(Plan& plan) : plan_(plan), graph_(plan.graph), homes_(graph_.size()) {
    plan_.buffers.resize(1);
    for (const GraphOutput& output : graph_.outputs()) {
      if (!is_stored(output.layout)) continue;
      lower_named(graph_.node(output.node), [&] { house_stored_output(output); });
    }
    for (NodeId id = graph_.size() - 1; id >= 0; --id) house_operands_of_assemble(id);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      lower_named(graph_.node(id), [&] { lower_node(id); });
    }
    for (const GraphOutput& output : graph_.outputs()) {
      lower_named(graph_.node(output.node), [&] { lower_output(output); });
    }
    plan_.constants = constants_.bytes();
  }

 private:
  const NpuConfig& config() const override { return plan_.npu; }

  void add(const Task& task) override {
    if (task.operation.ofm.shape.elements() == 0) return;
    Task completed = task;
    completed.operation = complete_operation(plan_.npu, task);
    std::string workload = describe_workload(completed.operation);
    const int buffer = task.operation.ofm.region.index;
    const auto [entry, is_new] =
        node_sites_.try_emplace({workload, buffer}, static_cast<int>(plan_.sites.size()));
    if (is_new) {
      plan_.sites.push_back(
          {node_name_, std::move(workload), {}, static_cast<int>(plan_.steps.size()), buffer});
    }
    add_step({std::move(completed), entry->second});
  }

  void add(const DmaOperation& dma) override { add_step({dma}); }

  RegionSpan add_constant(std::span<const std::uint8_t> bytes) override {
    return {{0}, constants_.add(bytes), bytes.size()};
  }

  BufferStart allocate(std::uint64_t bytes) override {
    plan_.buffers.push_back({.bytes = bytes});
    return {static_cast<int>(plan_.buffers.size()) - 1, 0};
  }

  void add_step(PlanStep step) {
    if (plan_.steps.size() == kMaxPlanSteps) {
      throw Error(fmt::format("the graph exceeds the limit of {} operations", kMaxPlanSteps));
    }
    plan_.steps.push_back(std::move(step));
  }

  template <typename Action>
  void lower_named(const Node& node, const Action& action) {
    node_name_ = node.name;
    node_sites_.clear();
    with_context(fmt::format("{} '{}'", to_string(node.op()), node.name), action);
  }

  Operand new_buffer(const Node& node) {
    const std::int64_t elements = element_count(node.shape);
    const BufferStart start = allocate(elements * element_bytes(node.type));
    const auto size_from_end = [&](std::size_t n) {
      return node.shape.size() < n ? 1 : static_cast<int>(node.shape[node.shape.size() - n]);
    };
    PlanBuffer& buffer = plan_.buffers.back();
    buffer.type = node.type;
    if (elements > 0) {
      buffer.shape = {static_cast<int>(elements / size_from_end(2) / size_from_end(1)),
                      size_from_end(2), size_from_end(1)};
    }
    return Operand::dense(start, node.type, node.shape);
  }

  const Operand& home(NodeId id) {
    if (!homes_[id]) homes_[id] = new_buffer(graph_.node(id));
    return *homes_[id];
  }

  static std::optional<Operand> part_of(const Operand& whole, const Geometry& part) {
    std::optional<Geometry> geometry = compose_views(whole.geometry, part);
    if (!geometry) return std::nullopt;
    return Operand{whole.base, whole.type, std::move(*geometry)};
  }

  void copy(const Operand& source, const Operand& destination) {
    if (element_count(destination.shape()) == 0) return;
    lower({CallKind::Copy}, std::span(&source, 1), destination, *this, *this);
  }

  bool can_be_housed(NodeId id) const {
    const Node& node = graph_.node(id);
    const bool written = node.kind == NodeKind::Call || node.kind == NodeKind::Assemble ||
                         (node.kind == NodeKind::View && !node.by_address);
    return written && !homes_[id] &&
           std::ranges::count(graph_.outputs(), id, &GraphOutput::node) == 0;
  }

  bool is_stored(const std::optional<StoredLayout>& layout) const {
    return plan_.keep_formats && layout;
  }

  // The node as the host sees it in a blocked format.
  static Node physical(const Node& node, const StoredLayout& layout) {
    return {.type = node.type, .shape = layout.physical_shape};
  }

  // The call that computes the output writes it in its format, through any permutations between.
  void house_stored_output(const GraphOutput& output) {
    NodeId id = output.node;
    Operand place = new_buffer(physical(graph_.node(id), *output.layout));
    plan_.buffers.back().seen_by_host = true;
    if (element_count(place.shape()) != element_count(graph_.node(id).shape)) {
      const int zero_point = output.quantization.value_or(Affine()).zero_point;
      lower({.kind = CallKind::Fill, .fill = zero_point}, {}, place, *this, *this);
    }
    place.geometry = output.layout->geometry;
    stored_outputs_.emplace(&output, place);
    while (graph_.node(id).kind == NodeKind::View && graph_.node(id).by_address) {
      const Node& view = graph_.node(id);
      id = view.operands[0];
      const auto order = as_permutation(view.geometries[0], graph_.node(id).shape);
      if (!order) return;
      std::vector<int> back(order->size());
      for (int dim = 0; dim < std::ssize(back); ++dim) back[(*order)[dim]] = dim;
      place.geometry = permuted(place.geometry, back);
    }
    const NodeKind kind = graph_.node(id).kind;
    if ((kind == NodeKind::Call || kind == NodeKind::View) && !homes_[id]) homes_[id] = place;
  }

  void lower_input(NodeId id, const Node& node) {
    const Node seen = is_stored(node.layout) ? physical(node, *node.layout) : node;
    homes_[id] = new_buffer(seen);
    if (is_stored(node.layout)) homes_[id]->geometry = node.layout->geometry;
    expose(plan_.inputs, seen, node.name, node.quantization, homes_[id]->base.region);
  }

  // Runs from the last node back, so that nested assembles end up in one buffer.
  void house_operands_of_assemble(NodeId id) {
    const Node& node = graph_.node(id);
    if (node.kind != NodeKind::Assemble) return;
    const auto reachable = [&](const Geometry& place) {
      return part_of(home(id), place).has_value();
    };
    if (!std::ranges::all_of(node.geometries, reachable)) homes_[id] = new_buffer(node);
    if (!node.by_address || !places_are_disjoint(node.geometries)) return;
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      const NodeId operand = node.operands[i];
      if (can_be_housed(operand)) homes_[operand] = part_of(home(id), node.geometries[i]);
    }
  }

  void lower_assemble(const Node& node, const Operand& whole) {
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      const Operand& source = home(node.operands[i]);
      const Operand place = *part_of(whole, node.geometries[i]);
      if (source.base.region != place.base.region || source.geometry != place.geometry) {
        copy(source, place);
      }
    }
  }

  void lower_view(NodeId id, const Node& node) {
    const NodeId operand = node.operands[0];
    std::optional<Operand> view = part_of(home(operand), node.geometries[0]);
    if (!view) {
      const Operand dense = new_buffer(graph_.node(operand));
      copy(home(operand), dense);
      view = part_of(dense, node.geometries[0]);
    }
    if (node.by_address) {
      homes_[id] = std::move(view);
    } else {
      copy(*view, home(id));
    }
  }

  void lower_node(NodeId id) {
    const Node& node = graph_.node(id);
    switch (node.kind) {
      case NodeKind::Input:
        return lower_input(id, node);
      case NodeKind::Constant:
        homes_[id] =
            Operand::dense({0, constants_.add(node.constant->bytes)}, node.type, node.shape);
        return;
      case NodeKind::View:
        return lower_view(id, node);
      case NodeKind::Assemble:
        return lower_assemble(node, home(id));
      case NodeKind::Call: {
        std::vector<Operand> operands;
        operands.reserve(node.operands.size());
        for (const NodeId operand : node.operands) operands.push_back(home(operand));
        if (element_count(node.shape) > 0) lower(node.call, operands, home(id), *this, *this);
      }
    }
  }

  // An output is a whole buffer of its own, which the stream writes.
  void lower_output(const GraphOutput& output) {
    const Node& node = graph_.node(output.node);
    if (is_stored(output.layout)) {
      const Operand& stored = stored_outputs_.at(&output);
      if (home(output.node).base.region != stored.base.region) copy(home(output.node), stored);
      return expose(plan_.outputs, physical(node, *output.layout), output.name, output.quantization,
                    stored.base.region);
    }
    Operand place = home(output.node);
    const PlanBuffer& buffer = plan_.buffers[place.base.region];
    const std::uint64_t bytes = element_count(node.shape) * element_bytes(node.type);
    if (place.base.region == 0 || buffer.seen_by_host || buffer.bytes != bytes ||
        !is_one_run(place.geometry)) {
      place = new_buffer(node);
      copy(home(output.node), place);
    }
    expose(plan_.outputs, node, output.name, output.quantization, place.base.region);
  }

  void expose(std::vector<PlanTensor>& tensors, const Node& node, const std::string& name,
              const std::optional<Affine>& affine, int buffer) {
    ModelTensor description = {.name = name, .type = node.type, .shape = node.shape};
    if (affine) description.quantization = {{affine->scale}, {affine->zero_point}};
    tensors.push_back({std::move(description), buffer});
    plan_.buffers[buffer].seen_by_host = true;
  }

  Plan& plan_;
  const Graph& graph_;
  ConstantPool constants_;
  std::vector<std::optional<Operand>> homes_;  // where each node's elements lie
  std::map<const GraphOutput*, Operand> stored_outputs_;
  std::string node_name_;
  std::map<std::pair<std::string, int>, int> node_sites_;  // by workload and buffer
};

}  // namespace

void lower_graph(Plan& plan) { const GraphLowering lowering(plan); }

}  // namespace npusim::driver::graph
