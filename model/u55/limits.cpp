// Sources: the fields of Arm's headers, and the constraints that Vela compiles under.
#include "model/u55/limits.h"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "model/core/geometry.h"

namespace npusim::u55 {
namespace {

constexpr int kMostPadBefore = 127;
constexpr int kMostPadAfter = 128;
constexpr int kMostStride = 3;
constexpr std::uint64_t kMostScaleBytes = (1 << 20) - 1;

bool is_32_bit(const FeatureMap& map) { return element_bytes(map.type) == 4; }

// Vela's default core gives a MAX pool an average's scale, 1 / cells. Its networks are exact only
// if that has no effect, so it is the one scale besides 1 whose result is known.
bool is_average_scale(const KernelOperation& op, const Scale& scale) {
  const double factor = std::ldexp(scale.multiplier, -scale.shift);
  return std::abs(factor * static_cast<double>(window_taps(op.window)) - 1) < 1e-4;
}

class LimitCheck {
 public:
  explicit LimitCheck(const NpuConfig& config) : config_(config) {}

  std::vector<CommandProblem> take() { return std::move(problems_); }

  void check(const KernelOperation& op) {
    check_region("IFM", op.ifm.region);
    if (op.reads_ifm2()) check_region("IFM2", op.ifm2.region);
    check_region("OFM", op.ofm.region);
    if (has_weights(op.kind)) check_filter(op);
    if (!is_elementwise(op.kind)) check_window(op.window);
    check_types(op);
    check_scales(op);
    check_blocks(op);
  }

  void check(const DmaOperation& dma) {
    check_region("source", dma.source.region);
    check_region("destination", dma.destination.region);
    if (dma.source.shram) add("reads SHRAM, and a DMA can only write it", "copy from a region");
    if (dma.destination.shram && (dma.destination.core_mask & 1) == 0) {
      add(fmt::format("writes SHRAM with the core mask {}, which leaves out core 0",
                      dma.destination.core_mask),
          "put 3 in the region field of DMA0_DST_REGION");
    }
  }

 private:
  void add(std::string problem, std::string fix) {
    problems_.push_back({std::move(problem), std::move(fix)});
  }

  void check_region(std::string_view what, const Region& region) {
    if (!region.custom_dma) return;
    add(fmt::format("selects a custom DMA for its {}, and {} has none", what, config_.name()),
        "clear bit 15 of the region's register");
  }

  void check_filter(const KernelOperation& op) {
    check_region("weights", op.weights[0].region);
    check_region("scale records", op.scales[0].region);
    for (int core = 0; core < op.cores; ++core) {
      if (op.scales[core].bytes <= kMostScaleBytes) continue;
      add(fmt::format("has {} bytes of scale records, and SCALE_LENGTH has 20 bits",
                      op.scales[core].bytes),
          "give the length of the records that it uses");
    }
  }

  void check_window(const Window& w) {
    if (w.pad_top > kMostPadBefore || w.pad_left > kMostPadBefore || w.pad_bottom > kMostPadAfter ||
        w.pad_right > kMostPadAfter) {
      add(fmt::format("pads by {} above, {} left, {} below and {} right, and the limits are {}, "
                      "{}, {} and {}",
                      w.pad_top, w.pad_left, w.pad_bottom, w.pad_right, kMostPadBefore,
                      kMostPadBefore, kMostPadAfter, kMostPadAfter),
          "store the rest of the padding in the IFM");
    }
    if (w.stride_y > kMostStride || w.stride_x > kMostStride) {
      add(fmt::format("has strides of {}x{}, and the limit is {}", w.stride_y, w.stride_x,
                      kMostStride),
          "use an operation for each row or column of outputs");
    }
  }

