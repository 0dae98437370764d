// One reader per kind of model file, and what they share. All throw Error.
#pragma once

#include <npusim/driver/model.h>

#include <span>
#include <string>
#include <string_view>

#include "model/base/bytes.h"

namespace npusim::driver {

// Where an ExecuTorch delegate keeps the mutable buffers that it owns.
inline constexpr int kStateRegion = 5;

// A sound file of another kind, such as an uncompiled model, as opposed to a damaged one.
class OtherKindOfFile : public Error {
 public:
  using Error::Error;
};

// As parse_program(), without the file's name before its errors.
Model read_any_model(Bytes file, const std::string& source, const LoadOptions& options = {});

// `source` is the file's name, for the vela command in the error on an uncompiled model.
Model read_compiled_tflite(Bytes file, const std::string& source, std::string_view signature = {});
Model read_vela_raw(ByteSpan file);
Model read_executorch(Bytes file, const std::string& source, const LoadOptions& options);

// The index of the wanted method. If none is wanted, that of `usual`, or else 0.
std::size_t choose_method(std::span<const std::string> names, std::string_view wanted,
                          std::string_view usual);

// Makes a region at least this large.
void grow_region(Model& model, std::int64_t region, std::uint64_t bytes);

// One of a model's streams by itself. Its operands, in their own order and as they lie in memory,
// are the inputs and outputs.
Model stream_alone(const Model& model, int stream);

// A tensor as the raw format describes it.
struct RawTensor {
  std::string name;
  Shape shape;
  std::int64_t element_bytes = 1;
  std::int64_t region = kArenaRegion;
  std::int64_t offset = 0;
};

// Adds it as a signed integer tensor, makes room for it, and returns its index.
int add_raw_tensor(Model& model, const RawTensor& raw);
// Makes the model one stream from its inputs to its outputs.
void set_only_stream(Model& model, ByteSpan payload, ByteSpan constants);

}  // namespace npusim::driver
