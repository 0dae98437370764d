#include <npusim/driver/command_builder.h>

#include <algorithm>
#include <map>
#include <utility>

#include "driver/codegen/pieces.h"
#include "driver/kernels/task_checks.h"
#include "driver/lowering/feature_map.h"
#include "driver/lowering/steps.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"
#include "driver/tensor/batch.h"
#include "model/core/family.h"
#include "model/core/geometry.h"

namespace npusim::driver {

namespace {

// The elements that a map picks from its owner's storage, if they are a view of it.
std::optional<Tensor> view_of_map(const Tensor& owner, const FeatureMap& map) {
  const Shape3& shape = map.shape;
  if (map.type != owner.dtype() || map.width0 < shape.width || map.height0 < shape.height)
    return std::nullopt;
  const std::int64_t size = element_bytes(map.type);
  const bool bricks = map.layout == Layout::Nhcwb16;
  Geometry view = {
      {shape.height, shape.width, shape.depth},
      {map.stride_y / size, map.stride_x / size, bricks ? map.stride_c / size : 1},
      static_cast<std::int64_t>(map.tile_offsets[0] - operand_of(owner).base.offset) / size};
  if (bricks) view.blocking = Blocking{2, kBrickDepth};
  // With the tensor's own rank, a graph needs no view between the task and the kernels around it.
  if (view.offset == owner.storage_offset() && same_steps(view, lowering::as_map(owner.geometry())))
    return owner;
  return view_of(owner, std::move(view), std::nullopt);
}

}  // namespace

struct CommandBuilder::State {
  explicit State(const Context& context) : batch(context) {}

  void keep(const Tensor& tensor) {
    check_same_context("CommandBuilder", batch.context(), tensor);
    shown.emplace(tensor.descriptor().range.begin, tensor);
  }

  // The tensor whose storage holds all of the map.
  const Tensor& owner_of(std::string_view role, FeatureMap map) const {
    map.region.base = kTensorRegionBase;
    const std::uint64_t first = map.address(0, 0, 0);
    auto found = shown.upper_bound(first);
    if (found == shown.begin() ||
        map.region.index != operand_of(std::prev(found)->second).base.region) {
      refuse_call("add: the {} lies in no tensor; get it from feature_map()", role);
    }
    const StorageDescriptor& storage = (--found)->second.descriptor();
    const ByteRange reached = bounds(map, Box::whole(map.shape));
    if (!storage.range.contains(reached)) {
      refuse_call("add: the {} reaches bytes {} to {} of '{}', which has {}", role,
                  static_cast<std::int64_t>(reached.begin - storage.range.begin),
                  static_cast<std::int64_t>(reached.end - storage.range.begin), storage.name,
                  storage.range.size());
    }
    return found->second;
  }

  // Whether the map still picks the elements of a view, as feature_map() gave it.
  bool is_whole_view(const FeatureMap& map) const {
    const auto [first, last] = views.equal_range(map.tile_offsets[0]);
    return std::any_of(first, last, [&](const auto& entry) {
      FeatureMap view = entry.second;
      view.zero_point = map.zero_point;
      return view == map;
    });
  }

  void move_rows(lowering::RowMove move, const Tensor& table, const Tensor& rows,
                 const Tensor& indices) {
    const bool gathers = move == lowering::RowMove::Gather;
    const std::string_view name = gathers ? "gather" : "scatter";
    const auto is_matrix = [](const Tensor& tensor) {
      return tensor.dim() == 2 && lowering::has_adjacent_channels(operand_of(tensor));
    };
    if (!is_matrix(table) || !is_matrix(rows) || table.size(1) != rows.size(1) ||
        table.dtype() != rows.dtype() || (table.size(0) == 0 && rows.size(0) > 0)) {
      refuse_call(
          "{}: it takes a table that has rows, and rows of its type and width, both with "
          "adjacent elements, but got {} and {}",
          name, to_string(table), to_string(rows));
    }
    if (indices.dtype() != DataType::Int32 || indices.shape() != Shape{rows.size(0)} ||
        !indices.is_contiguous()) {
      refuse_call("{}: the indices must be contiguous int32[{}], not {}", name, rows.size(0),
                  to_string(indices));
    }
    const Tensor& destination = gathers ? rows : table;
    check_writable(name, destination);
    check_npu_writes(name, destination);
    if (table.overlaps(rows) || destination.overlaps(indices)) {
      refuse_call("{}: what it writes overlaps what it reads", name);
    }
    for (const Tensor* tensor : {&table, &rows, &indices}) keep(*tensor);
    const BufferStart start = operand_of(indices).base;
    lowering::move_indexed_rows(
        batch.sink(), move, operand_of(table), operand_of(rows),
        {start.region, start.offset + indices.storage_offset() * sizeof(std::int32_t)});
    written.push_back(destination);
  }

