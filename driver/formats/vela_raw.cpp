// Vela's --output-format raw.
#include <npusim/driver/files.h>

#include <algorithm>

#include "driver/formats/formats.h"
#include "driver/formats/npy.h"
#include "driver/formats/npz.h"
#include "driver/formats/payload.h"
#include "model/base/errors.h"

namespace npusim::driver {
namespace {

constexpr std::uint64_t kMaxRawTableBytes = 1 << 20;

Error missing_raw_member(const std::string& name) {
  return Error(fmt::format("this .npz is not Vela's raw output: it has no '{}'", name));
}

// Vela stores bytes as one string or as an array of them, and no bytes at all as a pickled None.
ByteSpan raw_member_bytes(ByteSpan member, const std::string& name) {
  return with_context(name, [&] {
    const NpyHeader header = parse_npy_header(member);
    const ByteSpan data = member.subspan(header.data_offset);
    if (header.descriptor == "|O" && header.shape.empty()) return ByteSpan();
    if (header.descriptor.starts_with("|S")) {
      if (header.descriptor == fmt::format("|S{}", data.size())) return data;
      throw Error("its length is not the one that its header states");
    }
    header.check_data_size(data.size());
    return data;
  });
}

class RawReader {
 public:
  explicit RawReader(ByteSpan file) : archive_(file) {}

  Model read() {
    const std::optional<Bytes> commands = archive_.member("cmd_data", 2 * kMaxStreamBytes);
    if (!commands) throw OtherKindOfFile(missing_raw_member("cmd_data").what());
    std::optional<Bytes> weights = archive_.member("weight_data", kMaxFileBytes);
    if (!weights) throw missing_raw_member("weight_data");
    model_.storage = std::make_shared<const Bytes>(std::move(*weights));
    const ByteSpan constants = raw_member_bytes(*model_.storage, "weight_data");
    if (!constants.empty() && scalar("weight_region", 0) != kConstantsRegion) {
      throw Error("its weights are not in region 0");
    }
    add_scratch("scratch", kArenaRegion);
    add_scratch("scratch_fast", kFastScratchRegion);
    model_.inputs = add_tensors("input");
    model_.outputs = add_tensors("output");
    if (integers("variable_offset")) model_.variables = add_tensors("variable");
    if (!model_.variables.empty()) {
      model_.notes.emplace_back(
          "variable tensors start at 0, as the raw format gives no zero points; the .tflite does");
    }
    set_only_stream(model_, raw_member_bytes(*commands, "cmd_data"), constants);
    return std::move(model_);
  }

 private:
  std::optional<Array> integers(const std::string& name) const {
    const std::optional<Bytes> member = archive_.member(name, kMaxRawTableBytes);
    if (!member) return std::nullopt;
    Array array = with_context(name, [&] { return parse_npy(*member); });
    // NumPy makes an empty list float64.
    if (is_float(array.type) && array.size() > 0) {
      throw Error(fmt::format("'{}' does not hold integers", name));
    }
    return array;
  }

  Array required(const std::string& name) const {
    std::optional<Array> array = integers(name);
    if (!array) throw missing_raw_member(name);
    return std::move(*array);
  }

  std::int64_t scalar(const std::string& name, std::int64_t fallback) const {
    const std::optional<Array> array = integers(name);
    if (array && array->size() != 1) throw Error(fmt::format("'{}' is not one number", name));
    return array ? array->integer(0) : fallback;
  }

  // Older versions of Vela give only the shape.
  void add_scratch(const std::string& name, int usual_region) {
    const std::int64_t bytes = scalar(name + "_size", scalar(name + "_shape", 0));
    if (bytes < 0) throw Error(fmt::format("'{}_size' is {}", name, bytes));
    grow_region(model_, scalar(name + "_region", usual_region), bytes);
  }

  std::vector<int> add_tensors(const std::string& role) {
    const Array offsets = required(role + "_offset");
    const Array shapes = required(role + "_shape");
    const Array sizes = required(role + "_elem_size");
    const Array regions = required(role + "_region");
    const std::int64_t count = offsets.size();
    if (count == 0) return {};
    if (sizes.size() != count || regions.size() != count || shapes.shape.size() != 2 ||
        shapes.shape[0] != count) {
      throw Error(fmt::format("its lists of {}s differ in length", role));
    }
    std::vector<int> indices;
    const std::int64_t rank = shapes.shape[1];
    for (std::int64_t i = 0; i < count; ++i) {
      RawTensor raw{fmt::format("{}{}", role, i),
                    {},
                    sizes.integer(i),
                    regions.integer(i),
                    offsets.integer(i)};
      for (std::int64_t axis = 0; axis < rank; ++axis) {
        // Vela pads shapes to six dimensions.
        const std::int64_t size = shapes.integer(i * rank + axis);
        if (size != 1 || !raw.shape.empty() || rank - axis <= 4) raw.shape.push_back(size);
      }
      indices.push_back(add_raw_tensor(model_, raw));
    }
    return indices;
  }

  NpzArchive archive_;
  Model model_{.format = ModelFormat::VelaRaw};
};

}  // namespace

Model read_vela_raw(ByteSpan file) { return RawReader(file).read(); }

}  // namespace npusim::driver
