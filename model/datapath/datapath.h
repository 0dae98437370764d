// The arithmetic of both modes. An operation is prepared once, and then any box of its output is
// computed in four stages. Every partition of the output gives the same bytes.
#pragma once

#include <npusim/model/device.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "model/core/address_space.h"
#include "model/core/geometry.h"
#include "model/core/weight_source.h"
#include "model/datapath/aligned_buffer.h"

namespace npusim {

// How gathered inputs lie in a Block: bricks of 16 channels, each a plane of pixels, with padding
// and upscaling resolved.
struct TileLayout {
  int rows = 0;
  int columns = 0;
  int bricks = 0;
  int first_channel = 0;
  int pixel_pitch = kBrickDepth;  // in elements; less if the map is not a brick deep

  std::int64_t brick_pitch() const { return std::int64_t{rows} * columns * pixel_pitch; }
  std::int64_t elements() const { return brick_pitch() * bricks; }
  std::int64_t index(int row, int column, int c) const {
    const unsigned lane = c - first_channel;
    return lane / kBrickDepth * brick_pitch() +
           (std::int64_t{row} * columns + column) * pixel_pitch + lane % kBrickDepth;
  }
};

// One box on its way through the stages. Reuse it: its buffers only grow.
struct Block {
  Box box;
  TileLayout tile;
  AlignedBuffer input;
  AlignedBuffer input2;
  AlignedBuffer mac_operand;  // the IFM2 of a matrix product, or of preloaded accumulators
  AlignedBuffer packed;       // the former, in the order of the vector loops
  AlignedBuffer offsets;  // of pixels and taps; the next box of the same plan and size reuses them
  std::array<std::uint64_t, 2> offsets_key = {};
  AlignedBuffer partial_sums;
  AlignedBuffer accumulators;
  AlignedBuffer output;
  std::optional<UndefinedResult> undefined;  // the lowest coordinate in this box
};

// Keeps the lower coordinate, so that a report does not depend on the order of boxes.
void merge_undefined(std::optional<UndefinedResult>& lowest,
                     const std::optional<UndefinedResult>& other);

struct KernelPlan;
struct SimdTarget;

// A prepared operation, bound to its memory. The stages may run on several threads at once, each
// with its own Block.
class Kernel {
 public:
  const KernelOperation& operation() const;

  // Reads the box's inputs from memory.
  void gather(const Box& box, Block& block) const;
  // The MAC array, or the elementwise operator. It also saves and restores kept accumulators.
  void accumulate(Block& block) const;
  // Bias, rescale, zero point, clamp and activation. Reads the table from SHRAM.
  void finish(Block& block) const;
  // Writes the box's outputs to memory, or for the next operation of its chain. Neither this stage
  // nor the one before does anything for an operation without an output.
  void scatter(const Block& block) const;

  // Computes the whole OFM from memory to memory, with the bytes that the stages would give, if the
  // operation is one of the few that allow it. Returns false if the stages must run.
  bool run_in_memory(Block& scratch) const;

  // Whether a write may land on an input, so that boxes must go in the hardware's order.
  bool overlaps_input() const;
  // What DeviceObserver::on_chained_result() takes; empty unless the OFM is chained.
  std::span<const std::uint8_t> chained_result() const;

  // Single values between the stages, for units that take a stage's place. Coordinates are the
  // OFM's, and lie in the block's box.

  // The window value less the zero point, or 0 for padding. `c` is an IFM channel.
  std::int64_t window_value(const Block& block, int y, int x, int tap_y, int tap_x, int c) const;
  // Of an operation that has weights. `ifm_c` is ignored for depthwise.
  int weight(int c, int tap_y, int tap_x, int ifm_c) const;
  // A matrix product's weight: the value of IFM2 less its zero point.
  std::int64_t matrix_value(const Block& block, int c, int ifm_c) const;
  // The sum, wrapped to the accumulator's width, or the operator's result before scaling.
  std::int64_t accumulator(const Block& block, int y, int x, int c) const;
  void set_accumulator(Block& block, int y, int x, int c, std::int64_t value) const;
  // The output is activate(rescale(accumulator + bias, scale, operation().rounding)). What scales
  // by its data (an average that counts its taps, SHR, a U55's LRELU, a uint32 MUL, a resize) is
  // done by accumulate(), and has unity here.
  OutputScaling output_scaling(int c) const;
  std::span<const std::uint8_t> table() const;
  std::int64_t output(const Block& block, int y, int x, int c) const;
  void set_output(Block& block, int y, int x, int c, std::int64_t value) const;

 private:
  friend class Datapath;
  using Tiles = std::array<std::uint8_t*, 4>;  // the host address of each tile's first element

  std::shared_ptr<const KernelPlan> plan_;
  Tiles ifm_ = {};
  Tiles ifm2_ = {};
  Tiles ofm_ = {};
  const std::uint8_t* table_ = nullptr;
  // What the operation before passed on, and what this one does: a chained OFM, or accumulators as
  // int64 in the order of a dense OFM. Each has its own, so that boxes of several may interleave.
  std::shared_ptr<AlignedBuffer> received_;
  std::shared_ptr<AlignedBuffer> passed_on_;
  bool* result_flag_ = nullptr;  // if the OFM has one element
};

// Owns SHRAM and the caches of decoded weights. Errors are DeviceFaults for located() to complete.
class Datapath {
 public:
  explicit Datapath(const NpuConfig& config);
  Datapath(const NpuConfig& config, const SimdTarget& simd);
  ~Datapath();

  // Resolves every operand, and reads the weights and scale records as they are now. Call it in
  // program order.
  Kernel prepare(const KernelOperation& op, AddressSpace& memory);
  // Resolves a prepared operation's feature maps again, after their memory has moved.
  static void rebind(Kernel& kernel, AddressSpace& memory);
  // Copies a whole transfer, or bytes [first, first + count) of it. Any part checks the whole.
  void transfer(const DmaOperation& dma, AddressSpace& memory);
  void transfer(const DmaOperation& dma, AddressSpace& memory, std::uint64_t first,
                std::uint64_t count);
  std::span<std::uint8_t> shram();
  // Bit 0 of the last operation's OFM, once it is written. Empty unless that has one element.
  std::optional<bool> result_flag() const;
  // Forgets what the last operation left.
  void reset();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace npusim
