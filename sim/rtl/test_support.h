// Random commands in a flat memory, run on a Stages without the SystemC device.
#pragma once

#include <npusim/sim/rtl.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>
#include <string>
#include <vector>

#include "model/base/integers.h"
#include "model/datapath/datapath.h"
#include "model/u55/scale_record.h"
#include "model/u55/weight_order.h"
#include "model/weights/mlw_encoder.h"
#include "sim/units/stages.h"

namespace npusim::sim::rtl_test {

// Region 0, full of noise. Its addresses need all 40 bits, and carry into bit 32.
class Workbench final : public AddressSpace {
 public:
  static constexpr std::uint64_t kBase = 0xA5'FFFF'F000;
  static constexpr std::uint64_t kIfm = 0, kIfm2 = 0x4000, kOfm = 0x8000, kWeights = 0xC000,
                                 kScales = 0x13000, kBytes = 0x14000;

  Workbench(const NpuConfig& config, std::uint64_t seed)
      : config_(config), random_(seed), bytes_(kBytes), datapath_(config) {
    for (std::uint8_t& byte : bytes_) byte = static_cast<std::uint8_t>(random_());
    for (std::uint8_t& byte : datapath_.shram()) byte = static_cast<std::uint8_t>(random_());
  }

  std::uint8_t* resolve(const Access& access) override {
    return &bytes_.at(access.range.end - 1 - kBase) - (access.range.size() - 1);
  }
  std::vector<std::uint8_t>& bytes() { return bytes_; }
  std::span<std::uint8_t> shram() { return datapath_.shram(); }

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % (high - low + 1));
  }
  int small(int low, int high) { return static_cast<int>(between(low, high)); }
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  // With unit scales, no zero points and no clamp.
  KernelOperation operation(OpKind kind, DataType in, DataType out, Shape3 shape, int ifm_depth = 1,
                            const Window& window = {}) const {
    KernelOperation op = {.offset = 0x40, .kind = kind, .window = window};
    op.ifm = FeatureMap::dense(0, kIfm, in, derive_ifm_shape(kind, shape, window, ifm_depth));
    if (is_binary(kind)) op.ifm2 = FeatureMap::dense(0, kIfm2, in, shape);
    op.ofm = FeatureMap::dense(0, kOfm, out, shape);
    op.ifm.region.base = op.ifm2.region.base = op.ofm.region.base = kBase;
    op.block = {4, 4, 16};
    if (element_bytes(out) < 4) {
      op.activation.min = static_cast<int>(min_value(out));
      op.activation.max = static_cast<int>(max_value(out));
    }
    return op;
  }

  template <typename Weight, typename Record>
  void add_weights(KernelOperation& op, Weight weight, Record record) {
    std::vector<std::int16_t> weights;
    for_each_weight_run(npusim::u55::WeightGeometry::of(config_, op), 0, [&](const WeightRun& run) {
      for (int i = 0; i < run.length; ++i) weights.push_back(i < run.valid ? weight() : 0);
    });
    const std::vector<std::uint8_t> stream = encode_mlw(weights);
    op.weights[0] = {{0, kBase}, kWeights, stream.size()};
    std::ranges::copy(stream,
                      resolve({.range = {kBase + kWeights, kBase + kWeights + stream.size()}}));
    const int depth = op.ofm.shape.depth;
    for (int c = 0; c < depth; ++c) record().write(&bytes_[kScales + c * kScaleRecordBytes]);
    op.scales[0] = {{0, kBase}, kScales, round_up(depth * std::uint64_t{kScaleRecordBytes}, 16)};
  }

  DmaOperation copy(std::uint64_t from, std::uint64_t to, std::uint64_t count) const {
    return {.offset = 0x80,
            .source = {.region = {0, kBase}, .offset = from},
            .destination = {.region = {0, kBase}, .offset = to},
            .bytes = count};
  }

  void run(Stages& stages, const KernelOperation& op) {
    const Kernel kernel = datapath_.prepare(op, *this);
    const BlockGrid grid(op);
    for (std::int64_t i = 0; i < grid.size(); ++i) {
      kernel.gather(grid[i], block_);
      stages.accumulate(kernel, block_);
      stages.finish(kernel, block_);
      kernel.scatter(block_);
    }
  }
  void run(Stages& stages, const DmaOperation& dma, std::uint64_t piece = 100) {
    for (std::uint64_t first = 0; first < dma.total_bytes(); first += piece) {
      stages.transfer(datapath_, dma, *this, first, std::min(piece, dma.total_bytes() - first));
    }
  }

  // Memory and SHRAM after the command. Both are then put back.
  template <typename Operation>
  std::vector<std::uint8_t> result_of(Stages& stages, const Operation& op) {
    const std::vector<std::uint8_t> shram_before(shram().begin(), shram().end());
    const std::vector<std::uint8_t> before = bytes_;
    run(stages, op);
    std::vector<std::uint8_t> after = bytes_;
    after.insert(after.end(), shram().begin(), shram().end());
    std::ranges::copy(before, bytes_.begin());
    std::ranges::copy(shram_before, shram().begin());
    return after;
  }

 private:
  NpuConfig config_;
  std::mt19937_64 random_;
  std::vector<std::uint8_t> bytes_;
  Datapath datapath_;
  Block block_;
};

class ScratchFolder {
 public:
  ScratchFolder() : path_(std::filesystem::temp_directory_path() / "npusim-rtl-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw Error("cannot make " + path_);
  }
  ~ScratchFolder() { std::filesystem::remove_all(path_); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

inline std::string text_of(const std::string& path) {
  std::ifstream stream(path);
  return {std::istreambuf_iterator<char>(stream), {}};
}

}  // namespace npusim::sim::rtl_test