  bool is_recorded() const { return TensorAccess::state(batch.context()).recorder != nullptr; }

  // Adds the task as a call, which a recorder sees. Returns false if no call can state it.
  bool add_as_call(Task task, const FeatureMap& ifm) {
    KernelOperation& op = task.operation;
    const bool stands_alone = op.reads_ifm() && op.writes_ofm() && !op.continues_chain() &&
                              op.accumulator_start != AccumulatorStart::Kept && !op.ifm_scalar &&
                              op.kind != OpKind::NoPool;
    if (!stands_alone || op.ofm.rearranged()) return false;
    op.ifm = ifm;
    std::vector<Tensor> tensors;
    for (const FeatureMap* map : {&op.ifm, &op.ifm2, &op.ofm}) {
      if (map == &op.ifm2 && !op.reads_ifm2()) continue;
      const std::optional<Tensor> view = view_of_map(owner_of("map", *map), *map);
      if (!view) return false;
      tensors.push_back(*view);
    }
    const Tensor output = tensors.back();
    tensors.pop_back();
    Call call = {.kind = CallKind::Operation};
    if (lowering::leaves_output_stage(task)) {
      call.clamp_min = op.activation.min;
      call.clamp_max = op.activation.max;
    }
    call.task = std::make_shared<const Task>(std::move(task));
    batch.add(std::move(call), std::move(tensors), output);
    return true;
  }

