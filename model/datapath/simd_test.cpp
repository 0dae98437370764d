// Every SIMD target against the plain loops, on random operations cut into random boxes.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "model/datapath/brick_scale.h"
#include "model/datapath/plan.h"
#include "model/u55/scale_record.h"
#include "model/u55/weight_order.h"
#include "model/weights/mlw_encoder.h"

namespace npusim::simd_test {

constexpr std::uint64_t kIfm2At = 0x10000;
constexpr std::uint64_t kRecordsAt = 0x20000;
constexpr std::uint64_t kWeightsAt = 0x21000;
constexpr std::uint64_t kOfmAt = 0x60000;
constexpr std::uint64_t kMemoryBytes = 0x70000;

struct FlatMemory : AddressSpace {
  std::uint8_t* resolve(const Access& access) override {
    EXPECT_LE(access.range.end, bytes.size());
    return &bytes[access.range.begin];
  }
  std::vector<std::uint8_t> bytes = std::vector<std::uint8_t>(kMemoryBytes);
};

class RandomCase {
 public:
  explicit RandomCase(unsigned seed, bool with_u85_rules = false) : random_(seed) {
    config = NpuConfig::all()[between(0, 5)];
    op.kind = between(0, 2) == 0 ? pick({OpKind::Conv, OpKind::Depthwise})
                                 : static_cast<OpKind>(between(0, 14));
    if (with_u85_rules) {
      config = NpuConfig::from_name("u85-256");
      op.kind = between(0, 5) == 0 ? pick({OpKind::MatMul, OpKind::Add, OpKind::ResizeBilinear})
                                   : static_cast<OpKind>(between(2, 33));
    }
    op.cores = config.cores;
    op.block = {2, 2, pick({8, 16, 24})};
    op.rounding = pick({Rounding::Double, Rounding::Double, Rounding::Natural});
    op.accumulator_bits = pick({32, 40});
    if (!is_elementwise(op.kind)) choose_window();
    choose_maps();
    has_weights(op.kind) ? choose_weights() : choose_scales();
    if (with_u85_rules) choose_u85_rules();
    if (seed % 16 == 0 && !with_u85_rules) choose_matrix_step();
    for (std::uint64_t i = 0; i < kRecordsAt; i += 4) {
      store_word(i, between(0, 9) == 0 ? pick({0x7F7F7F7FU, 0x80808080U, ~0U}) : random_());
    }
  }

  Shape3 random_box() { return {between(1, 6), between(1, 9), pick({4, 8, 16, 23, 80, 200})}; }

  NpuConfig config;
  KernelOperation op;
  FlatMemory memory;

 private:
  int between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  void store_word(std::uint64_t at, std::uint32_t word) {
    std::memcpy(&memory.bytes[at], &word, 4);
  }

  void choose_window() {
    Window& w = op.window;
    w = {.stride_y = between(1, 2),
         .stride_x = between(1, 3),
         .dilation_y = pick({1, 1, 2}),
         .dilation_x = pick({1, 1, 2})};
    w.height = between(0, 2) * w.dilation_y + 1;
    w.width = between(0, 4) * w.dilation_x + 1;
    if (between(0, 1) == 1) {
      w.pad_top = between(0, w.height / 2), w.pad_bottom = between(0, w.height / 2);
      w.pad_left = between(0, w.width / 2), w.pad_right = between(0, w.width / 2);
    }
    w.upscale = pick({Upscale::None, Upscale::None, Upscale::Nearest, Upscale::Zeros});
    op.weight_order = pick({WeightOrder::DepthFirst, WeightOrder::PartKernel});
  }

  FeatureMap random_map(std::uint64_t at, DataType type, Shape3 shape) {
    FeatureMap map = FeatureMap::dense(0, at, type, shape, pick({Layout::Nhwc, Layout::Nhcwb16}));
    map.zero_point = between(0, 127) - (is_signed(type) ? 64 : 0);
    if (type == DataType::Int32 && between(0, 5) > 0) map.zero_point = 0;
    return map;
  }

