// Random weights, and their two formats, in an order that is worked out apart from the model's.
#include <algorithm>
#include <cstdlib>
#include <set>

#include "conformance/fuzz/commands/u85/program.h"
#include "model/base/integers.h"
#include "model/weights/mlw_encoder.h"

namespace npusim::conformance::u85 {
namespace {

constexpr int kPaddingTap = -1;

// The sizes of the loops over input channels and taps.
struct WeightLoops {
  int slice = 1;
  int group = 1;
  int run = 1;
  int tap_multiple = 10;
  int extra_taps = 0;  // after each such multiple
};

WeightLoops weight_loops(const Hardware& hardware, const Operation& op) {
  const bool bytes = element_bytes(op.ifm.map.type) == 1;
  if (op.kind == Kind::Depthwise) {
    return {.extra_taps = hardware.macs >= 1024 ? 6 : (hardware.macs == 512 || !bytes ? 2 : 0)};
  }
  const int run = op.sparse ? 16 : 8;
  if (op.part_kernel) return {16, bytes || op.sparse ? 16 : 8, run, bytes && !op.sparse ? 5 : 10};
  int slice = op.sparse && bytes ? 128 : 64;
  if (!op.sparse && op.micro_block.depth == 16 && hardware.macs <= 256) slice = 32;
  return {slice, slice, run, 1};
}

// The taps of one sub-kernel, by their index in the kernel. Each phase of the stride is walked by
// itself, to and fro.
std::vector<int> sub_kernel_order(const Operation& op, const WeightLoops& loops, int top,
                                  int left) {
  const Window& w = op.window;
  const int rows = std::min(8 / w.dilation_y, w.taps_y() - top);
  const int columns = std::min(8 / w.dilation_x, w.taps_x() - left);
  const bool by_phase = op.part_kernel || op.kind == Kind::Depthwise;
  const int step_y = by_phase ? w.stride_y : 1;
  const int step_x = by_phase ? w.stride_x : 1;
  std::vector<int> real;
  for (int phase = 0; phase < step_y * step_x; ++phase) {
    for (int y = phase / step_x; y < rows; y += step_y) {
      const std::ptrdiff_t row_start = std::ssize(real);
      for (int x = phase % step_x; x < columns; x += step_x) {
        real.push_back((top + y) * w.taps_x() + left + x);
      }
      if (y / step_y % 2 == 1) std::reverse(real.begin() + row_start, real.end());
    }
  }
  real.resize(round_up(real.size(), loops.tap_multiple), kPaddingTap);
  std::vector<int> taps;
  for (int i = 0; i < std::ssize(real); ++i) {
    taps.push_back(real[i]);
    if ((i + 1) % loops.tap_multiple == 0) taps.insert(taps.end(), loops.extra_taps, kPaddingTap);
  }
  return taps;
}

// The sequence of each decoder.
std::vector<PlainWeights> decoder_sequences(const Hardware& hardware, const Operation& op,
                                            const PlainWeights& weights) {
  const WeightLoops loops = weight_loops(hardware, op);
  const Window& w = op.window;
  const int depth = op.kind == Kind::Depthwise ? 1 : op.ifm.map.shape.depth;
  const std::int64_t taps_in_all = w.taps_y() * w.taps_x();
  std::vector<std::vector<int>> sub_kernels;
  for (int left = 0; left < w.taps_x(); left += 8 / w.dilation_x) {
    for (int top = 0; top < w.taps_y(); top += 8 / w.dilation_y) {
      sub_kernels.push_back(sub_kernel_order(op, loops, top, left));
    }
  }

  std::vector<PlainWeights> sequences(hardware.decoders);
  const auto add_tap = [&](int first_output, int first_input, int tap) {
    for (int run = first_input; run < first_input + loops.group; run += loops.run) {
      for (int j = 0; j < op.micro_block.depth; ++j) {
        const int output = first_output + j;
        PlainWeights& sequence = sequences[j / 4 % hardware.decoders];
        sequence.resize(sequence.size() + loops.run);
        if (tap == kPaddingTap || output >= op.shape.depth || run >= depth) continue;
        std::copy_n(&weights.at((output * taps_in_all + tap) * depth + run),
                    std::min(loops.run, depth - run), sequence.end() - loops.run);
      }
    }
  };
  const int slices = ceil_div(depth, loops.slice);
  for (int first = 0; first < op.shape.depth; first += op.block.depth) {
    const int end = std::min(first + op.block.depth, op.shape.depth);
    for (int i = 0; i < slices; ++i) {
      const int slice = (first / op.block.depth % 2 == 0 ? i : slices - 1 - i) * loops.slice;
      for (const std::vector<int>& taps : sub_kernels) {
        for (int input = slice; input < std::min(slice + loops.slice, depth);
             input += loops.group) {
          for (int output = first; output < end; output += op.micro_block.depth) {
            for (const int tap : taps) add_tap(output, input, tap);
          }
        }
      }
    }
  }
  return sequences;
}

class BitPacker {
 public:
  void put(int value, int count) {
    for (int bit = 0; bit < count; ++bit, ++position_) {
      if (position_ % 8 == 0) bytes_.push_back(0);
      bytes_.back() |= (value >> bit & 1) << position_ % 8;
    }
  }
  void pad_to(std::size_t multiple) {
    while (position_ % multiple != 0) put(0, 1);
  }
  const std::vector<std::uint8_t>& bytes() const { return bytes_; }