  CallBatch batch;
  std::multimap<std::uint64_t, FeatureMap> views;  // by their first byte
  std::map<std::uint64_t, Tensor> shown;           // by the storage's address
  std::vector<Tensor> written;
};

CommandBuilder::CommandBuilder(const Context& context) : state_(std::make_unique<State>(context)) {}
CommandBuilder::~CommandBuilder() = default;
CommandBuilder::CommandBuilder(CommandBuilder&&) noexcept = default;
CommandBuilder& CommandBuilder::operator=(CommandBuilder&&) noexcept = default;

FeatureMap CommandBuilder::feature_map(const Tensor& tensor) {
  Operand operand = operand_of(tensor);
  Geometry& geometry = operand.geometry;
  geometry = lowering::as_map(geometry);
  if (geometry.shape.size() > 3 || std::ranges::max(geometry.shape) > kMaxExtent) {
    refuse_call("feature_map: shape {} is not [height, width, depth] with sizes of at most {}",
                shape_string(tensor.shape()), kMaxExtent);
  }
  if (!lowering::has_adjacent_channels(operand) && !lowering::has_bricks(operand)) {
    refuse_call(
        "feature_map: the channels of {} are neither adjacent nor in bricks; call "
        "contiguous() first",
        to_string(tensor));
  }
  FeatureMap map;
  lowering::place_map(map, operand);
  if (tensor.quantizer()) map.zero_point = tensor.quantizer()->zero_point();
  state_->keep(tensor);
  if (!state_->is_whole_view(map)) state_->views.emplace(map.tile_offsets[0], map);
  return map;
}

Task CommandBuilder::task(OpKind kind, const Tensor& ofm, const Tensor& ifm,
                          const std::optional<Tensor>& ifm2) {
  if (ifm2 && !is_binary(kind) && kind != OpKind::MatMul) {
    refuse_call("task: {} has no IFM2", to_string(kind));
  }
  Task task = lowering::plain_task(kind);
  task.operation.ofm = feature_map(ofm);
  task.operation.ifm = feature_map(ifm);
  task.operation.ifm2.type = ifm.dtype();
  if (ifm2) task.operation.ifm2 = feature_map(*ifm2);
  if (kind == OpKind::NoPool) {
    task.operation.ifm2 = task.operation.ifm;
    task.operation.accumulator_start = AccumulatorStart::Ifm2;
  }
  // These give their results 16 bits up.
  if (kind == OpKind::ArgMax || is_resize(kind)) task.operation.ofm_scale = {1, 16};
  if (kind == OpKind::ArgMax) task.operation.rounding = Rounding::Floor;
  return task;
}

void CommandBuilder::add(const Task& task) {
  const KernelOperation& op = task.operation;
  const Shape3& shape = op.ofm.shape;
  if (std::max({shape.height, shape.width, shape.depth}) > kMaxExtent) {
    refuse_call("add: the OFM is {}x{}x{}, and the limit of each is {}", shape.height, shape.width,
                shape.depth, kMaxExtent);
  }
  // A trial refuses impossible fields before the addresses are worked out from them.
  ProgramBuilder trial(state_->batch.sink().config());
  trial.add(task);
  if (trial.empty()) return;
  refuse_lost_settings(op);

  FeatureMap ifm = op.ifm;
  ifm.shape = task_ifm_shape(op);
  if (op.kind != OpKind::NoPool && !op.ifm_scalar) state_->owner_of("IFM", ifm);
  if (op.reads_ifm2()) state_->owner_of("IFM2", op.ifm2);
  const Tensor& output = state_->owner_of("OFM", op.ofm);
  check_npu_writes("add", output);
  check_ifm_extent(op, state_->is_whole_view(op.ifm) && state_->is_whole_view(op.ofm));
  if (state_->is_recorded() && state_->add_as_call(task, ifm)) return;
  state_->batch.sink().add(task);
  state_->written.push_back(output);
}

void CommandBuilder::dma(const Tensor& destination, const Tensor& source) {
  const auto bytes_of = [](const Tensor& tensor) {
    return static_cast<std::uint64_t>(tensor.numel() * element_bytes(tensor.dtype()));
  };
  if (!destination.is_contiguous() || !source.is_contiguous() ||
      bytes_of(destination) != bytes_of(source) || destination.overlaps(source)) {
    refuse_call(
        "dma: it takes contiguous tensors of as many bytes that do not overlap, but got "
        "{} from {}",
        to_string(destination), to_string(source));
  }
  check_npu_writes("dma", destination);
  state_->keep(destination);
  state_->keep(source);
  if (bytes_of(source) == 0) return;
  const auto side = [](const Tensor& tensor) {
    return DmaSide{.region = {operand_of(tensor).base.region},
                   .offset = operand_of(tensor).base.offset +
                             tensor.storage_offset() * element_bytes(tensor.dtype())};
  };
  const DmaOperation dma = {
      .source = side(source), .destination = side(destination), .bytes = bytes_of(source)};
  const auto alignment = facts_of(state_->batch.sink().config()).dma_alignment;
  if ((dma.source.offset | dma.destination.offset | dma.bytes) % alignment != 0) {
    refuse_call(
        "dma: this NPU needs both starts and the length, {}, in multiples of {} bytes; "
        "copy() takes any",
        dma.bytes, alignment);
  }
  if (state_->is_recorded() && destination.dtype() == source.dtype()) {
    return state_->batch.copy(destination,
                              view_of(source,
                                      {destination.shape(), row_major(destination.shape()).strides,
                                       source.storage_offset()},
                                      std::nullopt));
  }
  state_->batch.sink().add(dma);
  state_->written.push_back(destination);
}

void CommandBuilder::gather(const Tensor& rows, const Tensor& table, const Tensor& indices) {
  state_->move_rows(lowering::RowMove::Gather, table, rows, indices);
}

void CommandBuilder::scatter(const Tensor& table, const Tensor& rows, const Tensor& indices) {
  state_->move_rows(lowering::RowMove::Scatter, table, rows, indices);
}

void CommandBuilder::copy(const Tensor& destination, const Tensor& source) {
  check_writable("copy", destination);
  if (destination.overlaps(source)) {
    refuse_call("copy: the two views of '{}' overlap", source.descriptor().name);
  }
  state_->batch.copy(destination, source.expand(destination.shape()));
}

void CommandBuilder::submit() {
  const Context context = state_->batch.context();
  const std::unique_ptr<State> state = std::exchange(state_, std::make_unique<State>(context));
  if (CallRecorder* recorder = TensorAccess::state(context).recorder) {
    for (const Tensor& tensor : state->written) recorder->record_other_write(tensor);
  }
  state->batch.run();
}

}  // namespace npusim::driver
