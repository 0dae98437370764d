// Turns operations with plain weights and tables into a command stream and its constants.
#pragma once

#include <npusim/model/config.h>
#include <npusim/model/operation.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace npusim::driver {

// What CONV and DEPTHWISE do to one output channel's sum.
struct ChannelScale {
  std::int64_t bias = 0;  // 40 bits
  Scale scale;
};

// The weights, biases and scales of a CONV or DEPTHWISE. Copies share their data and every
// encoding made of it, so keep a Filter to encode once.
class Filter {
 public:
  // `weights` is [channels.size(), taps.height, taps.width, taps.depth] with the zero point
  // removed; the depth is 1 for DEPTHWISE. Throws Error for a value that the hardware cannot hold.
  Filter(Shape3 taps, std::vector<std::int16_t> weights, std::vector<ChannelScale> channels);

  const Shape3& taps() const;
  std::span<const std::int16_t> weights() const;
  std::span<const ChannelScale> channels() const;

 private:
  friend class FilterEncoder;
  struct Data;
  std::shared_ptr<Data> data_;
};

// How an operation is cut up and ordered. A schedule changes cycles, never values.
struct Schedule {
  std::optional<Shape3> block;              // the OFM block; chosen if absent
  std::optional<WeightOrder> weight_order;  // of a CONV; chosen if absent
  int stripe_height = 0;                    // OFM rows per command; 0 for all
  int slice_depth = 0;                      // OFM channels per command: 0 for all, or 16 n
  bool prefetch = false;                    // read weights from a buffer that DMA fills

  bool operator==(const Schedule&) const = default;
};

std::string to_string(const Schedule& schedule);

// One kernel operation as its author states it.
struct Task {
  // The builder sets cores, weights, scales, weight_order, activation.table, block, shram and
  // block_dependency, and widens accumulator_bits for 16-bit sums. It derives the IFM's shape but
  // for the depth of CONV and REDUCE_SUM. Shapes may exceed kMaxExtent, REDUCE_SUM's and CONV's
  // input depth aside.
  KernelOperation operation;
  std::optional<Filter> filter;     // of CONV and DEPTHWISE
  std::vector<std::uint8_t> table;  // of Activation::Function::Table: table_bytes() of them
  Schedule schedule;
};

// Its fields in words, on several lines.
std::string to_string(const Task& task);

// Takes work in program order. Each call throws Error, and adds nothing, if the hardware cannot
// run it. An operation without outputs adds nothing.
class TaskSink {
 public:
  virtual ~TaskSink() = default;

  virtual const NpuConfig& config() const = 0;
  virtual void add(const Task& task) = 0;
  virtual void add(const DmaOperation& dma) = 0;
  // Returns where the bytes will lie, 16-byte aligned. Equal bytes are stored once.
  virtual RegionSpan add_constant(std::span<const std::uint8_t> bytes) = 0;
};

struct Program {
  std::vector<std::uint32_t> words;  // ends with STOP
  std::vector<std::uint8_t> constants;
};

struct ProgramOptions {
  int constant_region = 0;
  // Memory of the builder's own, for the weights of tasks whose schedule prefetches. A slice that
  // does not fit is read from the constants.
  RegionSpan weight_buffer;
};

// Makes a stream whose result is that of running its tasks one after the other: it adds table
// loads, the waits that are needed, and the largest BLOCKDEP that is safe. Different regions are
// taken to be different memory.
class ProgramBuilder final : public TaskSink {
 public:
  explicit ProgramBuilder(const NpuConfig& config, const ProgramOptions& options = {});
  ~ProgramBuilder() override;
  ProgramBuilder(ProgramBuilder&&) noexcept;
  ProgramBuilder& operator=(ProgramBuilder&&) noexcept;

  const NpuConfig& config() const override;
  void add(const Task& task) override;
  void add(const DmaOperation& dma) override;
  RegionSpan add_constant(std::span<const std::uint8_t> bytes) override;

  bool empty() const;  // whether there is no command yet
  // Leaves the builder as new.
  Program finish();

 private:
  class State;
  NpuConfig config_;  // outlives the state, which finish() replaces
  std::unique_ptr<State> state_;
};

}  // namespace npusim::driver
