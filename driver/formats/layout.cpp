#include "driver/formats/layout.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/model/memory.h>

#include <algorithm>
#include <initializer_list>
#include <string>

#include "model/base/errors.h"
#include "model/base/json.h"
#include "model/base/user_text.h"

namespace npusim::driver {
namespace {

constexpr std::size_t kMaxLayoutTensors = 1024;

void check_layout_keys(const Json& object, std::initializer_list<std::string_view> known) {
  if (!object.is_object()) throw Error("it must be a JSON object");
  for (const auto& item : object.items()) {
    if (std::ranges::count(known, item.key()) > 0) continue;
    throw Error(fmt::format("unknown key '{:.40}'; use {}", item.key(), fmt::join(known, ", ")));
  }
}

const Json& layout_field(const Json& object, const char* key) {
  if (!object.contains(key)) throw Error(fmt::format("'{}' is missing", key));
  return object.at(key);
}

// JSON has no hexadecimal numbers, so an offset that is copied from C comes as text.
std::uint64_t layout_number(const Json& value, const char* key, std::uint64_t lowest,
                            std::uint64_t highest = Memory::kDefaultLimitBytes) {
  std::optional<std::uint64_t> number;
  if (value.is_number_unsigned()) number = value.get<std::uint64_t>();
  if (value.is_string()) number = parse_whole_number(value.get_ref<const std::string&>());
  if (number && *number >= lowest && *number <= highest) return *number;
  throw Error(fmt::format("'{}' takes whole numbers from {} to {}, not {:.40}", key, lowest,
                          highest, json_text(value)));
}

const std::string& layout_text(const Json& object, const char* key) {
  const Json& value = layout_field(object, key);
  if (!value.is_string()) throw Error(fmt::format("'{}' must be text", key));
  return value.get_ref<const std::string&>();
}

int layout_region(const Json& object, int fallback) {
  if (!object.contains("region")) return fallback;
  return static_cast<int>(layout_number(object.at("region"), "region", 1, kRegionCount - 1));
}

tflite::Quantization layout_quantization(const Json& entry, DataType type) {
  if (!entry.contains("scale") && !entry.contains("zero_point")) return {};
  const Json& scale = layout_field(entry, "scale");
  if (!scale.is_number() || !(scale.get<double>() > 1e-30 && scale.get<double>() < 1e30)) {
    throw Error("'scale' must be a positive number");
  }
  const Json zero_point = entry.value("zero_point", Json(0));
  if (is_float(type) || !zero_point.is_number_integer() ||
      zero_point.get<double>() < static_cast<double>(min_value(type)) ||
      zero_point.get<double>() > static_cast<double>(max_value(type))) {
    throw Error(fmt::format("'zero_point' must be a code of an integer type, which here is {}",
                            to_string(type)));
  }
  return {{scale.get<float>()}, {zero_point.get<std::int64_t>()}};
}

ModelTensor layout_tensor(const Json& entry, const std::string& name, int region) {
  check_layout_keys(entry, {"offset", "shape", "dtype", "region", "name", "scale", "zero_point"});
  ModelTensor tensor;
  tensor.name = entry.contains("name") ? layout_text(entry, "name") : name;
  tensor.type = data_type_from_name(layout_text(entry, "dtype"));
  const Json& shape = layout_field(entry, "shape");
  if (!shape.is_array() || shape.size() > kMaxRank) {
    throw Error(fmt::format("'shape' must be a list of at most {} sizes", kMaxRank));
  }
  for (const Json& size : shape) {
    tensor.shape.push_back(static_cast<std::int64_t>(layout_number(size, "shape", 1)));
  }
  if (tensor.bytes() > Memory::kDefaultLimitBytes) throw Error("it is larger than 4 GiB");
  tensor.quantization = layout_quantization(entry, tensor.type);
  tensor.placement = {layout_region(entry, region),
                      layout_number(layout_field(entry, "offset"), "offset", 0)};
  return tensor;
}

std::vector<ModelTensor> layout_tensors(const Json& layout, const char* key, const char* stem) {
  if (!layout.contains(key)) return {};
  const Json& list = layout.at(key);
  if (!list.is_array() || list.size() > kMaxLayoutTensors) {
    throw Error(fmt::format("'{}' must be a list of at most {} tensors", key, kMaxLayoutTensors));
  }
  const int region = layout_region(layout, kArenaRegion);
  std::vector<ModelTensor> tensors;
  for (const Json& entry : list) {
    tensors.push_back(with_context(fmt::format("{}[{}]", key, tensors.size()), [&] {
      return layout_tensor(entry, fmt::format("{}{}", stem, tensors.size()), region);
    }));
  }
  return tensors;
}

ByteRange placed_bytes(const ModelTensor& tensor) {
  return {tensor.placement->offset, tensor.placement->offset + tensor.bytes()};
}

// An output may reuse an input's bytes, but one input must not overwrite another.
void check_places(const StreamLayout& layout) {
  for (const auto* tensors : {&layout.inputs, &layout.outputs}) {
    for (const ModelTensor& tensor : *tensors) {
      if (tensor.placement->region != kArenaRegion || !layout.arena_bytes ||
          placed_bytes(tensor).end <= *layout.arena_bytes) {
        continue;
      }
      throw Error(fmt::format("'{}' ends at byte {}, but arena_bytes is {}", tensor.name,
                              placed_bytes(tensor).end, *layout.arena_bytes));
    }
  }
  for (auto a = layout.inputs.begin(); a != layout.inputs.end(); ++a) {
    for (auto b = layout.inputs.begin(); b != a; ++b) {
      if (a->placement->region == b->placement->region &&
          placed_bytes(*a).overlaps(placed_bytes(*b))) {
        throw Error(fmt::format("the inputs '{}' and '{}' overlap", b->name, a->name));
      }
    }
  }
}

}  // namespace

StreamLayout parse_layout(std::string_view json) {
  const Json object = parse_json(json);
  check_layout_keys(object, {"arena_bytes", "inputs", "outputs", "region", "format_version"});
  if (object.contains("format_version")) {
    layout_number(object.at("format_version"), "format_version", 1, 1);
  }
  StreamLayout layout;
  if (object.contains("arena_bytes")) {
    layout.arena_bytes = layout_number(object.at("arena_bytes"), "arena_bytes", 0);
  }
  layout.inputs = layout_tensors(object, "inputs", "input");
  layout.outputs = layout_tensors(object, "outputs", "output");
  check_places(layout);
  return layout;
}

}  // namespace npusim::driver
