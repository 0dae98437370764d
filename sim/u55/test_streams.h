// Small streams for the tests of this folder. Region 0 holds constants, and region 1 tensors.
#pragma once

#include <npusim/model/registers.h>
#include <npusim/model/stream.h>

#include <algorithm>
#include <random>
#include <vector>

#include "model/base/integers.h"
#include "model/u55/scale_record.h"
#include "model/u55/shram.h"
#include "model/u55/weight_order.h"
#include "model/weights/mlw_encoder.h"

namespace npusim::sim::testing {

using TestBytes = std::vector<std::uint8_t>;

inline constexpr std::uint64_t kTestRegionBytes = 0x40000;

inline TestBytes noise(std::size_t size, unsigned seed) {
  std::minstd_rand random(seed);
  TestBytes bytes(size);
  for (std::uint8_t& byte : bytes) byte = random() >> 8;
  return bytes;
}

inline FeatureMap tensor(std::uint64_t offset, Shape3 shape, Layout layout = Layout::Nhcwb16) {
  return FeatureMap::dense(1, offset, DataType::Int8, shape, layout);
}

struct TestProgram {
  explicit TestProgram(std::string_view npu = "u55-128") : config(NpuConfig::from_name(npu)) {}

  KernelOperation& add(KernelOperation op) {
    op.shram = npusim::u55::allocate_shram(config, op).value();
    return std::get<KernelOperation>(commands.emplace_back(op));
  }

  KernelOperation& add_sum(const FeatureMap& a, const FeatureMap& b, const FeatureMap& sum) {
    return add({.kind = OpKind::Add,
                .ifm = a,
                .ifm2 = b,
                .ofm = sum,
                .ofm_scale = Scale{1, 1},
                .block = {4, 4, 16}});
  }

  // A square kernel with random weights, padded to keep the size.
  KernelOperation& add_filter(OpKind kind, const FeatureMap& input, const FeatureMap& output,
                              int extent) {
    const int pad = extent / 2;
    KernelOperation op = {.kind = kind,
                          .ifm = input,
                          .ofm = output,
                          .window = {extent, extent, 1, 1, 1, 1, pad, pad, pad, pad},
                          .block = {4, 4, 16}};
    if (has_weights(kind)) {
      op.cores = config.cores;
      for (int core = 0; core < op.cores; ++core) add_constants(op, core);
    }
    return add(op);
  }

  void add_copy(std::uint64_t constant, std::uint64_t destination, std::uint64_t bytes) {
    commands.emplace_back(DmaOperation{.source = {{0}, false, constant},
                                       .destination = {{1}, false, destination},
                                       .bytes = bytes});
  }
  void add_wait(Wait::Queue queue) { commands.emplace_back(Wait{.queue = queue}); }

  std::vector<std::uint32_t> words() const {
    StreamWriter writer(config);
    for (const Command& command : commands) writer.add(command);
    writer.add(Signal{});
    return writer.words();
  }

  NpuConfig config;
  std::vector<Command> commands;
  // Weights go into the second half.
  TestBytes constants = noise(kTestRegionBytes, 1);
  TestBytes arena = noise(kTestRegionBytes, 2);

 private:
  RegionSpan place(const TestBytes& bytes) {
    const RegionSpan span = {{0}, constants_end_, round_up(bytes.size(), 16U)};
    std::ranges::copy(bytes, &constants.at(span.offset));
    constants_end_ += span.bytes;
    return span;
  }

  void add_constants(KernelOperation& op, int core) {
    const npusim::u55::WeightGeometry geometry = npusim::u55::WeightGeometry::of(config, op);
    std::minstd_rand random(constants_end_);
    std::vector<std::int16_t> weights;
    for_each_weight_run(geometry, core, [&](const WeightRun& run) {
      for (int i = 0; i < run.length; ++i) {
        weights.push_back(static_cast<std::int16_t>(i < run.valid ? random() % 61 - 30 : 0));
      }
    });
    op.weights[core] = place(encode_mlw(weights));
    TestBytes records(kScaleRecordBytes * geometry.core_channels(core));
    for (std::size_t i = 0; i < records.size(); i += kScaleRecordBytes) {
      npusim::u55::ScaleRecord{static_cast<std::int64_t>(i), {1U << 30, 39}}.write(&records[i]);
    }
    op.scales[core] = place(records);
  }

