#include <fmt/ranges.h>
#include <npusim/driver/files.h>
#include <npusim/driver/model.h>
#include <npusim/model/memory.h>

#include <algorithm>
#include <map>

#include "driver/formats/c_array.h"
#include "driver/formats/dim_order.h"
#include "driver/formats/file_kind.h"
#include "driver/formats/formats.h"
#include "driver/formats/payload.h"
#include "driver/formats/vendor_forms.h"
#include "model/base/errors.h"
#include "model/core/family.h"

namespace npusim::driver {

namespace {

// The host holds a copy of each, even of those that share their place in the arena.
void check_exchanged_bytes(const Model& model) {
  std::uint64_t bytes = 0;
  for (const auto* indices : {&model.inputs, &model.outputs, &model.variables}) {
    for (const int index : *indices) {
      bytes += model.tensors[index].bytes();
      if (bytes > Memory::kDefaultLimitBytes) throw Error("its inputs and outputs need over 4 GiB");
    }
  }
}

void add_stream_notes(Model& model) {
  for (std::size_t i = 0; i < model.streams.size(); ++i) {
    for (const auto& note : family_of(model.config).notes(model.config, model.streams[i].words)) {
      model.notes.push_back(model.streams.size() > 1 ? fmt::format("stream {}: {}", i, note)
                                                     : note);
    }
  }
}

}  // namespace

Model read_any_model(Bytes file, const std::string& source, const LoadOptions& options) {
  if (file.empty()) throw Error("the file is empty");
  if (looks_like_c_source(file) && !is_flash_image(file)) {
    Bytes array;
    try {
      array = parse_c_array(as_text(file));
    } catch (const OtherKindOfFile&) {
      // A stream's words need not be bytes.
      if (std::optional<Model> stream = read_bare_stream(file, options)) return std::move(*stream);
      throw;
    }
    if (file_kind(array) != FileKind::Unknown || is_flash_image(array)) file = std::move(array);
  }
  switch (file_kind(file)) {
    case FileKind::Tflite:
      return read_compiled_tflite(std::move(file), source, options.method);
    case FileKind::Zip:
      return read_vela_raw(file);
    case FileKind::ExecuTorch:
    case FileKind::ExecuTorchBundle:
      return read_executorch(std::move(file), source, options);
    case FileKind::Npy:
      throw OtherKindOfFile(fmt::format("this is a tensor, not a model; give tensors with {} or {}",
                                        option("input"), option("expect")));
    case FileKind::ExecuTorchData:
      throw OtherKindOfFile(fmt::format(
          "this is the external data of an ExecuTorch program; give its .pte, and this with {}",
          option("external")));
    case FileKind::Tosa:
      throw OtherKindOfFile(
          "this TOSA graph has not been compiled for an NPU. Give the .pte that ExecuTorch made "
          "from it, or the file that vela writes for it");
    case FileKind::Unknown:
      break;
  }
  if (is_flash_image(file)) return read_flash_image(file, source, options);
  if (std::optional<Model> stream = read_bare_stream(file, options)) return std::move(*stream);
  if (file.size() < 8) throw Error(fmt::format("the file is cut off after {} bytes", file.size()));
  throw OtherKindOfFile(
      "not a model: expected Vela's .tflite or raw .npz, a C array of either, an ExecuTorch "
      ".pte, a flash image with one of them, or a driver payload");
}

std::string_view to_string(ModelFormat format) {
  constexpr std::array<std::string_view, 4> kNames = {"tflite", "vela-raw", "executorch", "stream"};
  return kNames.at(static_cast<std::size_t>(format));
}

std::string region_name(int region) {
  constexpr std::array<std::string_view, 5> kNames = {"constants", "arena", "fast scratch",
                                                      "inputs", "outputs"};
  return region < std::ssize(kNames) ? std::string(kNames[region])
                                     : fmt::format("region {}", region);
}

std::uint64_t Model::constant_bytes() const {
  std::map<const std::uint8_t*, std::uint64_t> sizes;
  for (const NpuStream& stream : streams) sizes[stream.constants.data()] = stream.constants.size();
  std::uint64_t total = 0;
  for (const auto& [data, size] : sizes) total += size;
  return total;
}

std::size_t choose_method(std::span<const std::string> names, std::string_view wanted,
                          std::string_view usual) {
  const auto found = std::ranges::find(names, wanted.empty() ? usual : wanted);
  if (found != names.end()) return found - names.begin();
  if (wanted.empty()) return 0;
  throw Error(fmt::format(
      "it has no method or signature '{}'; {}", wanted,
      names.empty() ? "it names none" : fmt::format("it has '{}'", fmt::join(names, "', '"))));
}

void grow_region(Model& model, std::int64_t region, std::uint64_t bytes) {
  if (bytes == 0) return;
  if (region <= kConstantsRegion || region >= kRegionCount) {
    throw Error(fmt::format("it keeps tensors in region {}; regions 1 to 7 can hold them", region));
  }
  if (bytes > Memory::kDefaultLimitBytes) {
    throw Error(fmt::format("region {} needs {} bytes, over the 4 GiB limit of device memory",
                            region, bytes));
  }
  model.region_bytes[region] = std::max(model.region_bytes[region], bytes);
}

Model stream_alone(const Model& model, int stream) {
  Model alone{.source = model.source,
              .format = model.format,
              .config = model.config,
              .streams = {model.streams[stream]},
              .steps = {{Step::Unit::Npu, 0}},
              .region_bytes = model.region_bytes,
              .notes = model.notes,
              .storage = model.storage,
              .method = model.method,
              .methods = model.methods,
              .memory_mode = model.memory_mode,
              .system_config = model.system_config,
              .more_storage = model.more_storage};
  alone.graph.dialect = model.graph.dialect;
  const auto is_state = [&](const StreamOperand& operand) {
    return operand.placement.region == kStateRegion;
  };
  for (const bool inputs : {true, false}) {
    for (StreamOperand& operand : inputs ? alone.streams[0].inputs : alone.streams[0].outputs) {
      if (is_state(operand) && !inputs) {
        operand.tensor = alone.variables.at(0);
        continue;
      }
      const ModelTensor& tensor = model.tensors[operand.tensor];
      const int index = static_cast<int>(alone.tensors.size());
      if (is_state(operand)) {
        alone.graph.tensors.resize(index);
        alone.graph.tensors.push_back(model.graph.tensors[operand.tensor]);
      }
      alone.tensors.push_back({.name = tensor.name,
                               .type = tensor.type,
                               .shape = shape_in_memory(tensor),
                               .placement = operand.placement});
      operand.tensor = index;
      (is_state(operand) ? alone.variables
       : inputs          ? alone.inputs
                         : alone.outputs)
          .push_back(index);
    }
  }
  return alone;
}

int add_raw_tensor(Model& model, const RawTensor& raw) {
  return with_context(raw.name, [&] {
    ModelTensor tensor{.name = raw.name, .type_is_known = false, .shape = raw.shape};
    if (raw.shape.size() > kMaxRank) {
      throw Error(fmt::format("rank {} is over the limit of {}", raw.shape.size(), kMaxRank));
    }
    if (raw.offset < 0) throw Error(fmt::format("its offset is {}", raw.offset));
    constexpr std::array kTypes = {DataType::Int8, DataType::Int16, DataType::Int32,
                                   DataType::Int64};
    const auto* type = std::ranges::find(kTypes, raw.element_bytes, element_bytes);
    if (type == kTypes.end())
      throw Error(fmt::format("its elements have {} bytes", raw.element_bytes));
    tensor.type = *type;
    if (tensor.bytes() == 0) throw Error("it has no elements");
    grow_region(model, raw.region, raw.offset + tensor.bytes());
    tensor.placement = {static_cast<int>(raw.region), static_cast<std::uint64_t>(raw.offset)};
    model.tensors.push_back(std::move(tensor));
    return static_cast<int>(model.tensors.size()) - 1;
  });
}

void set_only_stream(Model& model, ByteSpan payload, ByteSpan constants) {
  Payload parsed = parse_payload(payload);
  model.config = parsed.config;
  NpuStream stream{std::move(parsed.words), constants};
  for (const int i : model.inputs) stream.inputs.push_back({i, *model.tensors[i].placement});
  for (const int i : model.outputs) stream.outputs.push_back({i, *model.tensors[i].placement});
  model.streams.push_back(std::move(stream));
  model.steps.push_back({Step::Unit::Npu, 0});
}

Model parse_program(Bytes file, const std::string& source, const LoadOptions& options) {
  Model model = with_context(source, [&] {
    Model read = read_any_model(std::move(file), source, options);
    if (!options.method.empty()) choose_method(read.methods, options.method, {});
    if (!options.external.empty() && read.format != ModelFormat::ExecuTorch) {
      throw Error(option("external") + " is for ExecuTorch programs");
    }
    if ((!options.constants.empty() || !options.layout.empty()) &&
        read.format != ModelFormat::Stream) {
      throw Error(fmt::format("{} and {} are for a bare command stream, and this file has its own",
                              option("constants"), option("layout")));
    }
    check_exchanged_bytes(read);
    add_stream_notes(read);
    return read;
  });
  model.source = source;
  return model;
}

Model load_program(const std::string& path, const LoadOptions& options) {
  return parse_program(read_file(path), path, options);
}

Model parse_model(Bytes file, const std::string& source) {
  Model model = parse_program(std::move(file), source);
  const bool only_converts =
      std::ranges::all_of(model.graph.operators, [](const tflite::Operator& op) {
        return op.name.find("quantize_per_tensor.") != std::string::npos;
      });
  if (model.lone_delegate && only_converts) return *model.lone_delegate;
  return model;
}

Model load_model(const std::string& path) { return parse_model(read_file(path), path); }

}  // namespace npusim::driver