 private:
  std::vector<std::uint8_t> bytes_;
  std::size_t position_ = 0;
};

std::vector<std::uint8_t> fast_stream(WeightFormat format, const PlainWeights& weights) {
  const std::set<std::int16_t> distinct(weights.begin(), weights.end());
  const std::vector<std::int16_t> palette(distinct.begin(), distinct.end());
  const bool raw = format == WeightFormat::FastRaw;
  // The lowest weight gets the lowest code, as far as the offset's byte reaches.
  const int offset = raw ? std::max(-128 - palette.front(), -128) : 0;
  BitPacker packer;
  packer.put(raw ? 1 : (format == WeightFormat::FastPalette2 ? 2 : 0), 2);
  packer.pad_to(104);
  packer.put(offset, 8);
  for (int i = 0; i < 16; ++i) {
    const int weight = !raw && i < std::ssize(palette) ? palette[i] : 0;
    packer.put(2 * std::abs(weight) + (weight < 0), 9);
  }
  for (const std::int16_t weight : weights) {
    if (raw) {
      packer.put(weight + offset, 8);
    } else {
      packer.put(static_cast<int>(std::ranges::find(palette, weight) - palette.begin()),
                 format == WeightFormat::FastPalette2 ? 2 : 4);
    }
  }
  packer.pad_to(256);
  return packer.bytes();
}

}  // namespace

void choose_weights(Operation& op, Choices& choices, bool deep) {
  const bool conv = op.kind == Kind::Conv;
  const int depth = conv ? op.ifm.map.shape.depth : 1;
  const std::int64_t per_channel = std::int64_t{depth} * op.window.taps_y() * op.window.taps_x();
  Random random = choices.bulk();
  if (deep) return op.weights.fill(aligned_weights(random, op.shape.depth, per_channel));
  if (conv) {
    op.part_kernel = choices.chance(50);
    op.sparse = choices.chance(30);
    op.weight_format = static_cast<WeightFormat>(choices.pick({0, 0, 0, 1, 2, 3}));
  }
  // Raw codes span 256 weights, among which the padding needs 0.
  const bool narrow = op.weight_format == WeightFormat::FastRaw || choices.chance(50);
  const int low = narrow ? choices.pick({-128, -128, -choices.number(0, 255)}) : -255;
  const ValueSource values(choices, low, narrow ? low + 255 : 255, 0);
  const int colours = op.weight_format == WeightFormat::FastPalette4   ? 16
                      : op.weight_format == WeightFormat::FastPalette2 ? 4
                                                                       : 0;
  for (PlainWeights& weights : op.weights) {
    std::vector<std::int64_t> palette = {0};
    while (std::ssize(palette) < colours) palette.push_back(values.draw(random));
    weights.resize(op.shape.depth * per_channel);
    std::int64_t kept = 15;  // which of four neighbouring input channels may have a weight
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const std::size_t lane = i % depth % 4;
      if (op.sparse && lane == 0) kept = std::array{3, 5, 6, 9, 10, 12}.at(random.between(0, 5));
      const std::int64_t weight =
          colours > 0 ? palette[random.between(0, colours - 1)] : values.draw(random);
      weights[i] = static_cast<std::int16_t>((kept >> lane & 1) != 0 ? weight : 0);
    }
  }
  // A cache must notice when only the scale records change.
  if (choices.chance(50)) op.weights[1] = op.weights[0];
}

std::vector<std::vector<std::uint8_t>> encode_weights(const Hardware& hardware, const Operation& op,
                                                      int round) {
  const std::vector<PlainWeights> sequences = decoder_sequences(hardware, op, op.weights.at(round));
  if (op.weight_format == WeightFormat::Standard) {
    std::vector<std::vector<std::uint8_t>> streams;
    streams.reserve(sequences.size());
    for (const PlainWeights& sequence : sequences) streams.push_back(encode_mlw(sequence));
    return streams;
  }
  const WeightLoops loops = weight_loops(hardware, op);
  const int turn = op.micro_block.depth * loops.group * loops.tap_multiple / hardware.decoders;
  PlainWeights interleaved;
  for (std::ptrdiff_t first = 0; first < std::ssize(sequences[0]); first += turn) {
    for (const PlainWeights& sequence : sequences) {
      interleaved.insert(interleaved.end(), sequence.begin() + first,
                         sequence.begin() + first + turn);
    }
  }
  return {fast_stream(op.weight_format, interleaved)};
}

}  // namespace npusim::conformance::u85
