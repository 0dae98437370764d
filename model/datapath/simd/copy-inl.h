// Gather and scatter. Highway includes this once for each target.
#if defined(NPUSIM_SIMD_COPY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUSIM_SIMD_COPY_INL_H
#undef NPUSIM_SIMD_COPY_INL_H
#else
#define NPUSIM_SIMD_COPY_INL_H
#endif

#include <hwy/highway.h>

#include "model/base/unaligned.h"
#include "model/datapath/simd/simd_target.h"

HWY_BEFORE_NAMESPACE();
namespace npusim::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <int kBytes>
HWY_INLINE void copy_piece(std::uint8_t* to, const std::uint8_t* from, std::uint32_t flip) {
  if constexpr (kBytes <= 8) {
    using Word = hwy::UnsignedFromSize<kBytes>;
    store_unaligned<Word>(to, load_unaligned<Word>(from) ^ (flip | std::uint64_t{flip} << 32));
  } else if constexpr (kBytes > HWY_MAX_BYTES || HWY_TARGET == HWY_SCALAR) {
    copy_piece<kBytes / 2>(to, from, flip);
    copy_piece<kBytes / 2>(to + kBytes / 2, from + kBytes / 2, flip);
  } else {
    const hn::CappedTag<std::uint8_t, kBytes> d;
    const hn::CappedTag<std::uint32_t, kBytes / 4> d32;
    hn::StoreU(hn::Xor(hn::LoadU(d, from), hn::BitCast(d, hn::Set(d32, flip))), d, to);
  }
}

// Runs are at least a piece long. The last piece overlaps the one before it, and so never
// touches a byte outside the run.
template <int kPieceBytes, bool kOnePiece>
void copy_in_pieces(const StridedCopy& task) {
  const auto [planes, rows, columns] = task.counts;
  const std::int64_t last = task.run_bytes - kPieceBytes;
  const std::int64_t to_step = task.to_steps[2];
  const std::int64_t from_step = task.from_steps[2];
  const std::uint32_t flip = task.flip;
  for (int plane = 0; plane < planes; ++plane) {
    for (int row = 0; row < rows; ++row) {
      std::uint8_t* to = task.to + plane * task.to_steps[0] + row * task.to_steps[1];
      const std::uint8_t* from = task.from + plane * task.from_steps[0] + row * task.from_steps[1];
      for (int column = 0; column < columns; ++column, to += to_step, from += from_step) {
        if constexpr (!kOnePiece) {
          for (std::int64_t i = 0; i < last; i += kPieceBytes) {
            copy_piece<kPieceBytes>(to + i, from + i, flip);
          }
        }
        copy_piece<kPieceBytes>(to + last, from + last, flip);
      }
    }
  }
}

template <int kPieceBytes>
HWY_INLINE void copy_in_largest_pieces(const StridedCopy& task) {
  if (task.run_bytes == kPieceBytes) return copy_in_pieces<kPieceBytes, true>(task);
  if (task.run_bytes > kPieceBytes) return copy_in_pieces<kPieceBytes, false>(task);
  if constexpr (kPieceBytes > 1) copy_in_largest_pieces<kPieceBytes / 2>(task);
}

inline void copy(StridedCopy task) {
  for (int merges = 0; merges < 2; ++merges) {
    const bool adjacent =
        task.to_steps[2] == task.run_bytes && task.from_steps[2] == task.run_bytes;
    if (!adjacent && task.counts[2] != 1) break;
    task.run_bytes *= task.counts[2];
    task.counts = {1, task.counts[0], task.counts[1]};
    task.to_steps = {0, task.to_steps[0], task.to_steps[1]};
    task.from_steps = {0, task.from_steps[0], task.from_steps[1]};
  }
  copy_in_largest_pieces<HWY_MIN(64, HWY_MAX(HWY_MAX_BYTES, 8))>(task);
}

}  // namespace npusim::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
