#pragma once

#include <npusim/model/memory.h>
#include <npusim/model/operation.h>

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "model/core/geometry.h"

namespace npusim {

// The exact bytes of a strided access. It holds strides rather than runs, so a dense map costs
// the same at any size, and interleaved views do not count as overlapping.
class ByteSet {
 public:
  ByteSet() = default;
  explicit ByteSet(ByteRange range);
  ByteSet(const FeatureMap& map, const Box& box);
  ByteSet(const DmaOperation& dma, const DmaSide& side);

  bool empty() const { return bounds_.empty(); }
  const ByteRange& bounds() const { return bounds_; }
  // The first run that both sets hold.
  std::optional<ByteRange> overlap(const ByteSet& other) const;
  std::optional<ByteRange> overlap(ByteRange range) const;
  // Bytes that more than one element of the access falls on.
  std::optional<ByteRange> repeated() const;

  // Calls visit(ByteRange) for runs that together are the set, in no particular order.
  template <typename Visit>
  void for_each_run(Visit&& visit) const {
    for (const Lattice& lattice : lattices_) lattice.for_each_run(visit);
    for (const ByteRange& run : runs_) visit(run);
  }

 private:
  struct Axis {
    std::uint64_t count = 1;
    std::int64_t stride = 0;
  };

  // A run, repeated along three axes, innermost first. Once stored, each stride spans all that
  // lies inside it, so the runs ascend.
  struct Lattice {
    std::uint64_t begin = 0;
    std::uint64_t bytes = 0;
    std::array<Axis, 3> axes;

    std::uint64_t extent(int axis_count) const;
    // The rest of the first run that ends after `address`; empty if there is none.
    ByteRange run_from(std::uint64_t address) const;

    template <typename Visit>
    void for_each_run(Visit&& visit) const {
      for (std::uint64_t k = 0; k < axes[2].count; ++k) {
        for (std::uint64_t j = 0; j < axes[1].count; ++j) {
          std::uint64_t address = begin + k * axes[2].stride + j * axes[1].stride;
          for (std::uint64_t i = 0; i < axes[0].count; ++i, address += axes[0].stride) {
            visit(ByteRange{address, address + bytes});
          }
        }
      }
    }
  };

  void add(Lattice lattice);
  void add_tangled(const Lattice& lattice);
  void merge_runs();
  ByteRange run_from(std::uint64_t address) const;

  ByteRange bounds_;
  std::vector<Lattice> lattices_;
  std::vector<ByteRange> runs_;  // of strides that do not nest; sorted and disjoint
  std::optional<ByteRange> repeated_;
};

}  // namespace npusim
