#pragma once

#include <array>
#include <cassert>
#include <cstddef>

namespace npusim::sim {

// The queue between two units. Its capacity is that of the buffers that it stands for.
template <typename T, std::size_t kCapacity>
class BoundedQueue {
 public:
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool full() const { return size_ == kCapacity; }

  T& operator[](std::size_t index) { return items_[(head_ + index) % kCapacity]; }
  const T& operator[](std::size_t index) const { return items_[(head_ + index) % kCapacity]; }
  T& front() { return items_[head_]; }
  T& back() { return (*this)[size_ - 1]; }

  // The item that push() will add. It is an earlier one, left as it was, so that its storage
  // serves again.
  T& spare() { return (*this)[size_]; }
  T& push() {
    assert(!full());
    return (*this)[size_++];
  }
  void pop() {
    assert(!empty());
    head_ = (head_ + 1) % kCapacity;
    --size_;
  }
  void clear() { head_ = size_ = 0; }

 private:
  std::array<T, kCapacity> items_ = {};
  std::size_t head_ = 0;
  std::size_t size_ = 0;
};

}  // namespace npusim::sim
