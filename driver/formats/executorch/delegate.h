// An Ethos-U delegate, which wraps Vela's raw output in named blocks. Everything throws Error.
#pragma once

#include <npusim/driver/model.h>

#include <span>

#include "driver/formats/executorch/container.h"

namespace npusim::driver::executorch {

bool is_ethos_u(const pte_schema::Delegate& delegate);

// Adds the stream of one call, and its step. `arguments` are the model's tensors that the call
// reads, followed by those that it writes. Returns how many it reads.
std::size_t add_delegate_call(Model& model, Container& container,
                              const pte_schema::Delegate& delegate, std::span<const int> arguments);

// Sets Model::lone_delegate, if the finished model has one.
void add_lone_delegate(Model& model);

}  // namespace npusim::driver::executorch
