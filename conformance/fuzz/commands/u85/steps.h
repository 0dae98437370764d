// The steps of a random U85 program. They are the fuzzer's own, and not the model's Operation, so
// that the model's encoder and decoder cannot agree on a wrong field.
#pragma once

#include <npusim/model/operation.h>

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "conformance/fuzz/commands/program_memory.h"

namespace npusim::conformance::u85 {

// clang-format off
enum class Kind {
  Conv, Depthwise, MatrixProduct,
  MaxPool, AveragePool, ReduceSum, SumPool, NonePool, MinPool, ArgMax,
  Bilinear, Replicate, Nearest,
  LeakyRelu, Abs, Clz, Not,
  Mul, Add, Sub, Min, Max, Shr, Shl, Lsr, Div, Eq, Ne, Ge, Gt, And, Or, Xor, AndNot,
};
// clang-format on

struct KindFacts {
  std::string_view name;
  int opcode = 0;
  int parameter = 0;
  int least_bytes = 1;  // of an input element
  int most_bytes = 2;
};

// clang-format off
inline constexpr std::array<KindFacts, 34> kKinds = {{
    {"conv", 2, 0}, {"depthwise", 3, 0}, {"matrix-product", 2, 1},
    {"max-pool", 5, 0, 1, 4}, {"average-pool", 5, 1}, {"reduce-sum", 5, 2, 1, 4},
    {"sum-pool", 5, 3}, {"none-pool", 5, 4, 1, 1}, {"min-pool", 5, 5, 1, 4}, {"argmax", 5, 6},
    {"bilinear", 7, 0}, {"replicate", 7, 1}, {"nearest", 7, 2},
    {"leaky-relu", 6, 5}, {"abs", 6, 6, 1, 4}, {"clz", 6, 7, 4, 4}, {"not", 6, 36, 1, 4},
    {"mul", 6, 0, 1, 4}, {"add", 6, 1, 1, 4}, {"sub", 6, 2, 1, 4}, {"min", 6, 3, 1, 4},
    {"max", 6, 4, 1, 4}, {"shr", 6, 8, 1, 4}, {"shl", 6, 9, 1, 4}, {"lsr", 6, 10, 1, 4},
    {"div", 6, 11, 4, 4}, {"eq", 6, 16, 1, 4}, {"ne", 6, 17, 1, 4}, {"ge", 6, 18, 1, 4},
    {"gt", 6, 19, 1, 4}, {"and", 6, 33, 1, 4}, {"or", 6, 34, 1, 4}, {"xor", 6, 35, 1, 4},
    {"and-not", 6, 42, 1, 4},
}};
// clang-format on

constexpr const KindFacts& facts(Kind kind) { return kKinds.at(static_cast<std::size_t>(kind)); }
constexpr bool within(Kind kind, Kind first, Kind last) { return kind >= first && kind <= last; }
constexpr bool has_filter(Kind kind) { return kind <= Kind::Depthwise; }
constexpr bool accumulates(Kind kind) { return kind <= Kind::ArgMax; }
constexpr bool resizes(Kind kind) { return within(kind, Kind::Bilinear, Kind::Nearest); }
constexpr bool is_elementwise(Kind kind) { return kind >= Kind::LeakyRelu; }
constexpr bool is_binary(Kind kind) { return kind >= Kind::Mul; }
constexpr bool shifts(Kind kind) { return within(kind, Kind::Shr, Kind::Lsr); }
constexpr bool compares(Kind kind) { return within(kind, Kind::Eq, Kind::Gt); }
constexpr bool sums_channels(Kind kind) {
  return kind == Kind::Conv || kind == Kind::MatrixProduct || kind == Kind::ReduceSum;
}
// The kinds for which a scale other than 1 has a known effect.
constexpr bool scales_operands(Kind kind) {
  return kind == Kind::Add || kind == Kind::Sub || kind == Kind::LeakyRelu || compares(kind);
}
constexpr bool scales_result(Kind kind) {
  return (accumulates(kind) && kind != Kind::AveragePool && kind != Kind::ArgMax) ||
         resizes(kind) || kind == Kind::Abs || within(kind, Kind::Mul, Kind::Sub);
}

// The values of these three are the registers'.
enum class Mode { DoubleSymmetric, Natural, DoubleAsymmetric, Symmetric, ToZero, ToLower };
enum class Storage { Memory = 0, Chain = 2, None = 3 };
enum class Start { Reset, Keep, Ifm2 };

enum class WeightFormat { Standard, FastRaw, FastPalette4, FastPalette2 };

struct Scaling {
  std::uint32_t multiplier = 1;
  int shift = 0;
  int double_rounding_offset = 0;
  Mode mode = Mode::DoubleSymmetric;
};

struct Operand {
  // In a chain, its region is the buffer. An axis of size 1 of an elementwise input is broadcast.
  FeatureMap map;
  Storage storage = Storage::Memory;  // None is a scalar input, or no output
  std::int64_t scalar = 0;
  Scaling scaling;
};

// A function of the ACTIVATION register.
struct TableFacts {
  std::string_view name;
  int function = 0;
  DataType index = DataType::Int8;  // the type that is clamped
  DataType result = DataType::Int8;
  int bytes = 0;
};
inline constexpr int kTanh = 10;
inline constexpr int kSigmoid = 11;
inline constexpr std::array<TableFacts, 8> kTables = {{
    {"uint8", 1, DataType::UInt8, DataType::UInt8, 256},
    {"int8", 4, DataType::Int8, DataType::Int8, 256},
    {"int8-to-int16", 5, DataType::Int8, DataType::Int16, 512},
    {"int8-to-int32", 7, DataType::Int8, DataType::Int32, 1024},
    {"int16", 8, DataType::Int16, DataType::Int16, 2048},
    {"int16-to-int32", 9, DataType::Int16, DataType::Int32, 2048},
    {"tanh", kTanh, DataType::Int16, DataType::Int16, 2048},
    {"sigmoid", kSigmoid, DataType::Int16, DataType::Int16, 2048},
}};
inline constexpr int kTableMemoryBytes = 2048;
inline constexpr int kTableRegion = kRegionCount;  // what an Allotment calls that memory

// Output o lies at (o * step + offset) / n of the input.
struct ResizeAxis {
  int n = 1;
  int step = 1;
  int offset = 0;
};

// What a step touches, for the waits.
struct Accesses {
  std::vector<Allotment> reads;
  std::vector<Allotment> writes;
};

struct Operation {
  Kind kind = Kind::Conv;
  Operand ifm;
  Operand ifm2;
  Operand ofm;   // its map is the one in memory
  Shape3 shape;  // of the result, before it is transposed
  int transpose = 0;
  int reverse = 0;
  Window window;
  ResizeAxis resize_y;
  ResizeAxis resize_x;

