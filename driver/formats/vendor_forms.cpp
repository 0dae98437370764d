#include "driver/formats/vendor_forms.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/driver/files.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "driver/formats/c_array.h"
#include "driver/formats/c_declarations.h"
#include "driver/formats/file_kind.h"
#include "driver/formats/formats.h"
#include "driver/formats/layout.h"
#include "driver/formats/payload.h"
#include "driver/formats/region_use.h"
#include "model/base/errors.h"

namespace npusim::driver {
namespace {

constexpr std::uint64_t kMaxLayoutBytes = 1 << 20;
constexpr int kMostImageCandidates = 16;

bool is_payload(const CArray& array) {
  return has_magic(array.bytes, 0, "COP1") || has_magic(array.bytes, 0, "COP2");
}

// STOP is the command 0, with any mask.
bool ends_in_stop(const CArray& array) {
  const std::size_t size = array.bytes.size();
  return size > 0 && size % 4 == 0 && has_magic(array.bytes, size - 4, {"\0\0", 2});
}

// With the mask that Vela gives it.
bool ends_in_usual_stop(const CArray& array) {
  return ends_in_stop(array) && has_magic(array.bytes, array.bytes.size() - 2, "\xFF\xFF");
}

// A file that is not text is one array without a name.
std::vector<CArray> arrays_in(ByteSpan file) {
  if (looks_like_c_source(file)) return c_arrays(as_text(file));
  return {{.bytes = {file.begin(), file.end()}}};
}

// Takes the stream out of the arrays.
std::optional<Payload> take_stream(std::vector<CArray>& arrays, const LoadOptions& options) {
  const bool wrapped = std::ranges::any_of(arrays, is_payload);
  const bool expected = !options.constants.empty() || !options.layout.empty();
  if (!wrapped && !expected && !options.npu) return std::nullopt;
  // Many files and arrays end in zero bytes, so that alone is the last resort.
  auto* is_stream = wrapped ? is_payload : ends_in_usual_stop;
  if (expected && std::ranges::none_of(arrays, is_stream)) is_stream = ends_in_stop;
  const auto others = std::ranges::stable_partition(arrays, is_stream);
  const std::span<const CArray> streams(arrays.begin(), others.begin());
  if (streams.empty()) return std::nullopt;
  if (streams.size() > 1) {
    throw Error(fmt::format("it holds several command streams: {}; name one as FILE:NAME",
                            listed_arrays(streams)));
  }
  if (!wrapped && !options.npu) {
    throw Error(fmt::format("bare command words do not say which NPU they are for; give {}",
                            option("npu")));
  }
  const Bytes& bytes = streams[0].whole_bytes();
  Payload payload =
      wrapped ? parse_payload(bytes) : Payload{*options.npu, read_stream_words(bytes)};
  arrays.erase(arrays.begin());
  return payload;
}

// The one array that is long enough, or else the one that is no longer than padding explains.
const CArray* find_constants(const std::vector<CArray>& arrays, std::uint64_t needed) {
  constexpr std::uint64_t kMostPadding = 64;
  std::vector<const CArray*> fitting;
  for (const CArray& array : arrays) {
    if (array.bytes.size() >= needed && !is_payload(array)) fitting.push_back(&array);
  }
  if (fitting.empty()) return nullptr;
  if (fitting.size() > 1) {
    std::erase_if(fitting,
                  [&](auto* array) { return array->bytes.size() > needed + kMostPadding; });
  }
  if (fitting.size() == 1) return fitting[0];
  throw Error(fmt::format("several of its arrays could be the constants: {}; name one with {}",
                          listed_arrays(arrays), option("constants", "FILE:NAME")));
}

Bytes read_constants(const std::string& path, std::uint64_t needed) {
  const Bytes file = read_file(path);
  return with_context(path, [&] {
    const std::vector<CArray> arrays = arrays_in(file);
    if (const CArray* array = find_constants(arrays, needed)) return array->whole_bytes();
    if (arrays.size() == 1) arrays[0].whole_bytes();
    const bool unnamed = arrays.size() == 1 && arrays[0].name.empty();
    throw Error(fmt::format("the stream reads {} bytes of constants, but this has {}", needed,
                            arrays.empty() ? "no array"
                            : unnamed      ? std::to_string(file.size())
                                           : listed_arrays(arrays)));
  });
}

void add_constants(Model& model, const std::vector<CArray>& beside, std::uint64_t needed,
                   const LoadOptions& options) {
  Bytes constants;
  if (!options.constants.empty()) {
    constants = read_constants(options.constants, needed);
  } else if (const CArray* array = needed > 0 ? find_constants(beside, needed) : nullptr) {
    constants = array->whole_bytes();
    model.notes.push_back(fmt::format("the array '{}' is taken as the constants", array->name));
  } else if (needed > 0) {
    model.notes.push_back(
        fmt::format("the stream reads {} bytes of constants, which are not here", needed));
  }
  model.storage = std::make_shared<const Bytes>(std::move(constants));
  model.streams[0].constants = *model.storage;
}

void apply_layout(Model& model, StreamLayout layout) {
  if (layout.arena_bytes && *layout.arena_bytes < model.arena_bytes()) {
    throw Error(fmt::format("arena_bytes is {}, but the stream reaches byte {} of the arena",
                            *layout.arena_bytes, model.arena_bytes()));
  }
  grow_region(model, kArenaRegion, layout.arena_bytes.value_or(0));
  const auto add = [&](ModelTensor& tensor, std::vector<int>& list,
                       std::vector<StreamOperand>& operands) {
    const Placement place = *tensor.placement;
    grow_region(model, place.region, place.offset + tensor.bytes());
    list.push_back(static_cast<int>(model.tensors.size()));
    operands.push_back({list.back(), place});
    model.tensors.push_back(std::move(tensor));
  };
  for (ModelTensor& tensor : layout.inputs) add(tensor, model.inputs, model.streams[0].inputs);
  for (ModelTensor& tensor : layout.outputs) add(tensor, model.outputs, model.streams[0].outputs);
}

// Where a FlatBuffer of a model may start: its identifier follows the offset of its root table.
std::vector<std::size_t> image_candidates(ByteSpan image) {
  const std::string_view text = as_text(image);
  std::vector<std::size_t> starts;
  for (const std::string_view identifier : {"TFL3", "ET12"}) {
    for (std::size_t at = text.find(identifier, 5);
         at != std::string_view::npos && starts.size() < kMostImageCandidates;
         at = text.find(identifier, at + 1)) {
      const auto root = ByteReader(image.subspan(at - 4), "the image").read<std::uint32_t>();
      if (root >= 8 && root % 4 == 0 && root < 1 << 16) starts.push_back(at - 4);
    }
  }
  std::ranges::sort(starts);
  return starts;
}

}  // namespace

std::optional<Model> read_bare_stream(ByteSpan file, const LoadOptions& options) {
  std::vector<CArray> arrays = arrays_in(file);
  std::optional<Payload> payload = take_stream(arrays, options);
  if (!payload) return std::nullopt;
  Model model{.format = ModelFormat::Stream, .config = payload->config};
  model.streams.push_back({std::move(payload->words)});
  model.steps.push_back({Step::Unit::Npu, 0});
  const std::array<std::uint64_t, kRegionCount> reach = addressed_region_bytes(model);
  for (int region = kArenaRegion; region < kRegionCount; ++region) {
    grow_region(model, region, reach[region]);
  }
  add_constants(model, arrays, reach[kConstantsRegion], options);
  if (options.layout.empty()) {
    model.notes.push_back(fmt::format(
        "without {}, it has no inputs or outputs, and its memory is as large as the stream reaches",
        option("layout")));
    return model;
  }
  const std::string json = read_text_file(options.layout, kMaxLayoutBytes);
  with_context(options.layout, [&] { apply_layout(model, parse_layout(json)); });
  return model;
}

bool is_flash_image(ByteSpan file) {
  return file_kind(file) == FileKind::Unknown && !image_candidates(file).empty();
}

Model read_flash_image(ByteSpan image, const std::string& source, const LoadOptions& options) {
  std::optional<Model> model;
  std::vector<std::size_t> found;
  std::string refusal;
  for (const std::size_t start : image_candidates(image)) {
    try {
      model = read_any_model({image.begin() + static_cast<std::ptrdiff_t>(start), image.end()},
                             source, options);
      found.push_back(start);
    } catch (const Error& error) {
      if (refusal.empty()) refusal = fmt::format("the model at byte {}: {}", start, error.what());
    }
  }
  if (!model) throw Error(refusal);
  if (found.size() > 1) {
    throw Error(
        fmt::format("the image holds models at bytes {}; cut one out, as with 'tail -c +{}'",
                    fmt::join(found, ", "), found[0] + 1));
  }
  model->notes.push_back(fmt::format("the model starts at byte {} of the image", found[0]));
  if (!refusal.empty()) model->notes.push_back("passed over " + refusal);
  return std::move(*model);
}

void require_whole_stream(const Model& model, bool checks_memory) {
  if (model.format != ModelFormat::Stream) return;
  if (model.streams[0].constants.empty() && addressed_region_bytes(model)[kConstantsRegion] > 0) {
    throw Error(fmt::format("this is a command stream without its weights; give their file with {}",
                            option("constants")));
  }
  if (checks_memory && model.tensors.empty()) {
    throw Error(
        fmt::format("its use of memory cannot be checked without knowing its inputs; give {}",
                    option("layout")));
  }
}

}  // namespace npusim::driver
