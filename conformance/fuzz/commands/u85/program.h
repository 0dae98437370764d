// A random U85 program with its memory, as it is being made. It stays within the forms whose
// results are known, but combines them freely.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "conformance/fuzz/commands/u85/scalar_u85.h"

namespace npusim::conformance::u85 {

struct Hardware {
  int macs = 0;
  int decoders = 1;
  int accumulator_bytes = 0;
  std::vector<Shape3> micro_blocks;  // the last is at most 16 deep

  static const Hardware& of(const NpuConfig& config);
};

class Program : public ProgramMemory {
 public:
  Program(const NpuConfig& config, Choices& choices)
      : ProgramMemory(config, choices), hardware_(Hardware::of(config)), npu_(state(), 0) {}

  const Hardware& hardware() const { return hardware_; }
  const std::vector<Step>& steps() const { return steps_; }
  // It has run the steps so far as if no branch were taken, which is enough to fit scales.
  const ScalarU85& npu() const { return npu_; }

  void add(Operation op, const std::vector<Wide>& results);
  // Goes ahead of a chain that has not ended, since none may start inside one.
  void add(const Transfer& dma);
  // Returns the branch's number, for land().
  std::size_t add(const Branch& branch);
  // Points a branch at the next step.
  void land(std::size_t branch) { std::get<Branch>(steps_.at(branch)).target = steps_.size(); }

 private:
  const Hardware& hardware_;
  ScalarU85 npu_;
  std::vector<Step> steps_;
  std::optional<std::size_t> chain_start_;
};

// What the members of a chain, or operations that share accumulators, have used so far.
struct Group {
  std::vector<Allotment> busy;  // no output may go there
  int memory_inputs = 0;
  int chained = 0;
};

// One operation in the making. The makers choose its inputs, and this the rest.
class Draft {
 public:
  Draft(Program& program, Choices& choices, Group& group, Kind kind);

  Operation& op() { return op_; }
  // Of the sizes that the kind takes.
  DataType any_input_type();
  // Sometimes, an earlier output of a type that the kind takes.
  std::optional<PlacedMap> earlier_input();
  Shape3 any_shape();

  // An operand in memory: the corner of `earlier` if that is large enough, or else new values.
  Operand input(DataType type, const Shape3& shape, const std::optional<PlacedMap>& earlier);
  // One whose values no step changes, since the result is known only for those.
  Operand fixed_input(DataType type, const Shape3& shape, const ValueSource& values);
  Operand use(const PlacedMap& placed);

  void choose_block(bool whole_output);
  // Chooses the output and its stage, adds the operation, and returns it.
  Operation finish(Storage output);

 private:
  void choose_table(bool wraps);
  void choose_clamp(bool wraps);
  void place_output();
  bool work_in_place();
  Scaling output_scaling(const ScaleSource& scales, Random& random, int from_bits,
                         int multiplier_bits) const;
  void choose_global_scale(int result_bits);
  std::vector<std::uint8_t> scale_records(int result_bits, int bias_bits, const ScaleSource& scales,
                                          Random& random) const;
  void place_constants(int result_bits);

  Program& program_;
  Choices& choices_;
  Group& group_;
  Operation op_;
};

// A scale as a register with so many multiplier bits holds it.
Scaling narrowed(Scale scale, int multiplier_bits);
Transfer plain_copy(const Allotment& from, const Allotment& to, std::int64_t bytes);

// Fills in the weights of both rounds, and their format. An operation with `deep` sums has large
// ones that do not cancel.
void choose_weights(Operation& op, Choices& choices, bool deep);
// The bytes of each decoder's stream; a fast format has one in all.
std::vector<std::vector<std::uint8_t>> encode_weights(const Hardware& hardware, const Operation& op,
                                                      int round);

// Each adds operations up to one with this output, and returns that.
Operation add_accumulating(Program& program, Choices& choices, Group& group, Storage output);
Operation add_elementwise(Program& program, Choices& choices, Group& group, Storage output,
                          const std::optional<Operation>& chained_to = {});
void add_resize(Program& program, Choices& choices);
void add_transfer(Program& program, Choices& choices);

}  // namespace npusim::conformance::u85
