// From steps to words, with opcodes and fields written out from Arm's header a second time.
#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "conformance/fuzz/commands/u85/steps.h"

namespace npusim::conformance::u85 {
namespace {

// clang-format off
enum Opcode {
  kStop = 0x00, kDmaStart = 0x10, kDmaWait = 0x11, kKernelWait = 0x12,
  kPadTop = 0x100, kPadLeft, kPadRight, kPadBottom, kIfmDepth, kUpscale = 0x107,
  kOfmWidth = 0x111, kOfmHeight, kOfmDepth, kOfmPrecision, kBlockWidth, kBlockHeight, kBlockDepth,
  kKernelWidth = 0x120, kKernelHeight, kKernelStride,
  kAccFormat = 0x124, kActivation, kMin, kMax, kWeightRegion, kScaleRegion,
  kResizeXN, kResizeYN, kResizeXOffset, kResizeYOffset, kWeightFormat, kBlockDep,
  kSourceRegion, kDestinationRegion, kSize0, kSize1, kIndexRegion,

  kWithPayload = 0x4000,
  kWeightBase = 0x4020, kScaleBase = 0x4022, kScaleLength, kOfmScale, kIfmScale, kIfm2Scale, kScalar,
  kSource = 0x4030, kDestination, kLength, kSourceStride0, kSourceStride1, kDestinationStride0,
  kDestinationStride1, kIndex, kIndexMax, kIndexSkip,
  kWeight1Base = 0x4090, kResizeXStep = 0x4096, kResizeYStep, kBranch = 0x4100,
};
// clang-format on

struct MapOpcodes {
  int precision, broadcast, zero_point, tiles, region, bases, scale;
};
constexpr MapOpcodes kIfm = {0x105, 0x108, 0x109, 0x10A, 0x10F, 0x4000, kIfmScale};
constexpr MapOpcodes kIfm2 = {0x185, 0x180, 0x189, 0x18A, 0x18F, 0x4080, kIfm2Scale};
constexpr MapOpcodes kOfm = {kOfmPrecision, 0, 0x118, 0x11A, 0x11F, 0x4010, kOfmScale};

constexpr std::size_t kKernelsInFlight = 2;
constexpr std::size_t kDmasInFlight = 4;

bool share_bytes(const std::vector<Allotment>& some, const std::vector<Allotment>& others) {
  return std::ranges::any_of(some, [&](const Allotment& a) {
    return std::ranges::any_of(others, [&](const Allotment& b) { return a.overlaps(b); });
  });
}

int size_code(DataType type) {
  return std::countr_zero(static_cast<unsigned>(element_bytes(type)));
}

int micro_block_code(const Shape3& micro) {
  constexpr std::array kShapes = {11, 12, 14, 22, 24, 44};
  return static_cast<int>(std::ranges::find(kShapes, 10 * micro.height + micro.width) -
                          kShapes.begin());
}

class StepEncoder {
 public:
  explicit StepEncoder(std::span<const int> safe) : safe_(safe) {}

  std::vector<std::uint32_t> encode(const std::vector<Step>& steps) {
    std::set<std::size_t> targets;
    for (const Step& step : steps) {
      if (const auto* branch = std::get_if<Branch>(&step)) targets.insert(branch->target);
    }
    std::vector<std::uint32_t> starts;
    for (const Step& step : steps) {
      // What the registers hold there depends on the way that the stream took.
      if (targets.contains(starts.size())) registers_.clear();
      starts.push_back(static_cast<std::uint32_t>(4 * words_.size()));
      std::visit([this](const auto& alternative) { add(alternative); }, step);
    }
    starts.push_back(static_cast<std::uint32_t>(4 * words_.size()));
    emit(kStop, 0xFFFF);
    for (const std::size_t payload : branch_payloads_) words_[payload] = starts.at(words_[payload]);
    return words_;
  }

 private:
  // With a payload, the parameter is the value's bits 47:32.
  void emit(int opcode, std::int64_t value) {
    const bool payload = (opcode & kWithPayload) != 0;
    words_.push_back(opcode | static_cast<std::uint32_t>(payload ? value >> 32 : value) << 16);
    if (payload) words_.push_back(static_cast<std::uint32_t>(value));
  }
  void set(int opcode, std::int64_t value) {
    const auto [known, is_new] = registers_.try_emplace(opcode, value);
    if (is_new || known->second != value) emit(opcode, known->second = value);
  }
  void set_wide(int opcode, std::int64_t value) { set(opcode, value & 0xFF'FFFF'FFFF); }
  void set_span(int opcode, const RegionSpan& span) {
    set(opcode, static_cast<std::int64_t>(span.offset));
    set(opcode + 1, static_cast<std::int64_t>(span.bytes));
  }

  void wait_for(std::vector<Accesses>& queue, int opcode, const Accesses& next) {
    const auto newest = std::find_if(queue.rbegin(), queue.rend(), [&](const Accesses& old) {
      return share_bytes(old.writes, next.reads) || share_bytes(old.writes, next.writes) ||
             share_bytes(old.reads, next.writes);
    });
    if (newest == queue.rend()) return;
    emit(opcode, newest - queue.rbegin());
    queue.erase(queue.begin(), newest.base());
  }

