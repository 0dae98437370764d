#include "conformance/run/sample_batch.h"

#include <algorithm>

namespace npusim::conformance {
namespace {

void append_number(std::string& batch, std::int64_t value) {
  batch.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

std::int64_t batch_size(std::int64_t samples, int workers, std::span<const Array> outputs) {
  constexpr std::int64_t kMostSamples = 64;
  constexpr std::int64_t kMostBytes = 128 << 10;
  constexpr std::int64_t kBatchesPerWorker = 32;
  std::int64_t bytes = 1;
  for (const Array& output : outputs) bytes += std::ssize(output.bytes);
  return std::clamp<std::int64_t>(
      std::min(samples / (kBatchesPerWorker * workers), kMostBytes / bytes), 1, kMostSamples);
}

void append_to_batch(std::string& batch, std::span<const Clipping> inputs,
                     std::span<const Array> outputs) {
  for (const Clipping& input : inputs) {
    append_number(batch, static_cast<std::int64_t>(input.type));
    append_number(batch, input.values);
    append_number(batch, input.clipped);
  }
  for (const Array& output : outputs) {
    append_number(batch, std::ssize(output.bytes));
    batch += as_text(output.bytes);
  }
}

void read_from_batch(ByteReader& batch, std::vector<Clipping>& inputs,
                     std::vector<Array>& outputs) {
  for (Clipping& input : inputs) {
    input.type = static_cast<DataType>(batch.read<std::int64_t>());
    input.values = batch.read<std::int64_t>();
    input.clipped = batch.read<std::int64_t>();
  }
  for (Array& output : outputs) {
    const ByteSpan bytes = batch.take(batch.read<std::int64_t>());
    output.bytes.assign(bytes.begin(), bytes.end());
  }
}

}  // namespace npusim::conformance
