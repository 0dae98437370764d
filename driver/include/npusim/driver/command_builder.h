// Runs operations of the user's own on tensors: how a new kernel is written and validated.
#pragma once

#include <npusim/driver/context.h>
#include <npusim/driver/program.h>
#include <npusim/driver/tensor.h>

#include <memory>
#include <optional>

namespace npusim::driver {

// The 31-bit multiplier and shift that TFLite derives for a factor. Throws Error if there is none.
Scale scale_of(double factor);

// Collects operations into one stream, and adds blocks, weight streams, table loads and waits. It
// keeps the tensors that it was shown alive until submit(). A refused call adds nothing.
class CommandBuilder {
 public:
  explicit CommandBuilder(const Context& context);
  ~CommandBuilder();
  CommandBuilder(CommandBuilder&&) noexcept;
  CommandBuilder& operator=(CommandBuilder&&) noexcept;

  // A view as the NPU addresses it, with its zero point. It must be [height, width, depth], with
  // leading sizes of 1 added or dropped, and have adjacent channels or blocks of 16.
  FeatureMap feature_map(const Tensor& tensor);
  // A task with its feature maps filled in and nothing scaled. Set the rest, then add() it.
  Task task(OpKind kind, const Tensor& ofm, const Tensor& ifm,
            const std::optional<Tensor>& ifm2 = {});

  // Throws Error, naming the tensor, if the task would reach outside a storage or a view. Also
  // refuses a setting that the hardware would ignore or cut.
  void add(const Task& task);
  // One DMA between contiguous tensors of as many bytes.
  void dma(const Tensor& destination, const Tensor& source);
  // The U85's indexed DMA: rows[i] = table[indices[i]], and the reverse. Both are [rows, width] of
  // one type with adjacent elements, and `indices` is contiguous int32. The device reads them, and
  // faults on one that names no row.
  void gather(const Tensor& rows, const Tensor& table, const Tensor& indices);
  void scatter(const Tensor& table, const Tensor& rows, const Tensor& indices);
  // A stride-copy between any two views that do not overlap.
  void copy(const Tensor& destination, const Tensor& source);

  // Runs the stream and leaves the builder as new. Throws DeviceFault.
  void submit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace npusim::driver
