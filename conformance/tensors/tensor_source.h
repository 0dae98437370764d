// What a run takes as an input or an expected output: one tensor, a stacked .npy file, or a folder
// of tensors.
#pragma once

#include <npusim/driver/model.h>

#include <cstdint>
#include <memory>
#include <string>

#include "conformance/tensors/exclusions.h"
#include "conformance/tensors/tensor_fit.h"

namespace npusim::conformance {

// Holds a bounded amount of memory, however many samples there are. Everything throws Error.
class TensorSource {
 public:
  virtual ~TensorSource() = default;

  // The tensor must outlive the source. Each file of a folder is a sample, excluded, refused, or
  // named in a note.
  static std::unique_ptr<TensorSource> open(const std::string& path,
                                            const driver::ModelTensor& tensor,
                                            Exclusions& exclusions, Notes& notes);
  static std::unique_ptr<TensorSource> of(Array array, std::string name);

  virtual std::int64_t size() const = 0;
  virtual bool is_data_set() const { return true; }
  // As it is in the file, not yet fitted to the tensor. A lone tensor can be read once. Forked
  // processes may read side by side.
  virtual Array read(std::int64_t sample) = 0;
  virtual std::string name(std::int64_t sample) const = 0;  // "x.npy", "x.npy[3]"
};

// Whether `a` comes before `b` when runs of digits count as numbers: x2 before x10.
bool natural_less(std::string_view a, std::string_view b);

}  // namespace npusim::conformance
