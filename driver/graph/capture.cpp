// Turns calls that write storages into nodes that each stand for one value.
#include <fmt/format.h>
#include <npusim/driver/pattern.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "driver/graph/views.h"
#include "driver/tensor/state.h"

namespace npusim::driver::graph {
namespace {

std::optional<Affine> captured_affine(const Tensor& tensor) {
  const std::optional<Quantizer>& quantizer = tensor.quantizer();
  if (!quantizer || quantizer->is_per_channel()) return std::nullopt;
  return Affine{quantizer->scale(), quantizer->zero_point()};
}

std::optional<StoredLayout> stored_layout(const Tensor& tensor) {
  if (!tensor.geometry().blocking || !tensor.matches_descriptor() || tensor.numel() == 0)
    return std::nullopt;
  return StoredLayout{tensor.geometry(), tensor.descriptor().padded_shape};
}

std::int64_t storage_elements(const Tensor& tensor) {
  return static_cast<std::int64_t>(tensor.descriptor().range.size()) /
         element_bytes(tensor.dtype());
}

// The strides that pick these row-major indices, if any do.
std::optional<Geometry> view_that_picks(const Shape& shape,
                                        const std::vector<std::int64_t>& indices) {
  Geometry view = row_major(shape);
  view.offset = indices[0];
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] > 1) view.strides[dim] = indices[view.strides[dim]] - indices[0];
  }
  bool fits = true;
  auto next = indices.begin();
  for_each_offset(view, [&](std::int64_t position) { fits &= position == *next++; });
  return fits ? std::optional(view) : std::nullopt;
}

class GraphCapture final : public CallRecorder {
 public:
  explicit GraphCapture(const Context& context)
      : context_(context), outer_(context.set_recorder(this)) {}
  ~GraphCapture() override { context_.set_recorder(outer_); }
  GraphCapture(const GraphCapture&) = delete;
  GraphCapture& operator=(const GraphCapture&) = delete;

  void add_input(const Tensor& tensor) {
    Node input = {NodeKind::Input, tensor.descriptor().name, {},
                  tensor.dtype(),  tensor.shape(),           captured_affine(tensor)};
    input.layout = stored_layout(tensor);
    const NodeId id = graph_.add(std::move(input));
    if (write(tensor, id)) {
      throw Error(fmt::format("input {} shares elements with itself or with another input",
                              graph_.inputs().size() - 1));
    }
  }

  void add_output(const Tensor& tensor) {
    recording_ = true;
    NodeId id = read(tensor);
    if (graph_.node(id).quantization != captured_affine(tensor)) {
      Node view = {NodeKind::View,         {}, {id}, tensor.dtype(), tensor.shape(),
                   captured_affine(tensor)};
      view.geometries = {row_major(tensor.shape())};
      id = graph_.add(std::move(view));
    }
    if (std::optional<StoredLayout> layout = stored_layout(tensor)) {
      return graph_.add_stored_output(id, std::move(*layout));
    }
    graph_.add_output(id);
  }

  void record(const Call& call, std::span<const Tensor> inputs, const Tensor& output) override {
    recording_ = true;
    if (outer_ != nullptr) outer_->record(call, inputs, output);
    Node node = {NodeKind::Call,          {},  {}, output.dtype(), output.shape(),
                 captured_affine(output), call};
    for (const Tensor& input : inputs) node.operands.push_back(read(input));
    write(output, graph_.add(std::move(node)));
    recording_ = false;
  }

  // The host may look at what depends on the inputs, but must not hand it back as a constant.
  void record_download(const Tensor& tensor, bool as_weights) override {
    if (recording_) return;
    if (outer_ != nullptr) outer_->record_download(tensor, as_weights);
    if (!depends_on_input(tensor)) return;
    if (as_weights) {
      throw Error(fmt::format(
          "'{}' depends on the graph's inputs, and as weights or a bias it would keep its present "
          "values; make it a constant, or give the kernel the tensor itself",
          tensor.descriptor().name));
    }
    if (first_look_) return;
    first_look_ = {tensor.descriptor().name, TensorAccess::state(context_).storages_made};
  }

  bool varies(const Tensor& tensor) override {
    if (outer_ != nullptr && outer_->varies(tensor)) return true;
    return tensor.context() == context_ && depends_on_input(tensor);
  }

  void record_other_write(const Tensor& output) override {
    throw Error(
        fmt::format("an upload, or a task that does not read and write plain views, writes '{}', "
                    "which a graph cannot hold",
                    output.descriptor().name));
  }

  const Graph& graph() const { return graph_; }

 private:
  static constexpr int kUnwritten = -1;

  struct Write {
    NodeId node;
    Geometry place;
  };

  // The last write of an element, and the element's index in that write's node.
  struct Origin {
    int write = kUnwritten;
    std::int32_t index = 0;
  };

  struct History {
    std::vector<Write> writes;
    std::vector<Origin> origins;
  };

