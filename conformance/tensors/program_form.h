// An ExecuTorch program runs whole or as its lone delegate, as the tensors that it is given say.
#pragma once

#include <npusim/driver/model.h>

#include <memory>
#include <span>
#include <string>

#include "conformance/tensors/tensor_source.h"

namespace npusim::conformance {

using SharedModel = std::shared_ptr<const driver::Model>;

// The lone delegate if there is one, and a tensor suits it rather than the program: integers where
// the program has floats, or a shape that only the delegate's has. Else the program.
SharedModel form_for_arrays(const SharedModel& program, std::span<const Array> inputs);
// The same for files and data sets. Without inputs or test vectors it is the lone delegate too.
// Relative paths count from `folder`, if that is given.
SharedModel form_for_files(const SharedModel& program, std::span<const std::string> inputs,
                           std::span<const std::string> expected, const std::string& folder = {},
                           const std::vector<std::string>& exclude = {});

// One input or output of each of the model's test vectors. The model must outlive it.
std::unique_ptr<TensorSource> test_vector_source(const driver::Model& model, bool is_input,
                                                 std::size_t position);

// What to tell someone whose expected values are off by a little.
std::string oracle_hint(driver::ModelFormat format);

}  // namespace npusim::conformance
