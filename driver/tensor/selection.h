// Advanced indexing. The host works out where each picked piece lies, and evenly spaced pieces
// move in one stride-copy.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "driver/tensor/batch.h"

namespace npusim::driver {

// The pieces of a tensor that indices pick. Values on the other side of a copy are "lined up": they
// have the shape of a piece, with one more dimension at piece_dim() that counts the pieces.
class Selection {
 public:
  // Throws IndexError.
  Selection(const Tensor& tensor, const Indices& indices);

  const Shape& shape() const { return shape_; }  // of what index() gives
  std::optional<Quantizer> quantizer() const;    // likewise
  // Where each piece starts, in the order of the indices.
  const std::vector<std::int64_t>& offsets() const { return offsets_; }
  int piece_dim() const { return piece_dim_; }

  // The same with only these pieces, and shape() lined up.
  Selection subset(std::span<const std::int64_t> pieces) const;
  // Broadcasts values to shape(), and lines them up. The batch copies them if it must.
  Tensor line_up(CallBatch& batch, const Tensor& values) const;
  // A new tensor of shape(), which the batch fills.
  Tensor gather(CallBatch& batch) const;
  void scatter(CallBatch& batch, const Tensor& lined_up) const;

 private:
  struct Run {
    std::int64_t first = 0;
    std::int64_t count = 1;
    std::int64_t step = 0;
  };

  std::vector<Run> runs(bool may_repeat) const;
  Tensor view_of_run(const Run& run) const;
  Shape lined_up_shape() const;

  Tensor tensor_;
  Geometry piece_;
  int piece_dim_ = 0;
  Shape shape_;
  std::vector<std::int64_t> offsets_;
  int result_axis_ = kNoChannelAxis;
  std::vector<std::int64_t> channels_;  // picked, if the per-channel dimension is indexed
};

}  // namespace npusim::driver