  void choose_maps() {
    DataType input = pick({DataType::Int8, DataType::Int8, DataType::UInt8, DataType::Int16});
    if ((is_elementwise(op.kind) || op.kind == OpKind::ReduceSum) && between(0, 2) == 0) {
      input = DataType::Int32;
    }
    if (op.kind == OpKind::ReduceSum && between(0, 3) > 0) op.window = {};
    const int depth = op.kind == OpKind::ReduceSum ? 1 : pick({1, 3, 8, 16, 17, 40, 81});
    const Shape3 shape = {between(1, 3), between(1, depth > 16 ? 4 : 9), depth};
    op.ofm = random_map(kOfmAt, pick({input, input, DataType::Int16, DataType::Int32}), shape);
    op.ifm = random_map(
        0, input, derive_ifm_shape(op.kind, shape, op.window, pick({1, 3, 4, 6, 16, 19, 33})));
    if (is_binary(op.kind)) {
      op.ifm2 =
          random_map(kIfm2At, input,
                     {pick({1, shape.height}), pick({1, shape.width}), pick({1, depth, depth})});
      op.swap_operands = between(0, 1) == 1;
      if (between(0, op.kind == OpKind::Shr ? 1 : 5) == 0) op.ifm2_scalar = between(0, 40);
    }
    op.activation.min = static_cast<int>(std::max<std::int64_t>(min_value(op.ofm.type), -32768));
    if (between(0, 2) == 0) op.activation.min = op.ofm.zero_point;
    op.activation.max = static_cast<int>(std::min<std::int64_t>(max_value(op.ofm.type), 32767));
    if (between(0, 3) == 0) {
      using enum Activation::Function;
      op.activation.function =
          element_bytes(op.ofm.type) == 2 ? pick({Table, Tanh, Sigmoid}) : Table;
      if (op.ofm.type == DataType::Int32) op.activation.range = DataType::Int8;
    }
  }

  // About 2^-drop, and sometimes a power of two, which makes ties.
  Scale random_scale(int drop) {
    const auto multiplier = static_cast<std::uint32_t>(random_() >> between(0, 1));
    return {between(0, 3) == 0 ? 1U << 30 : multiplier, 31 + drop + between(-1, 1)};
  }

  void choose_scales() {
    op.ofm_scale = random_scale(op.kind == OpKind::Mul ? 7 : 1);
    if (op.ifm.type == DataType::Int32 && between(0, 3) > 0) {
      op.ofm_scale = {1, pick({0, 1, 9, 31, 40, 62, 63})};
      return;
    }
    if (op.kind != OpKind::Add && op.kind != OpKind::Sub) return;
    op.operand_scaling.mode = static_cast<OperandScaling::Mode>(between(0, 2));
    if (op.operand_scaling.mode == OperandScaling::Mode::Multiply) {
      op.operand_scaling.a.multiplier = between(1, 3);
      op.operand_scaling.b = between(1, 3);
    } else {
      const int headroom = operand_headroom_bits(op.ifm.type);
      op.operand_scaling.a = random_scale(2 - headroom);
      op.ofm_scale = random_scale(headroom);
    }
  }

  // A MUL or a REDUCE_SUM, as Vela makes them of a matrix product.
  void choose_matrix_step() {
    const Shape3 shape = {between(1, 3), between(1, 9), pick({1, 7, 16, 35, 64})};
    op = {.kind = pick({OpKind::Mul, OpKind::ReduceSum}), .block = {2, 2, 16}};
    if (op.kind == OpKind::Mul) {
      const DataType type = pick({DataType::Int8, DataType::UInt8, DataType::Int16});
      op.ifm = random_map(0, type, shape);
      op.ifm2 =
          random_map(kIfm2At, type, {pick({1, shape.height}), pick({1, shape.width}), shape.depth});
      op.ofm = FeatureMap::dense(0, kOfmAt, DataType::Int32, shape);
      return;
    }
    // Small words from the end of the memory, or large ones that overflow.
    op.ifm = random_map(pick({0, 0x68000, 0x68000}), DataType::Int32, shape);
    for (std::uint64_t at = 0x68000; at < kMemoryBytes; at += 4)
      store_word(at, between(-70000, 70000));
    op.ofm = random_map(kOfmAt, pick({DataType::Int8, DataType::Int16, DataType::Int32}),
                        {shape.height, shape.width, 1});
    op.ofm_scale = random_scale(pick({0, 12}));
    op.rounding = pick({Rounding::Double, Rounding::Truncate, Rounding::Natural});
  }

