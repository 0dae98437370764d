// A fast device with one buffer in each of regions 0 and 1, for tests.
#pragma once

#include <npusim/model/device.h>
#include <npusim/model/registers.h>
#include <npusim/model/stream.h>

#include <cstdint>
#include <vector>

#include "model/base/unaligned.h"

namespace npusim::testing {

class TestBench {
 public:
  static constexpr std::uint64_t kRegionBytes = 1 << 20;

  explicit TestBench(std::string_view npu = "u55-128", int threads = 1)
      : device_(make_fast_device(NpuConfig::from_name(npu), threads)),
        stream_(device_->memory().map("stream", 1 << 16)),
        bases_{device_->memory().map("constants", kRegionBytes),
               device_->memory().map("arena", kRegionBytes)} {}

  Device& device() { return *device_; }
  std::uint32_t status() { return device_->read32(reg::STATUS); }
  std::uint8_t* bytes(int region, std::uint64_t offset = 0) {
    return device_->memory().find({bases_[region] + offset, bases_[region] + offset + 1});
  }

  // Values of consecutive elements from the map's first byte on.
  void put(const FeatureMap& map, const std::vector<std::int64_t>& values) {
    const int size = element_bytes(map.type);
    for (std::size_t i = 0; i < values.size(); ++i) {
      store_integer(bytes(map.region.index, map.tile_offsets[0] + i * size), size, values[i]);
    }
  }
  std::vector<std::int64_t> get(const FeatureMap& map) {
    std::vector<std::int64_t> values(map.shape.elements());
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = load_integer(
          bytes(map.region.index, map.tile_offsets[0] + i * element_bytes(map.type)), map.type);
    }
    return values;
  }

  std::vector<std::uint32_t> encode(const std::vector<Command>& commands) {
    StreamWriter writer(device_->config());
    for (const Command& command : commands) writer.add(command);
    writer.add(Signal{});
    return writer.words();
  }
  // Sets up everything but the run bit.
  void load(const std::vector<std::uint32_t>& words) {
    device_->write32(reg::RESET, 0);
    device_->memory().write(
        stream_, {reinterpret_cast<const std::uint8_t*>(words.data()), 4 * words.size()});
    device_->write32(reg::QBASE, stream_);
    device_->write32(reg::QSIZE, 4 * words.size());
    for (int region = 0; region < 2; ++region) device_->write32(reg::BASEP(region), bases_[region]);
  }
  // Returns the fault's message, or nothing.
  std::string start(std::uint64_t cycle_limit = kDefaultCycleLimit) {
    device_->write32(reg::CMD, reg::cmd::kRun | reg::cmd::kClearIrq);
    device_->run_until_irq(cycle_limit);
    return device_->fault() ? device_->fault()->message() : "";
  }
  std::string run(const std::vector<Command>& commands) {
    load(encode(commands));
    return start();
  }

 private:
  std::unique_ptr<Device> device_;
  std::uint64_t stream_;
  std::array<std::uint64_t, 2> bases_;
};

// An operation on one row of `count` pixels, one channel deep, in region 1.
inline KernelOperation row_operation(OpKind kind, int count, DataType input, DataType output) {
  KernelOperation op;
  op.kind = kind;
  op.ifm = FeatureMap::dense(1, 0x0000, input, {1, count, 1});
  op.ifm2 = FeatureMap::dense(1, 0x4000, input, {1, count, 1});
  op.ofm = FeatureMap::dense(1, 0x8000, output, {1, count, 1});
  op.block = {2, 4, 8};
  return op;
}

}  // namespace npusim::testing