  static void issue(std::vector<Accesses>& queue, std::size_t limit, const Accesses& next) {
    if (queue.size() == limit) queue.erase(queue.begin());
    queue.push_back(next);
  }

  void add(const Branch& branch) {
    emit(kKernelWait, 0);
    emit(kDmaWait, 0);
    kernels_.clear();
    dmas_.clear();
    emit(kBranch,
         std::int64_t{branch.conditional} << 32 | static_cast<std::int64_t>(branch.target));
    branch_payloads_.push_back(words_.size() - 1);
  }

  void add(const Transfer& dma) {
    const auto region = [](const TransferSide& side) {
      return (side.region == kTableRegion ? 0x103 : side.region) | side.indexed << 11;
    };
    set(kSourceRegion, region(dma.source) | (dma.dimensions - 1) << 9);
    set(kDestinationRegion, region(dma.destination));
    set(kSource, dma.source.offset);
    set(kDestination, dma.destination.offset);
    set(kLength, dma.bytes);
    if (dma.dimensions > 1) set(kSize0, dma.rows);
    if (dma.dimensions > 1 || dma.source.indexed) set_wide(kSourceStride0, dma.source.row_stride);
    if (dma.dimensions > 1 || dma.destination.indexed) {
      set_wide(kDestinationStride0, dma.destination.row_stride);
    }
    if (dma.dimensions > 2) {
      set(kSize1, dma.planes);
      set_wide(kSourceStride1, dma.source.plane_stride);
      set_wide(kDestinationStride1, dma.destination.plane_stride);
    }
    if (dma.source.indexed || dma.destination.indexed) {
      set(kIndexRegion, dma.indices.region);
      set(kIndex, dma.indices.offset);
      set(kIndexMax, dma.largest_index);
      set(kIndexSkip, 0);
    }
    wait_for(kernels_, kKernelWait, dma.accesses);
    wait_for(dmas_, kDmaWait, dma.accesses);
    emit(kDmaStart, 0);
    issue(dmas_, kDmasInFlight, dma.accesses);
  }

  void add(const Operation& op) {
    set_input(kIfm, op.ifm, op);
    if (op.has_ifm2()) set_input(kIfm2, op.ifm2, op);
    if (op.kind == Kind::LeakyRelu) set_scale(kIfm2Scale, op.ifm2.scaling);
    set_output(op);
    if (resizes(op.kind)) set_resize(op);
    if (accumulates(op.kind)) set_window(op);
    if (has_filter(op.kind)) set_weights(op);
    set(kBlockHeight, op.block.height - 1);
    set(kBlockWidth, op.block.width - 1);
    set(kBlockDepth, op.block.depth - 1);
    set(kAccFormat, (op.accumulator_bits == 48) | static_cast<int>(op.start) << 4 |
                        (op.ofm.storage == Storage::None) << 6 |
                        micro_block_code(op.micro_block) << 8);
    order(op);
    emit(facts(op.kind).opcode, facts(op.kind).parameter);
  }

  void order(const Operation& op) {
    const bool serial = in_chain_ || op.ofm.storage == Storage::Chain || after_rearranged_;
    const bool dependent =
        !kernels_.empty() && share_bytes(kernels_.back().writes, op.accesses.reads);
    const int safe = operations_ < safe_.size() ? safe_[operations_] : 0;
    ++operations_;
    set(kBlockDep, serial ? 0 : (dependent ? safe : op.block_dependency));
    wait_for(dmas_, kDmaWait, op.accesses);
    if (!in_chain_) issue(kernels_, kKernelsInFlight, {});
    Accesses& all = kernels_.back();  // a chain counts as one operation
    all.reads.insert(all.reads.end(), op.accesses.reads.begin(), op.accesses.reads.end());
    all.writes.insert(all.writes.end(), op.accesses.writes.begin(), op.accesses.writes.end());
    in_chain_ = op.ofm.storage == Storage::Chain;
    after_rearranged_ = op.transpose != 0 || op.reverse != 0;
  }

  void set_scale(int opcode, const Scaling& scaling) {
    const std::int64_t parameter =
        scaling.shift | scaling.double_rounding_offset << 6 | static_cast<int>(scaling.mode) << 13;
    set(opcode, parameter << 32 | scaling.multiplier);
  }