  void choose_u85_rules() {
    op.rounding = static_cast<Rounding>(between(0, 5));
    op.double_rounding_offset = pick({0, 0, 8});
    op.accumulator_bits = pick({32, 48});
    op.activation.overflow = pick({Activation::Overflow::Clamp, Activation::Overflow::Wrap});
    op.ofm_scale = pick({Scale{}, random_scale(op.kind == OpKind::MatMul ? 9 : 1)});
    if (is_elementwise(op.kind)) return choose_operands();
    op.scaling = op.kind == OpKind::AveragePool ? Scaling::TapCount : Scaling::Global;
    Shape3 shape = op.ofm.shape;
    int depth = op.ifm.shape.depth;
    if (op.kind == OpKind::MatMul) {
      op.window = {.stride_x = between(1, 2)};
      shape.height = 1;
      depth = pick({depth, 300});
      op.ifm2 = random_map(kIfm2At, op.ifm.type, {1, shape.depth, depth});
    }
    if (op.kind == OpKind::ArgMax) {
      op.window = {.width = between(1, 20)};
      op.ofm_scale = {1, 16};
      op.rounding = Rounding::Floor;
    }
    if (op.kind == OpKind::NoPool || (op.kind == OpKind::MaxPool && between(0, 2) == 0)) {
      op.accumulator_start = AccumulatorStart::Ifm2;
      op.ifm2 = random_map(kIfm2At, DataType::Int32, shape);
    }
    Shape3 input = derive_ifm_shape(op.kind, shape, op.window, depth);
    if (is_resize(op.kind)) {
      op.window = {};
      op.ofm_scale = {1, between(15, 24)};
      for (ResizeAxis* axis : {&op.resize_y, &op.resize_x}) {
        *axis = {pick({1, 2, 7, 300}), between(0, 9), between(-1, 1)};
      }
      input = {between(1, 4), between(1, 5), shape.depth};
    }
    op.ifm = random_map(0, op.ifm.type, input);
    choose_store(shape);
  }

  void choose_operands() {
    op.swap_operands = false;
    op.operand_scaling = {.mode = OperandScaling::Mode::Each};
    for (InputScale& input : op.operand_scaling.each) {
      input = {pick({Scale{}, Scale{}, Scale{64, 2}, random_scale(-between(0, 8))}),
               pick({Rounding::Double, Rounding::Natural}), pick({0, 15, 20})};
    }
    const Shape3 shape = op.ofm.shape;
    const DataType type = pick({op.ifm.type, op.ifm.type, DataType::Int32});
    op.ifm = random_map(0, type, {pick({1, shape.height}), shape.width, pick({1, shape.depth})});
    op.ifm2 = random_map(kIfm2At, type, op.ifm2.shape);
    if (type == DataType::Int32) op.ifm.zero_point = op.ifm2.zero_point = 0;
    choose_store(shape);
  }

  void choose_store(const Shape3& shape) {
    FeatureMap map = {.shape = shape};
    if (between(0, 1) == 0) {
      map.axis_order = static_cast<AxisOrder>(between(0, 5));
    } else {
      map.mirror = static_cast<Mirror>(between(0, 3));
    }
    op.ofm = random_map(kOfmAt, op.ofm.type, map.stored().shape);
    op.ofm.shape = shape;
    op.ofm.axis_order = map.axis_order;
    op.ofm.mirror = map.mirror;
  }

  void choose_weights() {
    const npusim::u55::WeightGeometry geometry = npusim::u55::WeightGeometry::of(config, op);
    const int most = pick({127, 127, 255});
    std::uint64_t at = kWeightsAt;
    for (int core = 0; core < op.cores; ++core) {
      std::vector<std::int16_t> weights(geometry.stream_length(core));
      for (std::int16_t& weight : weights) weight = static_cast<std::int16_t>(between(-most, most));
      const std::vector<std::uint8_t> encoded = encode_mlw(weights);
      std::ranges::copy(encoded, &memory.bytes[at]);
      op.weights[core] = {{}, at, encoded.size()};
      at += encoded.size();
      op.scales[core] = {{}, kRecordsAt + 0x800 * core, 0x800};
      for (int c = 0; c < geometry.core_channels(core); ++c) {
        npusim::u55::ScaleRecord{between(-9999, 9999), random_scale(8 * element_bytes(op.ifm.type))}
            .write(&memory.bytes[op.scales[core].offset + c * kScaleRecordBytes]);
      }
    }
  }

