#include "model/debugger/operands.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace npusim {
namespace {

constexpr std::int64_t kMostShownElements = std::int64_t{1} << 26;

Array array_to_show(DataType type, Shape shape) {
  if (element_count(shape) > kMostShownElements) {
    throw Error(fmt::format("the operand has shape {}, and at most {} elements can be shown",
                            shape_string(shape), kMostShownElements));
  }
  return Array::zeros(type, std::move(shape));
}

const std::uint8_t* mapped_bytes_at(const Memory& memory, std::uint64_t address,
                                    std::uint64_t bytes) {
  const std::uint8_t* found = memory.find({address, address + bytes});
  if (found == nullptr) throw Error(fmt::format("the operand reaches {:#x}, unmapped", address));
  return found;
}

template <typename Visit>
void for_each_position(const Shape3& shape, const Visit& visit) {
  std::int64_t index = 0;
  for (int y = 0; y < shape.height; ++y) {
    for (int x = 0; x < shape.width; ++x) {
      for (int c = 0; c < shape.depth; ++c) visit(index++, y, x, c);
    }
  }
}

}  // namespace

Array read_feature_map(const FeatureMap& map, const Memory& memory,
                       std::span<const std::uint8_t> chained) {
  if (map.storage == MapStorage::None) throw Error("the operation keeps this operand nowhere");
  Array array = array_to_show(map.type, {map.shape.height, map.shape.width, map.shape.depth});
  const int size = element_bytes(map.type);
  for_each_position(map.shape, [&](std::int64_t index, int y, int x, int c) {
    const std::uint64_t address = map.address(y, x, c);
    const std::uint64_t offset = address - map.address(0, 0, 0);
    if (!map.in_memory() && offset + size > chained.size()) {
      throw Error("the chained operand has not been computed");
    }
    std::copy_n(map.in_memory() ? mapped_bytes_at(memory, address, size) : &chained[offset], size,
                &array.bytes[index * size]);
  });
  return array;
}

Array read_dma_side(const DmaOperation& dma, const DmaSide& side, const Memory& memory,
                    std::span<const std::uint8_t> on_chip) {
  Array array =
      array_to_show(DataType::UInt8, {dma.planes, dma.rows, static_cast<std::int64_t>(dma.bytes)});
  if (array.bytes.empty()) return array;
  for_each_position({dma.planes, dma.rows, 1}, [&](std::int64_t run, int plane, int row, int) {
    const std::uint64_t address = dma.run_address(side, plane, row);
    std::copy_n(side.shram ? &on_chip[address] : mapped_bytes_at(memory, address, dma.bytes),
                dma.bytes, &array.bytes[run * dma.bytes]);
  });
  return array;
}

Array compute_accumulators(const Kernel& kernel) {
  const KernelOperation& op = kernel.operation();
  const Shape3& shape = op.ofm.shape;
  Array array = array_to_show(DataType::Int64, {shape.height, shape.width, shape.depth});
  const BlockGrid grid(op);
  Block block;
  for (std::int64_t index = 0; index < grid.size(); ++index) {
    const Box box = grid[index];
    kernel.gather(box, block);
    kernel.accumulate(block);
    for_each_position({box.height, box.width, box.depth}, [&](std::int64_t, int y, int x, int c) {
      y += box.y, x += box.x, c += box.c;
      array.set_integer((std::int64_t{y} * shape.width + x) * shape.depth + c,
                        kernel.accumulator(block, y, x, c));
    });
  }
  return array;
}

Array weights_of(const Kernel& kernel) {
  const KernelOperation& op = kernel.operation();
  if (!has_weights(op.kind)) throw Error(fmt::format("{} has no weights", to_string(op.kind)));
  const Shape3 taps = {op.window.taps_y(), op.window.taps_x(),
                       reduces_depth(op.kind) ? op.ifm.shape.depth : 1};
  Array array =
      array_to_show(DataType::Int16, {op.ofm.shape.depth, taps.height, taps.width, taps.depth});
  for (int output = 0; output < op.ofm.shape.depth; ++output) {
    for_each_position(taps, [&](std::int64_t index, int y, int x, int c) {
      array.set_integer(output * taps.elements() + index, kernel.weight(output, y, x, c));
    });
  }
  return array;
}

Array scaling_of(const Kernel& kernel) {
  const int depth = kernel.operation().ofm.shape.depth;
  Array array = Array::zeros(DataType::Int64, {depth, 3});
  std::int64_t index = 0;
  for (int c = 0; c < depth; ++c) {
    const auto [bias, scale] = kernel.output_scaling(c);
    array.set_integer(index++, bias);
    array.set_integer(index++, scale.multiplier);
    array.set_integer(index++, scale.shift);
  }
  return array;
}

Array table_of(const Kernel& kernel) {
  const KernelOperation& op = kernel.operation();
  if (!op.uses_table()) throw Error(fmt::format("this {} has no table", to_string(op.kind)));
  const std::span<const std::uint8_t> table = kernel.table();
  const bool has_pairs = std::ssize(table) != std::int64_t{256} * element_bytes(op.ofm.type);
  return {has_pairs ? DataType::Int16 : op.ofm.type,
          has_pairs ? Shape{512, 2} : Shape{256},
          {table.begin(), table.end()}};
}

}  // namespace npusim
