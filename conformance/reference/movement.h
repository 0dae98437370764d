// Operators that move elements of any type without computing on them.
#pragma once

#include <cstdint>
#include <vector>

#include "conformance/reference/tensor.h"

namespace npusim::reference {

using Indices = std::vector<std::int64_t>;

Tensor reshape(const Tensor& input, const Shape& shape, const OutputSpec& output);
Tensor transpose(const Tensor& input, const Indices& order, const OutputSpec& output);
Tensor reverse(const Tensor& input, const Indices& axes, const OutputSpec& output);
Tensor tile(const Tensor& input, const Indices& repeats, const OutputSpec& output);
Tensor broadcast_to(const Tensor& input, const Shape& shape, const OutputSpec& output);

// `amounts` holds a count before and a count after for each axis. Without `filler`, a tensor of one
// element, the padding is real zero.
Tensor pad(const Tensor& input, const Indices& amounts, const Tensor* filler,
           const OutputSpec& output);
enum class Mirror { Reflect, Symmetric };  // the second repeats the edge
Tensor mirror_pad(const Tensor& input, const Indices& amounts, Mirror mirror,
                  const OutputSpec& output);

// A size of -1 reaches the end.
Tensor slice(const Tensor& input, const Indices& begin, const Indices& sizes,
             const OutputSpec& output);
// The input with `update` written at `begin`, which moves as far as needed for it to fit.
Tensor update_slice(const Tensor& input, const Tensor& update, const Indices& begin,
                    const OutputSpec& output);
// Python's slices. Bit i of a mask belongs to entry i.
struct SliceMasks {
  int begin = 0;  // the bound is left out
  int end = 0;
  int ellipsis = 0;
  int new_axis = 0;
  int shrink = 0;              // a single index
  bool end_is_offset = false;  // from the beginning
};
Tensor strided_slice(const Tensor& input, const Indices& begin, const Indices& end,
                     const Indices& steps, const SliceMasks& masks, const OutputSpec& output);
// One part for each output. One size may be -1.
std::vector<Tensor> split(const Tensor& input, std::int64_t axis, Indices sizes,
                          const std::vector<OutputSpec>& outputs);

// As in TFLite, uint8 inputs with another quantization than the output's are rescaled.
Tensor concatenate(const std::vector<const Tensor*>& inputs, std::int64_t axis,
                   const OutputSpec& output);
// Along a new axis.
Tensor stack(const std::vector<const Tensor*>& inputs, std::int64_t axis, const OutputSpec& output);

Tensor gather(const Tensor& input, const Tensor& indices, std::int64_t axis, int batch_axes,
              const OutputSpec& output);
// The last axis of `indices` holds coordinates in the input's leading axes.
Tensor gather_nd(const Tensor& input, const Tensor& indices, const OutputSpec& output);
// The reverse, into zeros. Updates of one place add up, and integers wrap.
Tensor scatter_nd(const Tensor& indices, const Tensor& updates, const Shape& shape,
                  const OutputSpec& output);

Tensor space_to_depth(const Tensor& input, std::int64_t block, const OutputSpec& output);
Tensor depth_to_space(const Tensor& input, std::int64_t block, const OutputSpec& output);
// One block size, and two amounts to pad or crop, for each of one or two spatial axes.
Tensor space_to_batch(const Tensor& input, const Indices& blocks, const Indices& amounts,
                      const OutputSpec& output);
Tensor batch_to_space(const Tensor& input, const Indices& blocks, const Indices& amounts,
                      const OutputSpec& output);

}  // namespace npusim::reference
