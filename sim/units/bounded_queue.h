#pragma once

#include <bit>
#include <cassert>
#include <cstddef>
#include <vector>

namespace npusim::sim {

// A ring of items that stay at their address for as long as they are in it.
template <typename T>
class BoundedQueue {
 public:
  // Empties it.
  void reset(std::size_t capacity) {
    capacity_ = capacity;
    items_.resize(std::bit_ceil(capacity));
    mask_ = items_.size() - 1;
    head_ = size_ = 0;
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool full() const { return size_ == capacity_; }

  T& operator[](std::size_t index) { return items_[(head_ + index) & mask_]; }
  const T& operator[](std::size_t index) const { return items_[(head_ + index) & mask_]; }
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
    head_ = (head_ + 1) & mask_;
    --size_;
  }

 private:
  std::vector<T> items_;
  std::size_t capacity_ = 0;
  std::size_t mask_ = 0;
  std::size_t head_ = 0;
  std::size_t size_ = 0;
};

}  // namespace npusim::sim
