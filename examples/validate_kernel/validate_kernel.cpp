// Writes a kernel that npusim does not have, the L1 distance between rows, and validates it on all
// six NPUs against a plain loop.
#include <npusim/driver/command_builder.h>
#include <npusim/driver/context.h>
#include <npusim/model/sanitizer.h>
#include <npusim/sim/timed_device.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <random>

namespace {

using npusim::Array;
using npusim::DataType;
using npusim::OpKind;
using npusim::driver::Quantizer;
using npusim::driver::Tensor;

constexpr std::int64_t kRows = 37;
constexpr std::int64_t kWidth = 21;

// The kernel. `rows` is [count, width] and `query` is [width], with one scale.
Tensor l1_distance(const Tensor& rows, const Tensor& query, const Quantizer& output) {
  const npusim::driver::Context context = rows.context();
  const Tensor differences = context.empty(rows.shape(), DataType::Int16, {}, "differences");
  const Tensor magnitudes = context.empty(rows.shape(), DataType::Int16, {}, "magnitudes");
  Tensor distances = context.empty({rows.size(0)}, DataType::Int8, output, "distances");

  npusim::driver::CommandBuilder builder(context);
  builder.add(builder.task(OpKind::Sub, differences, rows.contiguous(), query));
  builder.add(builder.task(OpKind::Abs, magnitudes, differences));
  npusim::driver::Task sum = builder.task(OpKind::ReduceSum, distances.unsqueeze(1), magnitudes);
  sum.operation.ofm_scale = npusim::driver::scale_of(rows.quantizer()->scale() / output.scale());
  sum.operation.rounding = npusim::Rounding::Natural;
  builder.add(sum);
  builder.submit();
  return distances;
}

// What it must compute. `columns` is the transpose of the rows.
Array expected_distances(const Array& columns, const Array& query, float scale,
                         const Quantizer& output) {
  Array distances = Array::zeros(DataType::Int8, {kRows});
  for (std::int64_t row = 0; row < kRows; ++row) {
    double distance = 0;
    for (std::int64_t i = 0; i < kWidth; ++i) {
      distance += scale * std::fabs(columns.integer(i * kRows + row) - query.integer(i));
    }
    const long code = std::lround(distance / output.scale()) + output.zero_point();
    distances.set_integer(row, std::min(code, 127L));
  }
  return distances;
}

Array random_codes(const npusim::Shape& shape, std::mt19937& random) {
  Array codes = Array::zeros(DataType::Int8, shape);
  for (std::uint8_t& byte : codes.bytes) byte = static_cast<std::uint8_t>(random());
  return codes;
}

bool validate_on(const npusim::NpuConfig& config) {
  const auto device = npusim::sim::make_timed_device(config, npusim::sim::System::load("", config));
  const npusim::Sanitizer sanitizer(*device);
  const npusim::driver::Context context(*device);

  std::mt19937 random(1);
  const Array columns = random_codes({kWidth, kRows}, random);
  const Array query = random_codes({kWidth}, random);
  const Quantizer input = Quantizer::per_tensor(0.125F, 3);
  const Quantizer output = Quantizer::per_tensor(2, -128);
  const Tensor distances =
      l1_distance(context.upload(columns, input).t(), context.upload(query, input), output);

  const bool exact =
      distances.download() == expected_distances(columns, query, input.scale(), output);
  std::cout << config.name() << ": " << (exact ? "exact" : "WRONG") << ", "
            << context.statistics().cycles << " cycles\n";
  for (const npusim::Finding& finding : sanitizer.findings()) {
    std::cout << "  " << finding.message() << "\n";
  }
  return exact && sanitizer.findings().empty();
}

}  // namespace

int main() {
  bool valid = true;
  for (const npusim::NpuConfig& config : npusim::NpuConfig::all()) valid &= validate_on(config);
  return valid ? 0 : 1;
}