  // The first download of values that depend on an input.
  struct Look {
    std::string name;
    std::uint64_t storages_made = 0;
  };

  void refuse_frozen_upload(const Tensor& constant) const {
    if (!first_look_ || constant.storage_id() < first_look_->storages_made) return;
    throw Error(fmt::format(
        "'{}' was uploaded after the host read '{}', which depends on the graph's inputs, so the "
        "graph may freeze those values; upload it earlier, or compute it with kernels",
        constant.descriptor().name, first_look_->name));
  }

  bool depends_on_input(const Tensor& tensor) {
    const History& history = histories_[tensor.storage_id()];
    if (history.writes.empty() || tensor.numel() == 0) return false;
    bool found = false;
    for_each_offset(tensor.geometry(), [&](std::int64_t position) {
      const int last = history.origins.at(position).write;
      found = found || (last != kUnwritten && depends_on_input(history.writes[last].node));
    });
    return found;
  }

  bool depends_on_input(NodeId id) {
    while (std::ssize(varies_) <= id) {
      const Node& node = graph_.node(static_cast<NodeId>(varies_.size()));
      varies_.push_back(node.kind == NodeKind::Input ||
                        std::ranges::any_of(node.operands, [&](NodeId operand) -> bool {
                          return varies_[operand];
                        }));
    }
    return varies_[id];
  }

  // Returns whether an element had been written before.
  bool write(const Tensor& tensor, NodeId node) {
    check_context(tensor);
    History& history = histories_[tensor.storage_id()];
    history.origins.resize(storage_elements(tensor));
    Origin next = {static_cast<int>(history.writes.size()), 0};
    history.writes.push_back({node, tensor.geometry()});
    bool overwrites = false;
    for_each_offset(tensor.geometry(), [&](std::int64_t position) {
      overwrites |= std::exchange(history.origins.at(position), next).write != kUnwritten;
      ++next.index;
    });
    return overwrites;
  }

  NodeId read(const Tensor& tensor) {
    check_context(tensor);
    const History& history = histories_[tensor.storage_id()];
    std::set<int> writes;
    std::vector<std::int64_t> indices;
    if (!history.writes.empty()) {
      for_each_offset(tensor.geometry(), [&](std::int64_t position) {
        writes.insert(writes.end(), history.origins.at(position).write);
        indices.push_back(history.origins.at(position).index);
      });
    }
    if (writes.empty() || *writes.rbegin() == kUnwritten) {
      if (tensor.numel() > 0) refuse_frozen_upload(tensor);
      return graph_.add_constant(tensor.download(), captured_affine(tensor),
                                 tensor.descriptor().name);
    }
    if (writes.size() == 1) {
      if (const std::optional<Geometry> view = view_that_picks(tensor.shape(), indices)) {
        return view_of(history.writes[*writes.begin()].node, *view);
      }
    }
    return view_of(assemble(tensor, history, writes), tensor.geometry());
  }

  NodeId view_of(NodeId base, const Geometry& view) {
    const bool whole = view.shape == graph_.node(base).shape && is_one_run(view);
    return whole ? base : graph_.add_view(base, view);
  }

  // The storage, as far as these writes made it. What nothing recorded has written is constant.
  NodeId assemble(const Tensor& tensor, const History& history, const std::set<int>& writes) {
    const std::int64_t elements = storage_elements(tensor);
    const Geometry whole = row_major(tensor.numel() == elements ? tensor.shape() : Shape{elements});
    const Tensor storage = tensor.physical().as_strided(whole.shape, whole.strides, 0);
    Node node = {NodeKind::Assemble,     {}, {}, tensor.dtype(), storage.shape(),
                 captured_affine(tensor)};
    for (const int index : writes) {
      const Write part = index == kUnwritten
                             ? Write{graph_.add_constant(storage.download()), storage.geometry()}
                             : history.writes[index];
      node.operands.push_back(part.node);
      node.geometries.push_back(part.place);
    }
    return graph_.add(std::move(node));
  }

  void check_context(const Tensor& tensor) const {
    if (tensor.context() != context_) {
      throw Error(fmt::format("'{}' belongs to another context than the graph's first input",
                              tensor.descriptor().name));
    }
  }

  Context context_;
  CallRecorder* outer_;
  Graph graph_;
  std::map<std::uint64_t, History> histories_;  // by storage
  std::optional<Look> first_look_;
  std::vector<bool> varies_;  // by node: whether it depends on an input
  bool recording_ = false;    // downloads are then the recorders' own
};

}  // namespace

Graph capture(const std::vector<Tensor>& inputs, const TensorFunction& function) {
  if (inputs.empty() || !function) throw Error("a capture needs a function and at least one input");
  GraphCapture recorder(inputs.front().context());
  for (const Tensor& input : inputs) recorder.add_input(input);
  for (const Tensor& output : function(inputs)) recorder.add_output(output);
  return rewrite(recorder.graph(), {});
}

}  // namespace npusim::driver::graph