  // What an operand does not need keeps its stale value.
  void set_map(const MapOpcodes& opcodes, const Operand& operand, int precision) {
    const FeatureMap& map = operand.map;
    set(opcodes.precision, precision | is_signed(map.type) | (map.layout == Layout::Nhcwb16) << 6 |
                               static_cast<int>(operand.storage) << 14);
    set(opcodes.zero_point, map.zero_point);
    if (operand.storage != Storage::None) set(opcodes.region, map.region.index);
    if (operand.storage != Storage::Memory) return;
    set(opcodes.tiles, map.width0 - 1);
    set(opcodes.tiles + 1, map.height0 - 1);
    set(opcodes.tiles + 2, map.height1 - 1);
    for (int tile = 0; tile < 4; ++tile) {
      set(opcodes.bases + tile, static_cast<std::int64_t>(map.tile_offsets.at(tile)));
    }
    set_wide(opcodes.bases + 4, map.stride_x);
    set_wide(opcodes.bases + 5, map.stride_y);
    set_wide(opcodes.bases + 6, map.stride_c);
  }

  void set_input(const MapOpcodes& opcodes, const Operand& input, const Operation& op) {
    set_map(opcodes, input, size_code(input.map.type) << 2);
    if (!is_elementwise(op.kind)) return;
    const Shape3& shape = input.map.shape;
    const bool scalar = input.storage == Storage::None;
    set(opcodes.broadcast, scalar ? 8
                                  : (shape.height < op.shape.height) |
                                        (shape.width < op.shape.width) << 1 |
                                        (shape.depth < op.shape.depth) << 2);
    if (scalar) set(kScalar, input.scalar & UINT32_MAX);
    set_scale(opcodes.scale, input.scaling);
  }

  void set_output(const Operation& op) {
    set_map(kOfm, op.ofm,
            size_code(op.ofm.map.type) << 1 | (op.records.bytes == 0) << 8 | op.reverse << 9 |
                op.transpose << 11);
    set(kOfmHeight, op.shape.height - 1);
    set(kOfmWidth, op.shape.width - 1);
    set(kOfmDepth, op.shape.depth - 1);
    set_scale(kOfmScale, op.ofm.scaling);
    set(kActivation,
        (op.table != nullptr ? op.table->function : 0) | op.table_number << 5 | !op.clamps << 12);
    set(kMin, op.min);
    set(kMax, op.max);
    set(kUpscale, static_cast<int>(op.window.upscale));
    if (op.records.bytes == 0) return;
    set(kScaleRegion, op.records.region.index);
    set_span(kScaleBase, op.records);
  }

  void set_pads_and_depth(const Operation& op) {
    set(kPadTop, op.window.pad_top);
    set(kPadLeft, op.window.pad_left);
    set(kPadBottom, op.window.pad_bottom);
    set(kPadRight, op.window.pad_right);
    set(kIfmDepth, op.ifm.map.shape.depth - 1);
  }

  void set_window(const Operation& op) {
    const Window& w = op.window;
    set_pads_and_depth(op);
    set(kKernelHeight, w.height - 1);
    set(kKernelWidth, w.width - 1);
    const int x = w.stride_x - 1;
    const int y = w.stride_y - 1;
    set(kKernelStride, x % 2 | y % 2 << 1 | op.part_kernel << 2 | (w.dilation_x - 1) << 3 |
                           (w.dilation_y - 1) << 4 | x / 2 << 6 | y / 2 << 9);
  }

  void set_weights(const Operation& op) {
    set(kWeightFormat, (op.weight_format != WeightFormat::Standard) | op.sparse << 4);
    set(kWeightRegion, op.weight_streams[0].region.index);
    set_span(kWeightBase, op.weight_streams[0]);
    for (int k = 1; k < 4; ++k) set_span(kWeight1Base + 2 * (k - 1), op.weight_streams.at(k));
  }

  void set_resize(const Operation& op) {
    const auto steps = [](const ResizeAxis& axis, int block) {
      const std::int64_t across = std::int64_t{block - 1} * axis.step;
      return (axis.step / axis.n | across / axis.n << 4) << 32 | across % axis.n << 16 |
             axis.step % axis.n;
    };
    set_pads_and_depth(op);
    set(kKernelHeight, op.ifm.map.shape.height - 1);
    set(kKernelWidth, op.ifm.map.shape.width - 1);
    set(kIfm2.zero_point, 0);
    set(kResizeXN, op.resize_x.n - 1);
    set(kResizeYN, op.resize_y.n - 1);
    set(kResizeXOffset, op.resize_x.offset & 0xFFF);
    set(kResizeYOffset, op.resize_y.offset & 0xFFF);
    set(kResizeXStep, steps(op.resize_x, op.block.width));
    set(kResizeYStep, steps(op.resize_y, op.block.height));
  }

  std::span<const int> safe_;
  std::size_t operations_ = 0;
  std::vector<std::uint32_t> words_;
  std::map<int, std::int64_t> registers_;
  std::vector<std::size_t> branch_payloads_;  // each holds its target step until the end
  std::vector<Accesses> kernels_;             // that may be in flight, oldest first
  std::vector<Accesses> dmas_;
  bool in_chain_ = false;
  bool after_rearranged_ = false;
};

}  // namespace

std::vector<std::uint32_t> encode_steps(const std::vector<Step>& steps, std::span<const int> safe) {
  return StepEncoder(safe).encode(steps);
}

}  // namespace npusim::conformance::u85