  std::mt19937 random_;
};

std::vector<std::uint8_t> run(RandomCase& test, const SimdTarget& target, const Shape3& box) {
  Datapath datapath(test.config, target);
  std::copy_n(test.memory.bytes.begin(), 2048, &datapath.shram()[test.config.table_address(0)]);
  const std::span<std::uint8_t> output = std::span(test.memory.bytes).subspan(kOfmAt, 0x8000);
  std::memset(output.data(), 0x5A, output.size());
  const Kernel kernel = datapath.prepare(test.op, test.memory);
  const BlockGrid grid(test.op.ofm.shape, box);
  Block block;
  // Half of the cases that have a shortcut take it.
  if (box.width % 2 == 0 && kernel.run_in_memory(block)) return {output.begin(), output.end()};
  for (std::int64_t index = grid.size() - 1; index >= 0; --index) {
    kernel.gather(grid[index], block);
    kernel.accumulate(block);
    kernel.finish(block);
    kernel.scatter(block);
  }
  return {output.begin(), output.end()};
}

TEST(SimdTargets, EqualThePlainLoopsOnAnyPartition) {
  for (unsigned seed = 1; seed <= 2000; ++seed) {
    RandomCase test(seed, seed > 500);
    const auto expected = run(test, simd_targets().back(), test.op.ofm.shape);
    for (const SimdTarget& target : simd_targets()) {
      const Shape3 box = seed % 2 == 0 ? test.random_box() : test.op.ofm.shape;
      ASSERT_TRUE(run(test, target, box) == expected)
          << "seed " << seed << ", " << to_string(test.op.kind) << " on " << target.name;
    }
  }
}

// Scales of every size, with biases far outside 32 bits, at the ends of the promised range.
TEST(SimdTargets, RescaleIsExactWheneverItFolds) {
  std::mt19937_64 random(7);
  const auto of_random_size = [&](int bits) {
    return static_cast<std::int64_t>(random()) >> (63 - random() % bits);
  };
  int folded = 0;
  for (int round = 0; round < 20'000; ++round) {
    const LaneScaling scaling{
        of_random_size(40),
        {static_cast<std::uint32_t>(of_random_size(33)), static_cast<int>(random() % 64)},
        round % 3 == 0 ? Rounding::Natural : Rounding::Double,
        round % 5 == 0 ? 11 : kDoubleRoundingBit};
    const ValueRange range{-std::abs(of_random_size(32)), std::abs(of_random_size(32))};
    BrickScale scale;
    if (!fold_scale(scaling, range, scale)) continue;
    ++folded;
    alignas(64) std::array<std::int32_t, kBrickDepth> values = {};
    alignas(64) std::array<std::int32_t, kBrickDepth> results = {};
    for (int i = 0; i < kBrickDepth; ++i) {
      const std::int64_t wanted = i < 4 ? i - 2 - scaling.bias : of_random_size(34);
      values[i] = static_cast<std::int32_t>(std::clamp(wanted, range.low, range.high));
    }
    for (const SimdTarget& target : simd_targets().first(simd_targets().size() - 1)) {
      target.finish[2]({values.data(), 1, 1, &scale, 0, 0, INT32_MIN, INT32_MAX,
                        reinterpret_cast<std::uint8_t*>(results.data())});
      for (int i = 0; i < kBrickDepth; ++i) {
        const std::int64_t expected = scaling.clamp(rescale(
            values[i] + scaling.bias, scaling.scale, scaling.rounding, scaling.first_rounding_bit));
        if (results[i] != expected) FAIL() << "round " << round << " on " << target.name;
      }
    }
  }
  EXPECT_GT(folded, 10'000);
}

TEST(PlanCaching, SeesNewWeightsAndRecordsAtTheSameAddress) {
  KernelOperation op;
  op.ifm = op.ofm = FeatureMap::dense(0, 0, DataType::Int8, {});
  op.block.depth = 8;
  op.scales[0] = {{}, kRecordsAt, 16};
  FlatMemory memory;
  Datapath datapath(NpuConfig{});
  for (const auto& [weight, bias] : {std::pair{5, 1}, {6, 1}, {6, 2}, {5, 1}}) {
    const auto encoded =
        encode_mlw(std::vector<std::int16_t>(256, static_cast<std::int16_t>(weight)));
    std::ranges::copy(encoded, &memory.bytes[kWeightsAt]);
    op.weights[0] = {{}, kWeightsAt, encoded.size()};
    npusim::u55::ScaleRecord{bias}.write(&memory.bytes[kRecordsAt]);
    const Kernel kernel = datapath.prepare(op, memory);
    EXPECT_EQ(kernel.weight(0, 0, 0, 0), weight);
    EXPECT_EQ(kernel.output_scaling(0).bias, bias);
  }
}

}  // namespace npusim::simd_test
