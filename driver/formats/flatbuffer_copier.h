#pragma once

#include <flatbuffers/flatbuffers.h>
#include <npusim/model/error.h>

#include <cstring>
#include <string>
#include <vector>

namespace npusim::driver {

// Copies strings and vectors out of a verified FlatBuffer. Many tables can point to one long
// vector, so a small file could otherwise ask for any amount of memory.
class FlatBufferCopier {
 public:
  explicit FlatBufferCopier(std::size_t file_bytes) : budget_(4 * file_bytes + (1 << 20)) {}

  std::string copy(const flatbuffers::String* text) {
    if (text == nullptr) return {};
    spend(text->size());
    return text->str();
  }

  // The verifier does not check that 64-bit elements are aligned, hence memcpy.
  template <typename T>
  std::vector<T> copy(const flatbuffers::Vector<T>* values) {
    if (values == nullptr || values->size() == 0) return {};
    spend(values->size() * sizeof(T));
    std::vector<T> result(values->size());
    std::memcpy(result.data(), values->Data(), result.size() * sizeof(T));
    return result;
  }

  void spend(std::size_t bytes) {
    if (bytes > budget_) throw Error("the file is malformed: it unfolds to many times its size");
    budget_ -= bytes;
  }

 private:
  std::size_t budget_;
};

template <typename T>
std::size_t size_of(const flatbuffers::Vector<T>* values) {
  return values == nullptr ? 0 : values->size();
}

}  // namespace npusim::driver
