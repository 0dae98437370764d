// What lies behind the Context and Tensor handles.
#pragma once

#include <npusim/driver/call.h>
#include <npusim/driver/context.h>
#include <npusim/driver/program.h>
#include <npusim/driver/tensor.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "driver/tensor/heap.h"

namespace npusim::driver {

class Context::State {
 public:
  State(std::shared_ptr<Device> owned_device, const ContextOptions& context_options)
      : device(std::move(owned_device)), options(context_options), heap(device->memory()) {}

  std::shared_ptr<Device> device;
  ContextOptions options;
  TensorHeap heap;
  ContextStatistics statistics;
  std::vector<std::uint32_t> last_stream;
  CallRecorder* recorder = nullptr;
  bool auto_layout = false;
  std::uint64_t storages_made = 0;
  bool places_storages = false;  // whether place_() was ever called
  std::vector<const ProgramBuilder*> open_streams;
};

// Bytes from the heap, described to the device for as long as they live.
class TensorStorage {
 public:
  // Fills in the descriptor's range, and its name if that is empty.
  TensorStorage(Context context, StorageDescriptor descriptor, Geometry whole,
                std::int64_t elements);
  ~TensorStorage();
  TensorStorage(const TensorStorage&) = delete;
  TensorStorage& operator=(const TensorStorage&) = delete;

  const Context& context() const { return context_; }
  const StorageDescriptor& descriptor() const { return descriptor_; }
  // The tensor that the storage was made for.
  const Geometry& whole() const { return whole_; }
  std::uint64_t id() const { return id_; }
  std::int64_t elements(DataType type) const;
  // Trades the bytes and their description. Each keeps its id and its views.
  void swap_bytes(TensorStorage& other);

  int quantized_views = 0;
  TensorPlace placement = TensorPlace::Default;

 private:
  Context context_;
  StorageDescriptor descriptor_;
  Geometry whole_;
  std::uint64_t id_;
  DescriptorId descriptor_id_ = 0;
};

// Views with one scale share this, so that they agree when copy_() hands over a new one.
using SharedQuantizer = std::shared_ptr<std::optional<Quantizer>>;

struct Tensor::State {
  State(std::shared_ptr<TensorStorage> view_storage, Geometry view, SharedQuantizer meaning)
      : storage(std::move(view_storage)),
        geometry(std::move(view)),
        quantizer(std::move(meaning)),
        type(storage->descriptor().type) {
    storage->quantized_views += quantizer->has_value();
  }
  ~State() { storage->quantized_views -= quantizer->has_value(); }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  std::shared_ptr<TensorStorage> storage;
  Geometry geometry;
  SharedQuantizer quantizer;
  DataType type;  // the storage's, but for view_dtype()
};

struct TensorAccess {
  static Context::State& state(const Context& context) { return *context.state_; }
  static Tensor::State& state(const Tensor& tensor) { return *tensor.state_; }
  static Tensor tensor(std::shared_ptr<TensorStorage> storage, Geometry geometry,
                       SharedQuantizer quantizer);
};

// Another view of the storage, unchecked. The first form keeps a per-tensor quantizer.
Tensor view_of(const Tensor& tensor, Geometry geometry);
Tensor view_of(const Tensor& tensor, Geometry geometry, std::optional<Quantizer> quantizer);
inline constexpr int kNoChannelAxis = -1;
// The dimension that has per-channel scales.
int channel_axis(const Tensor& tensor);
// A view in which the channel dimension, if there is one, has become `axis`.
Tensor view_with_axis(const Tensor& tensor, Geometry geometry, int axis);
// wrap_dim() for a call that a 0-dim tensor cannot take.
int indexed_dim(std::string_view call, const Tensor& tensor, int dim);
// Like slice(), for indices that were checked, and with a step of either sign.
Tensor stepped_view(const Tensor& tensor, int dim, std::int64_t start, std::int64_t count,
                    std::int64_t step);

struct TensorRecipe {
  std::string_view call;  // for messages, and for the name if there is none
  DataType type = DataType::Int8;
  std::optional<Quantizer> quantizer;
  std::string name;
};
Tensor make_tensor(const Context& context, Geometry geometry, TensorRecipe recipe);

class CallBatch;
// A tensor in any format. The batch fills its padding.
Tensor make_tensor_in_format(CallBatch& batch, const Shape& shape, StorageFormat format, int block,
                             TensorRecipe recipe);

// Refuses a quantizer that does not fit the tensor. Returns it with its axis counted from 0.
std::optional<Quantizer> fit_quantizer(std::string_view call, std::optional<Quantizer> quantizer,
                                       DataType type, const Shape& shape);
// Refuses an array whose bytes are not those of its shape.
void check_array(std::string_view call, const Array& array);
void check_same_context(std::string_view call, const Context& context, const Tensor& tensor);
// For calls that move a storage, whose address such a stream would keep.
void check_no_open_stream(std::string_view call, const Context& context);
void check_element_type(std::string_view call, DataType type);
// Refuses a copy that would leave other bytes than 0 and 1 in a bool tensor.
void check_truth_values(std::string_view call, DataType destination, DataType source);
void check_writable(std::string_view call, const Tensor& tensor);

}  // namespace npusim::driver
