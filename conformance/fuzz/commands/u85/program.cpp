#include "conformance/fuzz/commands/u85/program.h"

#include <algorithm>
#include <utility>

namespace npusim::conformance::u85 {

const Hardware& Hardware::of(const NpuConfig& config) {
  static const std::array<Hardware, 5> all = {{
      {128, 1, 8 << 10, {{1, 2, 8}, {1, 1, 16}}},
      {256, 1, 16 << 10, {{2, 2, 8}, {1, 4, 8}, {1, 2, 16}}},
      {512, 2, 32 << 10, {{2, 2, 16}, {1, 4, 16}}},
      {1024, 4, 64 << 10, {{2, 2, 32}, {1, 4, 32}, {2, 4, 16}}},
      {2048, 4, 128 << 10, {{2, 2, 64}, {1, 4, 64}, {4, 4, 16}}},
  }};
  return *std::ranges::find(all, config.macs, &Hardware::macs);
}

void Program::add(Operation op, const std::vector<Wide>& results) {
  npu_.finish(op, results);
  if (op.ofm.storage != Storage::Chain) {
    chain_start_.reset();
  } else if (!chain_start_) {
    chain_start_ = steps_.size();
  }
  steps_.emplace_back(std::move(op));
}

void Program::add(const Transfer& dma) {
  npu_.copy(dma);
  const std::size_t place = chain_start_ ? (*chain_start_)++ : steps_.size();
  steps_.emplace(steps_.begin() + static_cast<std::ptrdiff_t>(place), dma);
}

std::size_t Program::add(const Branch& branch) {
  steps_.emplace_back(branch);
  return steps_.size() - 1;
}

Transfer plain_copy(const Allotment& from, const Allotment& to, std::int64_t bytes) {
  return {.source = {from.region, from.offset},
          .destination = {to.region, to.offset},
          .bytes = bytes,
          .accesses = {{from}, {to}}};
}

Scaling narrowed(Scale scale, int multiplier_bits) {
  while (scale.multiplier >> multiplier_bits != 0) {
    scale = {scale.multiplier / 2, std::max(scale.shift - 1, 0)};
  }
  return {scale.multiplier, scale.shift};
}

}  // namespace npusim::conformance::u85
