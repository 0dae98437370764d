// What all operations share: operands in memory, blocks, the output stage and the constants.
#include <algorithm>
#include <bit>

#include "conformance/fuzz/commands/u85/program.h"
#include "model/base/integers.h"

namespace npusim::conformance::u85 {
namespace {

constexpr std::array kInputTypes = {DataType::Int8, DataType::UInt8, DataType::Int16,
                                    DataType::Int32};

bool takes_type(Kind kind, DataType type) {
  return element_bytes(type) >= facts(kind).least_bytes &&
         element_bytes(type) <= facts(kind).most_bytes;
}

void append_bytes(std::vector<std::uint8_t>& bytes, std::int64_t value, int count) {
  for (int i = 0; i < count; ++i) bytes.push_back(static_cast<std::uint8_t>(value >> (8 * i)));
}

}  // namespace

Draft::Draft(Program& program, Choices& choices, Group& group, Kind kind)
    : program_(program), choices_(choices), group_(group) {
  op_.kind = kind;
  op_.ofm.scaling.mode = static_cast<Mode>(choices.number(0, static_cast<int>(Mode::ToLower)));
  op_.micro_block = choices.pick(program.hardware().micro_blocks);
  op_.block_dependency = choices.number(0, 7);
}

DataType Draft::any_input_type() {
  std::vector<DataType> types(kInputTypes.begin(), kInputTypes.end());
  std::erase_if(types, [&](DataType type) { return !takes_type(op_.kind, type); });
  return choices_.pick(types);
}

std::optional<PlacedMap> Draft::earlier_input() {
  std::optional<PlacedMap> earlier = program_.earlier_output();
  if (earlier && !takes_type(op_.kind, earlier->map.type)) earlier.reset();
  return earlier;
}

Shape3 Draft::any_shape() { return random_input_shape(choices_); }

Operand Draft::use(const PlacedMap& placed) {
  op_.accesses.reads.push_back(placed.place);
  group_.busy.push_back(placed.place);
  ++group_.memory_inputs;
  return {.map = placed.map};
}

Operand Draft::input(DataType type, const Shape3& shape, const std::optional<PlacedMap>& earlier) {
  const int zero_point = element_bytes(type) == 4 ? 0 : random_register_value(choices_, type);
  const bool fits =
      earlier && earlier->map.type == type && earlier->map.shape.height >= shape.height &&
      earlier->map.shape.width >= shape.width && earlier->map.shape.depth >= shape.depth;
  Operand operand =
      use(fits ? *earlier
               : program_.new_input(type, shape,
                                    {choices_, min_value(type), max_value(type), zero_point}));
  operand.map.shape = shape;
  operand.map.zero_point = zero_point;
  return operand;
}

Operand Draft::fixed_input(DataType type, const Shape3& shape, const ValueSource& values) {
  return use(program_.new_constant(type, shape, values));
}

void Draft::choose_block(bool whole_output) {
  const Shape3& micro = op_.micro_block;
  const auto extent = [&](int whole, int step) {
    const int parts = choices_.pick({1, 1, 2, 3, 5, 9});
    return round_up(whole_output ? whole : std::min(ceil_div(whole, parts), 128), step);
  };
  Shape3& block = op_.block;
  block = {extent(op_.shape.height, micro.height), extent(op_.shape.width, micro.width),
           extent(op_.shape.depth, micro.depth)};
  const int bytes = op_.accumulator_bits == 48 ? 8 : 4;
  while (block.height * block.width * round_up(block.depth, 16) * bytes >
         program_.hardware().accumulator_bytes) {
    if (block.height > micro.height) {
      block.height -= micro.height;
    } else if (block.width > micro.width) {
      block.width -= micro.width;
    } else {
      block.depth -= micro.depth;
    }
  }
}

void Draft::choose_table(bool wraps) {
  if (!choices_.chance(25) || wraps) return;
  const TableFacts& table = kTables.at(choices_.number(0, std::ssize(kTables) - 1));
  const int number = choices_.number(0, kTableMemoryBytes / table.bytes - 1);
  const Allotment slot = {kTableRegion, std::int64_t{number} * table.bytes, table.bytes};
  if (std::ranges::any_of(group_.busy, [&](const Allotment& a) { return a.overlaps(slot); }))
    return;
  op_.table = &table;
  op_.table_number = number;
  op_.ofm.map.type = table.result;
  op_.accesses.reads.push_back(slot);
  group_.busy.push_back(slot);

  const Allotment entries = program_.allot(table.bytes, false);
  Random random = choices_.bulk();
  for (int round = 0; table.result == DataType::Int16 && round < kCommandRounds; ++round) {
    if (table.index == DataType::Int16)
      program_.preload(entries, round, interpolation_pairs(random));
  }
  program_.add(plain_copy(entries, slot, table.bytes));
}

void Draft::choose_clamp(bool wraps) {
  const DataType range = op_.table != nullptr ? op_.table->index : op_.ofm.map.type;
  const bool wide = element_bytes(range) > 2;
  const bool centred = wide || (op_.table != nullptr && range == DataType::Int16);
  const int zero_point = random_register_value(choices_, range);
  op_.ofm.map.zero_point = centred ? 0 : zero_point;
  op_.clamps = op_.table != nullptr || !(wide || wraps || choices_.chance(15));
  const int low = random_register_value(choices_, range);
  const int high = random_register_value(choices_, range);
  // Without a clamp, the bounds must have no effect.
  const bool narrow = !op_.clamps || (op_.table == nullptr && choices_.chance(25));
  op_.min = narrow ? std::min(low, high) : static_cast<int>(min_value(range));
  op_.max = narrow ? std::max(low, high) : static_cast<int>(max_value(range));
}

// On the IFM of an elementwise operation, or on the IFM2 that starts the accumulators.
bool Draft::work_in_place() {
  const bool started = op_.start == Start::Ifm2;
  const Operand& input = started ? op_.ifm2 : op_.ifm;
  const FeatureMap& map = input.map;
  if (!choices_.chance(30) || !(started || is_elementwise(op_.kind)) ||
      input.storage != Storage::Memory || map.type != op_.ofm.map.type || map.shape != op_.shape ||
      map.region.index == 0 || map.stride_x == 0 || map.stride_y == 0 || map.stride_c == 0) {
    return false;
  }
  const Allotment first_byte = {map.region.index, static_cast<std::int64_t>(map.tile_offsets[0]),
                                1};
  const auto holds_it = [&](const Allotment& place) { return place.overlaps(first_byte); };
  if (std::ranges::count_if(group_.busy, holds_it) != 1) return false;
  op_.ofm.map = map;
  op_.accesses.writes.push_back(*std::ranges::find_if(group_.busy, holds_it));
  return true;
}

void Draft::place_output() {
  const int zero_point = op_.ofm.map.zero_point;
  if (!work_in_place()) {
    const bool alone = group_.chained == 0;
    const bool free = alone && accumulates(op_.kind) && op_.kind != Kind::Depthwise;
    if (free && choices_.chance(15)) op_.reverse = choices_.number(1, 3);
    if (free && op_.reverse == 0 && choices_.chance(20))
      op_.transpose = choices_.pick({1, 2, 3, 6, 7});
    if (alone && is_elementwise(op_.kind) && choices_.chance(8)) op_.transpose = 6;
    const auto [height, width, depth] =
        transposed(op_.transpose, {op_.shape.height, op_.shape.width, op_.shape.depth});
    const PlacedMap output =
        program_.new_output(op_.ofm.map.type, {height, width, depth}, group_.busy);
    if (op_.reverse == 3 && output.map.layout != Layout::Nhwc) op_.reverse = 0;
    op_.ofm.map = output.map;
    op_.accesses.writes.push_back(output.place);
  }
  op_.ofm.map.zero_point = zero_point;
  group_.busy.push_back(op_.accesses.writes[0]);
  program_.remember_output({op_.ofm.map, op_.accesses.writes[0]});
}

Scaling Draft::output_scaling(const ScaleSource& scales, Random& random, int from_bits,
                              int multiplier_bits) const {
  const DataType range = op_.table != nullptr ? op_.table->index : op_.ofm.map.type;
  const int to_bits = op_.has_curve() ? 17 : std::min(8 * element_bytes(range), 48) - 1;
  Scaling scaling = narrowed(scales.draw(random, from_bits, to_bits), multiplier_bits);
  scaling.mode = op_.ofm.scaling.mode;
  if (range == DataType::Int64) {
    // What is stored of a result beyond 48 bits is not known.
    const int bits = std::bit_width(scaling.multiplier);
    scaling.shift = std::max(scaling.shift, std::min(bits + 1, 63));
  }
  return scaling;
}

void Draft::choose_global_scale(int result_bits) {
  const ScaleSource scales(choices_);
  Random random = choices_.bulk();
  Scaling& scaling = op_.ofm.scaling;
  const bool wide_input = is_elementwise(op_.kind) && element_bytes(op_.ifm.map.type) == 4;
  if (op_.kind == Kind::ArgMax) {
    scaling = {.shift = 16, .mode = Mode::ToLower};  // which drops bits that are not known
  } else if (resizes(op_.kind)) {
    scaling = output_scaling(scales, random, result_bits, 1);
    scaling = {1, std::max(scaling.shift, 16), 0, scaling.mode};
  } else if (op_.kind == Kind::AveragePool) {
    scaling = narrowed(scales.draw(random, 0, 0), 31);  // to be ignored
    scaling.mode = Mode::Natural;
  } else if (scales_result(op_.kind) && choices_.chance(85)) {
    scaling = output_scaling(scales, random, result_bits, wide_input ? 1 : 31);
    if (wide_input) scaling.multiplier = op_.kind == Kind::Mul ? choices_.number(0, INT32_MAX) : 1;
  }
}

std::vector<std::uint8_t> Draft::scale_records(int result_bits, int bias_bits,
                                               const ScaleSource& scales, Random& random) const {
  const int bias_bytes = op_.accumulator_bits / 8;
  const int multiplier_bytes = 8 - bias_bytes;
  const std::int64_t reach = std::int64_t{1} << bias_bits;
  std::vector<std::uint8_t> bytes;
  for (int channel = 0; channel < op_.shape.depth; ++channel) {
    const Scaling scaling =
        output_scaling(scales, random, std::max(result_bits, bias_bits), 8 * multiplier_bytes - 1);
    append_bytes(bytes, random.between(-reach, reach - 1), bias_bytes);
    append_bytes(bytes, scaling.multiplier, multiplier_bytes);
    append_bytes(bytes, scaling.shift, 2);
  }
  bytes.resize(round_up(bytes.size(), 16));
  return bytes;
}

// Lays the records and weights into the constants, and sometimes has a DMA fetch them.
void Draft::place_constants(int result_bits) {
  const bool has_records = op_.kind == Kind::NonePool
                               ? choices_.chance(50)
                               : has_filter(op_.kind) && !choices_.chance(10);
  if (!has_records) choose_global_scale(result_bits);
  if (!has_records && !has_filter(op_.kind)) return;

  const ScaleSource scales(choices_);
  const int bias_bits =
      std::min(choices_.pick({0, result_bits, result_bits, result_bits / 2, 30, 47}),
               op_.accumulator_bits - 1);
  Random random = choices_.bulk();
  std::array<std::vector<std::vector<std::uint8_t>>, kCommandRounds> parts;
  for (int round = 0; round < kCommandRounds; ++round) {
    if (has_filter(op_.kind)) {
      const bool same = round > 0 && op_.weights.at(round) == op_.weights[0];
      parts.at(round) = same ? parts[0] : encode_weights(program_.hardware(), op_, round);
    }
  }
  std::vector<RegionSpan*> spans;
  spans.reserve(parts[0].size());
  for (std::size_t k = 0; k < parts[0].size(); ++k) spans.push_back(&op_.weight_streams.at(k));
  if (has_records) {
    spans.push_back(&op_.records);
    for (auto& part : parts) part.push_back(scale_records(result_bits, bias_bits, scales, random));
  }

  std::array<std::vector<std::uint8_t>, kCommandRounds> blobs;
  for (std::size_t k = 0; k < spans.size(); ++k) {
    *spans[k] = {{}, blobs[0].size(), std::max(parts[0][k].size(), parts[1][k].size())};
    for (int round = 0; round < kCommandRounds; ++round) {
      std::vector<std::uint8_t>& blob = blobs.at(round);
      blob.insert(blob.end(), parts.at(round)[k].begin(), parts.at(round)[k].end());
      blob.resize(spans[k]->offset + spans[k]->bytes, 0xFF);  // end marks fill the shorter stream
    }
  }
  Allotment place = program_.allot(std::ssize(blobs[0]), false);
  for (int round = 0; round < kCommandRounds; ++round)
    program_.preload(place, round, blobs.at(round));
  if (choices_.chance(40)) {
    const Allotment buffer = program_.allot_for_output(place.bytes, group_.busy);
    program_.add(plain_copy(place, buffer, place.bytes));
    group_.busy.push_back(buffer);
    place = buffer;
  }
  op_.accesses.reads.push_back(place);
  for (RegionSpan* span : spans) {
    span->region.index = place.region;
    span->offset += place.offset;
  }
}

Operation Draft::finish(Storage output) {
  op_.ofm.storage = output;
  op_.ofm.map.shape = op_.shape;
  const bool adds_to_map = op_.start == Start::Ifm2 && op_.accumulator_bits == 32;
  const DataType usual = (adds_to_map ? op_.ifm2 : op_.ifm).map.type;
  op_.ofm.map.type = choices_.chance(50) ? choices_.pick(kInputTypes) : usual;
  if (op_.accumulator_bits == 48 && output == Storage::Memory && choices_.chance(25)) {
    op_.ofm.map.type = DataType::Int64;
  }
  // Whether a 32-bit left shift wraps before a clamp is not known.
  const bool wraps = op_.kind == Kind::Shl && element_bytes(op_.ifm.map.type) == 4;
  if (output != Storage::None) choose_table(wraps);
  choose_clamp(wraps);
  if (output == Storage::Memory) place_output();
  if (output == Storage::Chain) op_.ofm.map.region.index = group_.chained++;

  const std::vector<Wide> results = program_.npu().results(op_);
  place_constants(magnitude_bits(results));
  program_.add(op_, results);
  return op_;
}

}  // namespace npusim::conformance::u85
