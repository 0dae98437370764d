// Conversions between floats and codes, in float arithmetic as PyTorch's are.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "conformance/sources/executorch/call.h"

namespace npusim::conformance::executorch {
namespace {

// One scale and zero point, or one of each for every index along an axis.
class Channels {
 public:
  Channels(const Call& call, bool per_channel)
      : scales_(call.operand(1)),
        zero_points_(call.is_none(2) ? Array::zeros(DataType::Int8, scales_.shape)
                                     : call.operand(2)),
        run_(call.tensor(0).size()) {
    const Array& input = call.tensor(0);
    std::int64_t count = 1;
    if (per_channel) {
      const int axis = checked_axis(call.integer(3), rank_of(input));
      count = input.shape[axis];
      run_ = product_of(input.shape, axis + 1, rank_of(input));
    }
    require(scales_.size() == count && zero_points_.size() == count,
            "it needs one scale and one zero point for each channel");
  }

  // Calls visit(begin, end, scale, zero point) for each run of elements that share them.
  template <typename Visit>
  void for_each_run(std::int64_t elements, const Visit& visit) const {
    for (std::int64_t begin = 0; begin < elements; begin += run_) {
      const std::int64_t channel = begin / run_ % scales_.size();
      visit(begin, begin + run_, scales_.real(channel), zero_points_.real(channel));
    }
  }

 private:
  Array scales_;
  Array zero_points_;
  std::int64_t run_;
};

// PyTorch multiplies by the scale's inverse, and sends ties to even.
Array quantize(const Call& call, bool per_channel) {
  const Array& input = call.tensor(0);
  Array codes = call.result_like(input.shape);
  const double lowest = call.real(per_channel ? 4 : 3);
  const double highest = call.real(per_channel ? 5 : 4);
  Channels(call, per_channel)
      .for_each_run(
          input.size(), [&](std::int64_t begin, std::int64_t end, double scale, double zero) {
            const auto inverse = static_cast<float>(1 / scale);
            for (std::int64_t i = begin; i < end; ++i) {
              const float steps = std::nearbyint(static_cast<float>(input.real(i)) * inverse);
              require(!std::isnan(steps), "a value is NaN, which has no code");
              store_real(codes, i, std::min(std::max(steps + zero, lowest), highest));
            }
          });
  return codes;
}

Array dequantize(const Call& call, bool per_channel) {
  const Array& codes = call.tensor(0);
  Array reals = call.result_like(codes.shape);
  Channels(call, per_channel)
      .for_each_run(
          codes.size(), [&](std::int64_t begin, std::int64_t end, double scale, double zero) {
            for (std::int64_t i = begin; i < end; ++i) {
              store_real(reals, i,
                         static_cast<float>(codes.real(i) - zero) * static_cast<float>(scale));
            }
          });
  return reals;
}

// Each row of the table has one scale, or one for each of its equal groups.
Array quantized_embedding(const Call& call) {
  const Array& table = call.tensor(0);
  const Array& scales = call.tensor(1);
  const Array* zero_points = call.is_none(2) ? nullptr : &call.tensor(2);
  const Array& indices = call.tensor(5);
  require(rank_of(table) == 2 && scales.size() > 0 && table.size() % scales.size() == 0 &&
              (zero_points == nullptr || zero_points->size() == scales.size()),
          "its scales do not fit its table");
  const std::int64_t width = table.shape[1];
  const std::int64_t group = table.size() / scales.size();
  Array rows = call.result_like({indices.size(), width});
  for (std::int64_t i = 0; i < rows.size(); ++i) {
    const double row = indices.real(i / width);
    require(row >= 0 && row < static_cast<double>(table.shape[0]), "an index is out of range");
    const std::int64_t at = static_cast<std::int64_t>(row) * width + i % width;
    const double zero = zero_points == nullptr ? 0 : zero_points->real(at / group);
    store_real(
        rows, i,
        static_cast<float>(table.real(at) - zero) * static_cast<float>(scales.real(at / group)));
  }
  return rows;
}

}  // namespace

void add_quantizing_kernels(KernelTable& table) {
  table.add(
      {"quantized_decomposed::quantize_per_tensor.out",
       "quantized_decomposed::quantize_per_tensor.Tensor_out", "cortex_m::quantize_per_tensor.out"},
      [](const Call& call) { return quantize(call, false); });
  table.add({"quantized_decomposed::dequantize_per_tensor.out",
             "quantized_decomposed::dequantize_per_tensor.Tensor_out",
             "cortex_m::dequantize_per_tensor.out"},
            [](const Call& call) { return dequantize(call, false); });
  table.add({"quantized_decomposed::quantize_per_channel.out"},
            [](const Call& call) { return quantize(call, true); });
  table.add({"quantized_decomposed::dequantize_per_channel.out"},
            [](const Call& call) { return dequantize(call, true); });
  table.add({"quantized_decomposed::embedding_byte.out",
             "quantized_decomposed::embedding_byte.dtype_out"},
            quantized_embedding);
}

}  // namespace npusim::conformance::executorch