  void check_types(const KernelOperation& op) {
    if (is_binary(op.kind) && op.ifm.type != op.ifm2.type) {
      add(fmt::format("has an IFM of {} and an IFM2 of {}, which must match",
                      to_string(op.ifm.type), to_string(op.ifm2.type)),
          "convert one of them first");
    }
    const bool keeps_width = op.kind == OpKind::Shl || op.kind == OpKind::Clz;
    if ((keeps_width || op.kind == OpKind::Shr) && !is_32_bit(op.ifm)) {
      add(fmt::format("reads {}, and takes only 32 bits", to_string(op.ifm.type)),
          "widen the input first");
    } else if (keeps_width && !is_32_bit(op.ofm)) {
      add(fmt::format("writes {}, and gives only 32 bits", to_string(op.ofm.type)),
          "narrow the result in an operation of its own");
    }
    const auto check_zero_point = [&](std::string_view what, const FeatureMap& map) {
      if (!is_32_bit(map) || map.zero_point == 0) return;
      add(fmt::format("has the zero point {} on a 32-bit {}, which takes none", map.zero_point,
                      what),
          "subtract it in an operation of its own");
    };
    check_zero_point("IFM", op.ifm);
    if (is_binary(op.kind)) check_zero_point("IFM2", op.ifm2);
  }

  void check_scales(const KernelOperation& op) {
    const Scale scale = op.ofm_scale.value_or(Scale{});
    const bool unscaled = op.kind == OpKind::MaxPool || op.kind == OpKind::Min ||
                          op.kind == OpKind::Max || op.kind == OpKind::Clz ||
                          op.kind == OpKind::Shr || op.kind == OpKind::Shl;
    if (unscaled) {
      const bool is_one = scale.multiplier == std::uint64_t{1} << (scale.shift & 63);
      if (is_one || (op.kind == OpKind::MaxPool && is_average_scale(op, scale))) return;
      return add(
          fmt::format("has the scale {} / 2^{}, and cannot scale", scale.multiplier, scale.shift),
          "rescale in an operation of its own");
    }
    if (!is_elementwise(op.kind) || !(is_32_bit(op.ifm) || is_32_bit(op.ofm))) return;
    // A 32-bit MUL is known to ignore its multiplier: every softmax of Vela's relies on that.
    if (scale.multiplier != 1 && !(op.kind == OpKind::Mul && is_32_bit(op.ifm))) {
      add(fmt::format("multiplies its result by {}, and with 32-bit input or output can only shift",
                      scale.multiplier),
          "multiply with a MUL of its own");
    }
    const OperandScaling& operands = op.operand_scaling;
    if ((op.kind == OpKind::Add || op.kind == OpKind::Sub) &&
        (operands.mode != OperandScaling::Mode::Multiply || operands.a.multiplier != 1 ||
         operands.b != 1)) {
      add("scales its operands, which it cannot with 32-bit input or output",
          "multiply each with a MUL of its own");
    }
  }

  void check_blocks(const KernelOperation& op) {
    const auto check_bank = [&](std::string_view name, int bank) {
      if (bank % 2 == 0) return;
      add(fmt::format("has the odd {} {}", name, bank), "give each buffer pair an even bank");
    };
    check_bank("IFM_IB_END", op.shram.ifm_end);
    if (op.reads_ifm2()) check_bank("IFM2_IB_START", op.shram.ifm2_start);
    if (!is_elementwise(op.kind)) check_bank("AB_START", op.shram.accumulator_start);
    if (op.block.depth % config_.micro_block.depth != 0) {
      add(fmt::format("has an OFM block {} channels deep", op.block.depth),
          fmt::format("make that a multiple of {}", config_.micro_block.depth));
    }
  }

  const NpuConfig& config_;
  std::vector<CommandProblem> problems_;
};

}  // namespace

std::vector<CommandProblem> broken_limits(const NpuConfig& config, const Command& command) {
  LimitCheck limits(config);
  if (const auto* op = std::get_if<KernelOperation>(&command)) limits.check(*op);
  if (const auto* dma = std::get_if<DmaOperation>(&command)) limits.check(*dma);
  return limits.take();
}

}  // namespace npusim::u55