  std::uint64_t constants_end_ = kTestRegionBytes / 2;
};

// Every unit has work: a DMA, a table, sub-kernels, slices, kept inputs and interleaved tiles.
inline TestProgram busy_program(std::string_view npu) {
  TestProgram program(npu);
  const FeatureMap input = tensor(0, {10, 9, 72}, Layout::Nhwc);
  const FeatureMap first = tensor(0x4000, {10, 9, 40});
  const FeatureMap second = tensor(0x8000, {10, 9, 40});
  const FeatureMap third = tensor(0xC000, {10, 9, 40});
  const FeatureMap fourth = tensor(0x10000, {10, 9, 40});
  FeatureMap tiled = tensor(0x14000, {10, 9, 40}, Layout::Nhwc);
  tiled.width0 = 5;
  tiled.tile_offsets[1] = tiled.tile_offsets[0] + 5 * tiled.stride_x;

  program.add_copy(0, 0, 0x3000);
  program.add_wait(Wait::Queue::Dma);
  program.add_filter(OpKind::Conv, input, first, 3);
  program.add_filter(OpKind::Conv, first, second, 1);
  program.add_filter(OpKind::Depthwise, second, third, 9);
  program.add_filter(OpKind::MaxPool, third, fourth, 3);
  program.add_wait(Wait::Queue::Kernel);
  const auto table = static_cast<std::uint64_t>(program.config.table_address(0));
  program.commands.emplace_back(DmaOperation{.destination = {{}, true, table}, .bytes = 256});
  program.add_wait(Wait::Queue::Dma);
  KernelOperation sum = {.kind = OpKind::Add,
                         .ifm = first,
                         .ifm2 = fourth,
                         .ofm = tiled,
                         .activation = {Activation::Function::Table},
                         .block = {4, 4, 16}};
  program.add(sum);
  return program;
}

// Programs the registers for a stream at `stream` and the two regions.
template <typename Write>
void set_up_stream(const NpuConfig& config, std::uint64_t stream, std::size_t words,
                   std::array<std::uint64_t, 2> bases, Write write) {
  write(reg::RESET, 0);
  for (int i = 0; i < 4; ++i) write(reg::AXI_LIMIT(i), reg::default_axi_limit(config));
  write(reg::QBASE, stream);
  write(reg::QSIZE, 4 * words);
  write(reg::QCONFIG, reg::qconfig(MemoryMode::SharedSram));
  write(reg::REGIONCFG, reg::regioncfg(MemoryMode::SharedSram));
  for (int region = 0; region < 2; ++region) write(reg::BASEP(region), bases[region]);
}

// A program in a device's memory, with everything set up but the run bit.
class LoadedProgram {
 public:
  LoadedProgram(std::unique_ptr<Device> device, const TestProgram& program)
      : device_(std::move(device)) {
    const std::vector<std::uint32_t> words = program.words();
    const auto place = [&](const char* name, std::span<const std::uint8_t> bytes) {
      const std::uint64_t address = device_->memory().map(name, bytes.size());
      device_->memory().write(address, bytes);
      return address;
    };
    const std::uint64_t stream =
        place("stream", {reinterpret_cast<const std::uint8_t*>(words.data()), 4 * words.size()});
    const std::uint64_t constants = place("constants", program.constants);
    arena_ = place("arena", program.arena);
    set_up_stream(program.config, stream, words.size(), {constants, arena_},
                  [&](std::uint32_t offset, std::uint32_t value) { write(offset, value); });
  }

  Device& device() { return *device_; }
  std::uint32_t read(std::uint32_t offset) { return device_->read32(offset); }
  void write(std::uint32_t offset, std::uint32_t value) { device_->write32(offset, value); }

  LoadedProgram& run(std::uint64_t cycle_limit = kDefaultCycleLimit) {
    write(reg::CMD, reg::cmd::kRun | reg::cmd::kClearIrq);
    device_->run_until_irq(cycle_limit);
    return *this;
  }
  std::string fault() const { return device_->fault() ? device_->fault()->message() : ""; }
  TestBytes arena() const {
    TestBytes bytes(kTestRegionBytes);
    device_->memory().read(arena_, bytes);
    return bytes;
  }

 private:
  std::unique_ptr<Device> device_;
  std::uint64_t arena_;
};

inline TestBytes arena_in_fast_mode(const TestProgram& program) {
  return LoadedProgram(make_fast_device(program.config), program).run().arena();
}

}  // namespace npusim::sim::testing
