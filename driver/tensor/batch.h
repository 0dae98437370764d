// Collects calls on tensors into one stream.
#pragma once

#include <npusim/driver/call.h>
#include <npusim/driver/context.h>
#include <npusim/driver/program.h>

#include <memory>
#include <vector>

#include "driver/lowering/lower.h"
#include "driver/tensor/state.h"

namespace npusim::driver {

// A base that lies in no buffer lets one region span all of the heap's chunks. 0 would be unbound.
inline constexpr int kTensorRegion = 1;
inline constexpr std::uint64_t kTensorRegionBase = TensorHeap::kAlignment;
// The same addresses, for storages that were placed behind one port.
inline constexpr int kSramTensorRegion = 3;
inline constexpr int kExternalTensorRegion = 4;

Operand operand_of(const Tensor& tensor);
// Refuses a tensor in memory that this NPU can only read.
void check_npu_writes(std::string_view call, const Tensor& tensor);

// Nothing runs before run(), so whatever is refused on the way has changed nothing.
class CallBatch final : private ScratchAllocator {
 public:
  explicit CallBatch(Context context);
  ~CallBatch() override;
  CallBatch(const CallBatch&) = delete;
  CallBatch& operator=(const CallBatch&) = delete;

  const Context& context() const { return context_; }
  // For work that no Call describes.
  TaskSink& sink() { return builder_; }

  void add(Call call, std::vector<Tensor> inputs, const Tensor& output);
  void copy(const Tensor& destination, const Tensor& source);
  void fill(const Tensor& destination, std::int64_t code);
  void run();

 private:
  struct Step {
    Call call;
    std::vector<Tensor> inputs;
    Tensor output;
  };

  BufferStart allocate(std::uint64_t bytes) override;
  const TensorStorage& make_untyped(std::string name, StorageDescriptor::Role role,
                                    std::uint64_t bytes);

  Context context_;
  ProgramBuilder builder_;
  std::vector<Step> steps_;  // these two keep the stream's memory alive
  std::vector<std::unique_ptr<TensorStorage>> untyped_;
};

}  // namespace npusim::driver
