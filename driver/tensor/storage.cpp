#include <algorithm>
#include <utility>

#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"
#include "driver/tensor/batch.h"
#include "driver/tensor/state.h"
#include "model/base/integers.h"

namespace npusim::driver {
namespace {

constexpr int kFractalSide = 16;
constexpr int kMaxChannelBlock = 256;

// A tensor's view of its storage, and the storage's own dimensions.
struct StorageLayout {
  StorageFormat format = StorageFormat::Linear;
  Geometry logical;
  Geometry physical;
};

StorageLayout nhcwb16_layout(const Shape& nhwc) {
  Geometry physical =
      row_major({nhwc[0], nhwc[1], ceil_div(nhwc[3], kBrickDepth), nhwc[2], kBrickDepth});
  const Shape& s = physical.strides;
  return {StorageFormat::Nhcwb16,
          {nhwc, {s[0], s[1], s[3], s[2]}, 0, Blocking{3, kBrickDepth}},
          std::move(physical)};
}

StorageLayout nchwc_layout(const Shape& nchw, int block) {
  Geometry physical = row_major({nchw[0], ceil_div(nchw[1], block), nchw[2], nchw[3], block});
  const Shape& s = physical.strides;
  return {StorageFormat::Nchwc,
          {nchw, {s[0], s[1], s[2], s[3]}, 0, Blocking{1, block}},
          std::move(physical)};
}

StorageLayout fractal_z_layout(const Shape& nchw) {
  const std::int64_t depth_blocks = ceil_div(nchw[1], kFractalSide);
  const std::int64_t output_blocks = ceil_div(nchw[0], kFractalSide);
  const Shape s =
      row_major({depth_blocks, nchw[2], nchw[3], output_blocks, kFractalSide, kFractalSide})
          .strides;
  return {StorageFormat::FractalZ,
          {nchw, {kFractalSide, s[0], s[1], s[2]}, 0, Blocking{1, kFractalSide}},
          row_major({depth_blocks * nchw[2] * nchw[3], output_blocks, kFractalSide, kFractalSide})};
}

StorageLayout fractal_nz_layout(const Shape& shape, DataType type) {
  const int columns = element_bytes(type) == 1 ? 2 * kFractalSide : kFractalSide;
  const int last = rank_of(shape) - 1;
  Shape tiled(shape.begin(), shape.end() - 2);
  tiled.insert(tiled.end(), {ceil_div(shape[last], columns),
                             ceil_div(shape[last - 1], kFractalSide), kFractalSide, columns});
  Geometry physical = row_major(std::move(tiled));
  Shape strides(physical.strides.begin(), physical.strides.begin() + last - 1);
  strides.insert(strides.end(), {columns, physical.strides[last - 1]});
  return {StorageFormat::FractalNz,
          {shape, std::move(strides), 0, Blocking{last, columns}},
          std::move(physical)};
}

StorageLayout blocked_layout(const TensorRecipe& recipe, const Shape& shape, StorageFormat format,
                             int block) {
  if (format == StorageFormat::FractalNz) {
    if (shape.size() < 2 || rank_of(shape) > kMaxRank - 2) {
      refuse_call("{}: FRACTAL_NZ needs rank 2 to {}, but the shape is {}", recipe.call,
                  kMaxRank - 2, shape_string(shape));
    }
    return fractal_nz_layout(shape, recipe.type);
  }
  if (shape.size() != 4) {
    refuse_call("{}: the format needs rank 4, but the shape is {}", recipe.call,
                shape_string(shape));
  }
  if (format == StorageFormat::Nhcwb16) return nhcwb16_layout(shape);
  if (format == StorageFormat::FractalZ) return fractal_z_layout(shape);
  if (block < 1 || block > kMaxChannelBlock) {
    refuse_call("{}: block {} is outside 1 to {}", recipe.call, block, kMaxChannelBlock);
  }
  return nchwc_layout(shape, block);
}

Tensor allocate_tensor(const Context& context, StorageLayout layout, TensorRecipe recipe) {
  check_element_type(recipe.call, recipe.type);
  const Shape& shape = layout.logical.shape;
  auto quantizer = std::make_shared<std::optional<Quantizer>>(
      fit_quantizer(recipe.call, std::move(recipe.quantizer), recipe.type, shape));
  if (recipe.name.empty()) {
    recipe.name = fmt::format("{}#{}", recipe.call, TensorAccess::state(context).storages_made);
  }
  const std::int64_t elements = element_count(shape) == 0 ? 0 : reach_of(layout.physical).end;
  StorageDescriptor descriptor = {.name = std::move(recipe.name),
                                  .type = recipe.type,
                                  .format = layout.format,
                                  .shape = shape,
                                  .padded_shape = std::move(layout.physical.shape),
                                  .strides = std::move(layout.physical.strides)};
  auto storage =
      std::make_shared<TensorStorage>(context, std::move(descriptor), layout.logical, elements);
  return TensorAccess::tensor(std::move(storage), std::move(layout.logical), std::move(quantizer));
}

}  // namespace

TensorStorage::TensorStorage(Context context, StorageDescriptor descriptor, Geometry whole,
                             std::int64_t elements)
    : context_(std::move(context)),
      descriptor_(std::move(descriptor)),
      whole_(std::move(whole)),
      id_(TensorAccess::state(context_).storages_made) {
  auto& state = TensorAccess::state(context_);
  if (elements > 0) {
    descriptor_.range =
        state.heap.allocate(descriptor_.name, elements * element_bytes(descriptor_.type));
    descriptor_id_ = state.device->memory().describe(descriptor_);
  }
  ++state.storages_made;
  ++state.statistics.live_storages;
}

TensorStorage::~TensorStorage() {
  auto& state = TensorAccess::state(context_);
  --state.statistics.live_storages;
  if (descriptor_.range.empty()) return;
  state.device->memory().release(descriptor_id_);
  state.heap.release(descriptor_.range);
}

std::int64_t TensorStorage::elements(DataType type) const {
  return static_cast<std::int64_t>(descriptor_.range.size()) / element_bytes(type);
}

void TensorStorage::swap_bytes(TensorStorage& other) {
  std::swap(descriptor_, other.descriptor_);
  std::swap(whole_, other.whole_);
  std::swap(descriptor_id_, other.descriptor_id_);
}

void check_element_type(std::string_view call, DataType type) {
  if (type != DataType::Int8 && type != DataType::UInt8 && type != DataType::Int16 &&
      type != DataType::Int32 && type != DataType::Bool) {
    refuse_call("{}: a tensor is bool, int8, uint8, int16 or int32, not {}{}", call,
                to_string(type), is_float(type) ? "; quantize it first" : "");
  }
}

Tensor make_tensor(const Context& context, Geometry geometry, TensorRecipe recipe) {
  Geometry physical = permuted(geometry, stride_order(geometry));
  return allocate_tensor(context, {StorageFormat::Linear, std::move(geometry), std::move(physical)},
                         std::move(recipe));
}

Tensor make_tensor_in_format(CallBatch& batch, const Shape& shape, StorageFormat format, int block,
                             TensorRecipe recipe) {
  check_shape(recipe.call, shape);
  if (format == StorageFormat::Linear) {
    return make_tensor(batch.context(), row_major(shape), std::move(recipe));
  }
  StorageLayout layout = blocked_layout(recipe, shape, format, block);
  Tensor tensor = allocate_tensor(batch.context(), std::move(layout), std::move(recipe));
  if (const Tensor physical = tensor.physical(); physical.numel() != tensor.numel()) {
    const auto& quantizer = tensor.quantizer();
    batch.fill(physical, quantizer && !quantizer->is_per_channel() ? quantizer->zero_point() : 0);
  }
  return tensor;
}

}  // namespace npusim::driver