  Shape3 micro_block;
  Shape3 block;
  int accumulator_bits = 32;
  Start start = Start::Reset;
  int block_dependency = 0;  // what the stream says, unless there is a dependence

  std::array<PlainWeights, kCommandRounds> weights;
  bool part_kernel = false;
  bool sparse = false;
  WeightFormat weight_format = WeightFormat::Standard;
  std::array<RegionSpan, 4> weight_streams;
  RegionSpan records;  // empty with the global scale

  const TableFacts* table = nullptr;
  int table_number = 0;
  bool clamps = true;
  int min = 0;
  int max = 0;

  Accesses accesses;

  bool has_ifm2() const {
    return is_binary(kind) || kind == Kind::MatrixProduct || start == Start::Ifm2;
  }
  bool has_curve() const { return table != nullptr && table->function >= kTanh; }
};

struct TransferSide {
  int region = 0;  // or kTableRegion
  std::int64_t offset = 0;
  std::int64_t row_stride = 0;
  std::int64_t plane_stride = 0;
  bool indexed = false;
};

struct Transfer {
  TransferSide source;
  TransferSide destination;
  std::int64_t bytes = 0;
  int dimensions = 1;
  int rows = 1;
  int planes = 1;
  Allotment indices;
  int largest_index = 0;

  Accesses accesses;
};

struct Branch {
  bool conditional = false;
  std::size_t target = 0;  // a step, or the end
};

using Step = std::variant<Operation, Transfer, Branch>;

// The stream, which waits only for steps that touch the same allotments. An operation that reads
// the one before gets its entry of `safe` as its BLOCKDEP, or else 0.
std::vector<std::uint32_t> encode_steps(const std::vector<Step>& steps,
                                        std::span<const int> safe = {});

}  // namespace npusim::conformance::u85
