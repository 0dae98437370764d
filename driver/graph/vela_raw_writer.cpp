// Vela's --output-format raw, without its pickled members.
#include <npusim/driver/compiler.h>
#include <npusim/driver/files.h>

#include <algorithm>
#include <map>

#include "driver/formats/zip_file.h"
#include "model/base/bytes.h"
#include "model/core/family.h"

namespace npusim::driver::graph {
namespace {

using NpzMembers = std::map<std::string, Array>;

Array raw_byte_array(ByteSpan bytes) {
  return {DataType::UInt8, {std::ssize(bytes)}, {bytes.begin(), bytes.end()}};
}

Array raw_integers(Shape shape, const Shape& values) {
  return Array::from_integers(DataType::Int64, std::move(shape), values);
}

Array cop1_payload(const NpuConfig& config, const std::vector<std::uint32_t>& stream) {
  constexpr std::uint32_t kMagic = 0x31504F43;  // "COP1"
  constexpr std::uint32_t kConfigAction = 0x00100001;
  constexpr std::uint32_t kNop = 5;  // aligns the stream to 16 bytes
  const auto length = static_cast<std::uint32_t>(stream.size());
  const std::uint32_t stream_action = 2 | length >> 16 << 8 | length << 16;
  std::vector<std::uint32_t> words = {
      kMagic, kConfigAction, config.config_word(), facts_of(config).payload_id, kNop,
      kNop,   kNop,          stream_action};
  words.insert(words.end(), stream.begin(), stream.end());
  return raw_byte_array(as_byte_span(words));
}

void add_raw_scratch(NpzMembers& members, const std::string& name, const Model& model, int region) {
  const auto bytes = static_cast<std::int64_t>(model.region_bytes.at(region));
  members[name + "_shape"] = raw_integers({1}, {bytes});
  members[name + "_size"] = raw_integers({}, {bytes});
  members[name + "_region"] = raw_integers({}, {region});
}

void add_raw_tensors(NpzMembers& members, const std::string& role, const Model& model,
                     const std::vector<int>& indices) {
  std::int64_t rank = 6;  // to which Vela pads shapes
  for (const int index : indices) rank = std::max(rank, std::ssize(model.tensors[index].shape));
  Shape shapes;
  std::map<std::string, Shape> lists = {{"_elem_size", {}}, {"_region", {}}, {"_offset", {}}};
  for (const int index : indices) {
    const ModelTensor& tensor = model.tensors[index];
    if (!tensor.placement) throw Error(fmt::format("tensor '{}' has no address", tensor.name));
    shapes.insert(shapes.end(), rank - tensor.shape.size(), 1);
    shapes.insert(shapes.end(), tensor.shape.begin(), tensor.shape.end());
    lists["_elem_size"].push_back(element_bytes(tensor.type));
    lists["_region"].push_back(tensor.placement->region);
    lists["_offset"].push_back(static_cast<std::int64_t>(tensor.placement->offset));
  }
  const std::int64_t count = std::ssize(indices);
  members[role + "_shape"] = raw_integers({count, rank}, shapes);
  for (const auto& [suffix, values] : lists) members[role + suffix] = raw_integers({count}, values);
}

Bytes zip_members(const NpzMembers& members) {
  std::map<std::string, Bytes> files;
  for (const auto& [name, array] : members) files[name + ".npy"] = to_npy(array);
  return to_zip(files);
}

}  // namespace

Bytes to_vela_raw(const Model& model) {
  const bool other_regions = std::any_of(model.region_bytes.begin() + kFastScratchRegion + 1,
                                         model.region_bytes.end(), std::identity());
  if (model.streams.size() != 1 || model.steps.size() != 1 || other_regions) {
    throw Error("Vela's raw format holds one stream on regions 0 to 2, and no CPU operator");
  }
  NpzMembers members;
  members["cmd_data"] = cop1_payload(model.config, model.streams[0].words);
  members["weight_data"] = raw_byte_array(model.streams[0].constants);
  members["weight_region"] = raw_integers({}, {kConstantsRegion});
  add_raw_scratch(members, "scratch", model, kArenaRegion);
  add_raw_scratch(members, "scratch_fast", model, kFastScratchRegion);
  add_raw_tensors(members, "input", model, model.inputs);
  add_raw_tensors(members, "output", model, model.outputs);
  add_raw_tensors(members, "variable", model, model.variables);
  return zip_members(members);
}

}  // namespace npusim::driver::graph
