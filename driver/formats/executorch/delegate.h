// An Ethos-U delegate, which wraps Vela's raw output in named blocks. Everything throws Error.
#pragma once

#include <npusim/driver/model.h>

#include <span>
#include <vector>

#include "driver/formats/executorch/container.h"

namespace npusim::driver::executorch {

bool is_ethos_u(const pte_schema::Delegate& delegate);

// The shapes that Vela gave a delegate's operands, which can differ from the program's.
struct CompiledShapes {
  std::vector<Shape> inputs;
  std::vector<Shape> outputs;
};

// Adds the stream of one call, and its step. `arguments` are the model's tensors that the call
// reads, followed by those that it writes.
CompiledShapes add_delegate_call(Model& model, Container& container,
                                 const pte_schema::Delegate& delegate,
                                 std::span<const int> arguments);

// Sets Model::lone_delegate, if the finished model has one. Where Vela's shapes differ, that has a
// lone delegate in turn, which takes those.
void add_lone_delegate(Model& model, const CompiledShapes& shapes);

}  // namespace npusim::driver::executorch
