#include "sim/rtl/mac_driver.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "model/base/integers.h"
#include "model/datapath/arithmetic.h"
#include "sim/rtl/bits.h"
#include "sim/rtl/elements.h"

namespace npusim::sim::cosim {
namespace {

constexpr int kDotLength = 8;
constexpr int kValueBits = 17;
constexpr int kWeightBits = 9;
constexpr int kSumBits = 40;
constexpr int kPixelBytes = kDotLength * kValueBits / 8;

namespace mac_port {
enum { kIn = 0, kOut = 0 };
enum { kIfm, kWeights, kIfm16, kAcc40, kLast };
}  // namespace mac_port

// A zero point outside an 8-bit type's range takes the values beyond nine bits.
bool needs_wide_values(const FeatureMap& ifm) {
  return min_value(ifm.type) - ifm.zero_point < -256 || max_value(ifm.type) - ifm.zero_point > 255;
}

// Why the array cannot sum this operation, or null.
const char* beyond_the_array(const KernelOperation& op) {
  if (is_elementwise(op.kind)) return "elementwise operator";
  if (is_resize(op.kind)) return "resize";
  if (op.kind == OpKind::MaxPool) return "max pool";
  if (op.kind == OpKind::MinPool || op.kind == OpKind::ArgMax) return "min pool or argmax";
  if (op.accumulator_start != AccumulatorStart::Zero || op.kind == OpKind::NoPool ||
      op.ofm.storage == MapStorage::None) {
    return "kept or preloaded accumulators";
  }
  if (op.kind == OpKind::AveragePool && op.window.padded()) return "padded average pool";
  if (op.scaling == Scaling::TapCount) return "average that counts its taps";
  if (element_bytes(op.ifm.type) > 2) return "32-bit input";
  if (op.kind == OpKind::MatMul && needs_wide_values(op.ifm2)) return "16-bit matrix product";
  return nullptr;
}

// A 48-bit sum that ends within 40 bits is the same in both widths, whatever it passes on its way.
bool sums_fit(const Kernel& kernel, const Block& block) {
  bool fit = true;
  if (kernel.operation().accumulator_bits <= kSumBits) return fit;
  for_each_element(block.box, [&](int y, int x, int c) {
    const std::int64_t sum = kernel.accumulator(block, y, x, c);
    fit = fit && sum == wrap_signed(sum, kSumBits);
  });
  return fit;
}

}  // namespace

MacDriver::MacDriver(Session& session, const UnitSource& source, const rtl_abi::Module& module)
    : UnitDriver(session, source, module),
      pixels_(lanes_of("in_ifm", kDotLength * kValueBits)),
      channels_(lanes_of("in_weights", kDotLength * kWeightBits)) {
  add_stimulus("in", {{"ifm", pixels_ * kDotLength * kValueBits},
                      {"weights", channels_ * kDotLength * kWeightBits},
                      {"ifm16", 1},
                      {"acc40", 1},
                      {"last", 1}});
  add_response("out", {{"acc", pixels_ * channels_ * kSumBits}});
  end_ports(fmt::format("{}x{}", pixels_, channels_));
}

bool MacDriver::suits(const NpuConfig& config) const {
  const Shape3& micro = config.micro_block;
  return micro.height * micro.width == pixels_ && micro.depth == channels_;
}

void MacDriver::accumulate(const NpuConfig& config, const Kernel& kernel, Block& block) {
  kernel.accumulate(block);
  const KernelOperation& op = kernel.operation();
  if (const char* reason = beyond_the_array(op)) return bypass(reason, block.box.elements());
  if (!sums_fit(kernel, block)) return bypass("sum beyond 40 bits", block.box.elements());

  kernel_ = &kernel;
  block_ = &block;
  plan(config);
  begin(to_string(op.kind), op.offset);
  *input(mac_port::kIn, mac_port::kIfm16) = needs_wide_values(op.ifm) ? 1 : 0;
  *input(mac_port::kIn, mac_port::kAcc40) = op.accumulator_bits >= kSumBits ? 1 : 0;
  const std::uint64_t results_before = transfers(mac_port::kOut);
  for (std::int64_t index = 0; index < counts_.elements(); ++index) {
    send_micro_block(micro_block(index), groups_[index % counts_.depth]);
  }
  await(mac_port::kOut, results_before + counts_.elements());
  end();
}

void MacDriver::plan(const NpuConfig& config) {
  micro_shape_ = suits(config) ? config.micro_block : Shape3{1, pixels_, channels_};
  const Box& box = block_->box;
  // A block of one row would leave the lower half of a square array idle.
  if (box.height == 1) micro_shape_ = {1, pixels_, channels_};
  counts_ = {ceil_div(box.height, micro_shape_.height), ceil_div(box.width, micro_shape_.width),
             ceil_div(box.depth, channels_)};

  const KernelOperation& op = kernel_->operation();
  cell_counts_ = {(box.height - 1) * op.window.stride_y + op.window.height,
                  (box.width - 1) * op.window.stride_x + op.window.width,
                  reduces_depth(op.kind) ? ceil_div(op.ifm.shape.depth, kDotLength)
                                         : counts_.depth * ceil_div(channels_, kDotLength)};
  cells_.assign(cell_counts_.elements(), {});
  groups_.resize(counts_.depth);
  for (int group = 0; group < counts_.depth; ++group) {
    list_beats(micro_block(group), groups_[group].beats);
    pack_weights(micro_block(group), groups_[group]);
  }
  started_ = scored_ = 0;
}

Box MacDriver::micro_block(std::int64_t index) const {
  const Box& box = block_->box;
  const int place = static_cast<int>(index / counts_.depth);
  const int y = place / counts_.width * micro_shape_.height;
  const int x = place % counts_.width * micro_shape_.width;
  const int c = static_cast<int>(index % counts_.depth) * channels_;
  return {box.y + y,
          box.x + x,
          box.c + c,
          std::min(micro_shape_.height, box.height - y),
          std::min(micro_shape_.width, box.width - x),
          std::min(channels_, box.depth - c)};
}

std::int64_t MacDriver::cell_of(int y, int x) const {
  const Window& window = kernel_->operation().window;
  const std::int64_t row = (y - block_->box.y) * window.stride_y;
  return (row * cell_counts_.width + (x - block_->box.x) * window.stride_x) * cell_counts_.depth;
}

void MacDriver::list_beats(const Box& micro, std::vector<Beat>& beats) const {
  const KernelOperation& op = kernel_->operation();
  const bool reduces = reduces_depth(op.kind);
  const int first = reduces ? 0 : micro.c;
  const int end = reduces ? op.ifm.shape.depth : micro.c + micro.depth;
  const int first_cell =
      reduces ? 0 : (micro.c - block_->box.c) / channels_ * ceil_div(channels_, kDotLength);
  beats.clear();
  for (int tap_y = 0; tap_y < op.window.taps_y(); ++tap_y) {
    for (int tap_x = 0; tap_x < op.window.taps_x(); ++tap_x) {
      const std::int64_t row = tap_y * op.window.dilation_y;
      const std::int64_t place = row * cell_counts_.width + tap_x * op.window.dilation_x;
      std::int64_t cell = place * cell_counts_.depth + first_cell;
      for (int c = first; c < end; c += kDotLength) {
        beats.push_back({tap_y, tap_x, c, std::min(kDotLength, end - c), cell++});
      }
    }
  }
}

int MacDriver::weight(int c, const Beat& beat, int ifm_c) const {
  const OpKind kind = kernel_->operation().kind;
  if (!reduces_depth(kind) && ifm_c != c) return 0;
  if (kind == OpKind::MatMul) return static_cast<int>(kernel_->matrix_value(*block_, c, ifm_c));
  return has_weights(kind) ? kernel_->weight(c, beat.tap_y, beat.tap_x, ifm_c) : 1;
}

void MacDriver::pack_weights(const Box& micro, ChannelGroup& group) const {
  const std::size_t beat_words = words_for(channels_ * kDotLength * kWeightBits);
  group.weights.assign(group.beats.size() * beat_words, 0);
  for (std::size_t i = 0; i < group.beats.size(); ++i) {
    const Beat& beat = group.beats[i];
    BitWriter writer(&group.weights[i * beat_words]);
    for (int c = micro.c; c < micro.c + micro.depth; ++c) {
      for (int k = 0; k < kDotLength; ++k) {
        writer.put(k < beat.depth ? weight(c, beat, beat.c + k) : 0, kWeightBits);
      }
    }
  }
}

void MacDriver::pack_values(int y, int x, const Beat& beat, Cell& cell) const {
  BitWriter writer(cell.words.data());
  for (int c = beat.c; c < beat.c + beat.depth; ++c) {
    writer.put(kernel_->window_value(*block_, y, x, beat.tap_y, beat.tap_x, c), kValueBits);
  }
  cell.packed = true;
}

void MacDriver::send_micro_block(const Box& micro, const ChannelGroup& group) {
  auto* const ifm = reinterpret_cast<std::uint8_t*>(input(mac_port::kIn, mac_port::kIfm));
  std::memset(ifm, 0, pixels_ * kPixelBytes);
  const std::int64_t corner = cell_of(micro.y, micro.x);
  const std::int64_t down = cell_of(micro.y + 1, micro.x) - corner;
  const std::int64_t across = cell_of(micro.y, micro.x + 1) - corner;
  const std::size_t beat_words = words_for(channels_ * kDotLength * kWeightBits);
  const std::uint32_t* weights = group.weights.data();
  ++started_;
  for (const Beat& beat : group.beats) {
    for (int y = 0; y < micro.height; ++y) {
      for (int x = 0; x < micro.width; ++x) {
        Cell& cell = cells_[corner + y * down + x * across + beat.cell];
        if (!cell.packed) pack_values(micro.y + y, micro.x + x, beat, cell);
        std::memcpy(ifm + (y * micro_shape_.width + x) * kPixelBytes, cell.words.data(),
                    kPixelBytes);
      }
    }
    std::copy_n(weights, beat_words, input(mac_port::kIn, mac_port::kWeights));
    weights += beat_words;
    *input(mac_port::kIn, mac_port::kLast) = &beat == &group.beats.back() ? 1 : 0;
    send(mac_port::kIn);
  }
}

void MacDriver::score(int /*channel*/) {
  if (scored_ == started_) unasked("out");
  const Box micro = micro_block(scored_++);
  std::optional<RtlMismatch> mismatch;
  {
    BitWriter model_sums(expected(mac_port::kOut, 0));
    for (int pixel = 0, lane = 0; pixel < pixels_; ++pixel) {
      const int y = micro.y + pixel / micro_shape_.width;
      const int x = micro.x + pixel % micro_shape_.width;
      const bool used = y < micro.y + micro.height && x < micro.x + micro.width;
      for (int c = micro.c; c < micro.c + channels_; ++c, ++lane) {
        if (!used || c >= micro.c + micro.depth) {
          model_sums.put(0, kSumBits);
          continue;
        }
        const std::int64_t model = kernel_->accumulator(*block_, y, x, c);
        const std::int64_t actual =
            wrap_signed(read_bits(output(mac_port::kOut, 0), lane * kSumBits, kSumBits), kSumBits);
        model_sums.put(model, kSumBits);
        if (actual != model && !mismatch) {
          mismatch = describe(micro, y, x, c);
          mismatch->actual = std::to_string(actual);
        }
        kernel_->set_accumulator(*block_, y, x, c, actual);
      }
    }
  }
  export_expected(mac_port::kOut);
  if (mismatch) wrong_value(*mismatch);
}

RtlMismatch MacDriver::awaited() const {
  const Box micro = micro_block(std::min(scored_, counts_.elements() - 1));
  return describe(micro, micro.y, micro.x, micro.c);
}

RtlMismatch MacDriver::describe(const Box& micro, int y, int x, int c) const {
  constexpr int kProductsShown = 32;
  const KernelOperation& op = kernel_->operation();
  const std::vector<Beat>& beats = groups_[(micro.c - block_->box.c) / channels_].beats;
  std::string inputs =
      fmt::format("{} IFM, {}-bit accumulator, {} beats; value*weight:", to_string(op.ifm.type),
                  op.accumulator_bits, beats.size());
  std::int64_t products = 0;
  for (const Beat& beat : beats) {
    for (int ifm_c = beat.c; ifm_c < beat.c + beat.depth; ++ifm_c) {
      if ((!reduces_depth(op.kind) && ifm_c != c) || ++products > kProductsShown) continue;
      inputs +=
          fmt::format(" {}*{}", kernel_->window_value(*block_, y, x, beat.tap_y, beat.tap_x, ifm_c),
                      weight(c, beat, ifm_c));
    }
  }
  if (products > kProductsShown) inputs += fmt::format(" and {} more", products - kProductsShown);
  return {.coordinate = fmt::format("y={} x={} c={}", y, x, c),
          .inputs = inputs,
          .expected = std::to_string(kernel_->accumulator(*block_, y, x, c))};
}

}  // namespace npusim::sim::cosim
