// For check_encoder.py: writes each weight stream of a compiled model to standard output, followed
// by our encoding of the same weights. A 32-bit length precedes each.
#include <fmt/format.h>
#include <npusim/driver/files.h>
#include <npusim/driver/model.h>
#include <npusim/model/error.h>
#include <npusim/model/stream.h>

#include <cstdio>
#include <set>

#include "model/base/bytes.h"
#include "model/weights/mlw_decoder.h"
#include "model/weights/mlw_encoder.h"

namespace npusim::driver {
namespace {

void write_with_length(ByteSpan bytes) {
  const auto length = static_cast<std::uint32_t>(bytes.size());
  std::fwrite(&length, sizeof length, 1, stdout);
  std::fwrite(bytes.data(), 1, bytes.size(), stdout);
}

ByteSpan bytes_at(ByteSpan region, std::uint64_t offset, std::uint64_t count) {
  ByteReader reader(region, "a region");
  reader.take(offset);
  return reader.take(count);
}

std::set<Bytes> weight_streams(const Model& model, const NpuStream& stream) {
  std::array<Bytes, kRegionCount> regions;
  for (int i = 0; i < kRegionCount; ++i) regions.at(i).resize(model.region_bytes.at(i));
  regions[kConstantsRegion].assign(stream.constants.begin(), stream.constants.end());
  std::set<Bytes> streams;
  for (const Command& command : decode_stream(model.config, stream.words)) {
    const auto* dma = std::get_if<DmaOperation>(&command);
    if (dma != nullptr && dma->source.region.index == kConstantsRegion && !dma->destination.shram) {
      Bytes& target = regions.at(dma->destination.region.index);
      target.resize(std::max<std::uint64_t>(target.size(), dma->destination.offset + dma->bytes));
      std::ranges::copy(bytes_at(stream.constants, dma->source.offset, dma->bytes),
                        target.data() + dma->destination.offset);
    }
    const auto* op = std::get_if<KernelOperation>(&command);
    for (int core = 0; op != nullptr && has_weights(op->kind) && core < op->cores; ++core) {
      const RegionSpan& span = op->weights.at(core);
      const ByteSpan bytes = bytes_at(regions.at(span.region.index), span.offset, span.bytes);
      if (!bytes.empty()) streams.emplace(bytes.begin(), bytes.end());
    }
  }
  return streams;
}

void recode(const Model& model) {
  for (const NpuStream& stream : model.streams) {
    for (const Bytes& theirs : weight_streams(model, stream)) {
      write_with_length(theirs);
      write_with_length(encode_mlw(decode_mlw(theirs, kMaxFileBytes)));
    }
  }
}

}  // namespace
}  // namespace npusim::driver

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw npusim::Error("usage: recode_weights MODEL");
    npusim::driver::recode(npusim::driver::load_model(argv[1]));
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "recode_weights: {}\n", error.what());
    return 2;
  }
}
