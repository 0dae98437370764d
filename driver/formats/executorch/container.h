// The files that an ExecuTorch program comes in: .pte, .bpte and .ptd. Everything throws Error.
#pragma once

#include <npusim/driver/model.h>
#include <pte_schema_generated.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "driver/formats/flatbuffer_copier.h"
#include "model/base/bytes.h"

namespace npusim::driver::executorch {

[[noreturn]] void refuse_index(std::string_view what, std::int64_t index);

// The verifier does not check that 64-bit elements are aligned, hence memcpy.
template <typename T>
auto element(const flatbuffers::Vector<T>* values, std::int64_t index, std::string_view what) {
  if (index < 0 || index >= static_cast<std::int64_t>(size_of(values))) refuse_index(what, index);
  if constexpr (std::is_arithmetic_v<T>) {
    T value;
    std::memcpy(&value, values->Data() + index * sizeof(T), sizeof(T));
    return value;
  } else {
    return values->Get(index);
  }
}

inline std::string_view text_of(const flatbuffers::String* text) {
  return text == nullptr ? std::string_view() : std::string_view(text->c_str(), text->size());
}

inline ByteSpan bytes_of(const flatbuffers::Vector<std::uint8_t>* bytes) {
  return bytes == nullptr ? ByteSpan() : ByteSpan(bytes->data(), bytes->size());
}

// Absent for a type that DataType lacks.
std::optional<DataType> data_type_of(int scalar_type);
std::string scalar_type_name(int scalar_type);

// A tensor's type, shape and dim order. One of an unknown type counts as bytes.
ModelTensor describe_tensor(int scalar_type, const flatbuffers::Vector<std::int32_t>* sizes,
                            const flatbuffers::Vector<std::uint8_t>* dim_order);

using NamedData = std::map<std::string_view, ByteSpan>;

// The entries of a .ptd file.
NamedData read_external_data(ByteSpan file);

class Container {
 public:
  // Takes a .pte or a .bpte. `source` is its path, beside which .ptd files are looked for.
  Container(Bytes file, std::string source, const LoadOptions& options);

  const pte_schema::Program& program() const { return *program_; }
  const std::shared_ptr<const Bytes>& file() const { return file_; }
  FlatBufferCopier& copier() { return copier_; }

  ByteSpan delegate_data(const pte_schema::Delegate& delegate) const;
  // A constant's bytes, or a mutable buffer's first ones. Empty if the tensor has none.
  ByteSpan tensor_data(const pte_schema::Tensor& tensor, std::uint64_t bytes);
  // From the program's own segments, or from an external file.
  ByteSpan named_data(std::string_view key);

  // Gives the model the files that its spans point into, and the bundle's vectors for its method.
  void complete(Model& model);

 private:
  ByteSpan segment(std::uint32_t index) const;
  void add_external_file(const std::string& path);
  void add_files_beside();
  void add_test_vectors(Model& model, const pte_schema::SampleSuite& suite);

  struct ExternalFile {
    std::string path;
    std::shared_ptr<const Bytes> bytes;
    NamedData entries;
    bool used = false;
  };

  std::shared_ptr<const Bytes> file_;
  std::string source_;
  FlatBufferCopier copier_;
  ByteSpan pte_;
  const pte_schema::Bundle* bundle_ = nullptr;
  const pte_schema::Program* program_ = nullptr;
  NamedData own_entries_;
  std::vector<ExternalFile> external_;
  bool may_look_beside_;
  std::string unreadable_beside_;  // why a .ptd beside the program was of no use
};

}  // namespace npusim::driver::executorch
