// The channels between the units. Each joins one writer to one reader. A unit that finds a channel
// not ready is woken when it is.
#pragma once

#include <cstdint>
#include <cstring>
#include <systemc>
#include <typeinfo>
#include <utility>

#include "sim/units/bounded_queue.h"
#include "sim/units/unit_module.h"

namespace npusim::sim {

template <typename T>
class QueueWriter : public virtual sc_core::sc_interface {
 public:
  virtual std::size_t level() const = 0;
  // Whether it holds fewer items than that.
  virtual bool below(std::size_t level) = 0;
  // A reader that waits for the item is woken at `ready`.
  virtual void push(const T& item, Cycle ready) = 0;
};

template <typename T>
class QueueReader : public virtual sc_core::sc_interface {
 public:
  virtual std::size_t level() const = 0;
  // Null if it holds no more than `index` items. An item keeps its place until it is popped, as
  // data does in a buffer while it is worked on.
  virtual T* peek(std::size_t index) = 0;
  virtual void pop() = 0;
};

class CountWriter : public virtual sc_core::sc_interface {
 public:
  virtual void increment() = 0;
};

class CountReader : public virtual sc_core::sc_interface {
 public:
  virtual std::uint64_t count() const = 0;
  virtual bool reached(std::uint64_t count) = 0;
};

template <typename Writer, typename Reader>
class UnitChannel : public sc_core::sc_prim_channel, public Writer, public Reader {
 public:
  void register_port(sc_core::sc_port_base& port, const char* interface) override {
    (std::strcmp(interface, typeid(Reader).name()) == 0 ? reader_ : writer_) =
        dynamic_cast<const UnitModule*>(port.get_parent_object());
  }

 protected:
  explicit UnitChannel(const char* name) : sc_prim_channel(name) {}

  const UnitModule* writer_ = nullptr;
  const UnitModule* reader_ = nullptr;
};

// A first-in, first-out buffer.
template <typename T>
class Queue final : public UnitChannel<QueueWriter<T>, QueueReader<T>> {
 public:
  explicit Queue(const char* name) : UnitChannel<QueueWriter<T>, QueueReader<T>>(name) {}

  void reset(std::size_t capacity) {
    items_.reset(capacity);
    reader_waits_ = true;
    writer_waits_ = false;
  }

  std::size_t level() const override { return items_.size(); }
  bool below(std::size_t level) override {
    if (items_.size() < level) return true;
    writer_waits_ = true;
    return false;
  }
  void push(const T& item, Cycle ready) override {
    items_.push() = item;
    if (std::exchange(reader_waits_, false)) this->reader_->wake(ready);
  }
  T* peek(std::size_t index) override {
    if (index < items_.size()) return &items_[index];
    reader_waits_ = true;
    return nullptr;
  }
  void pop() override {
    items_.pop();
    if (std::exchange(writer_waits_, false)) this->writer_->wake(0);
  }

 private:
  BoundedQueue<T> items_;
  bool reader_waits_ = false;
  bool writer_waits_ = false;
};

// Tells the reader how many things the writer has finished since the start of the stream.
class Counter final : public UnitChannel<CountWriter, CountReader> {
 public:
  explicit Counter(const char* name) : UnitChannel(name) {}

  void reset() { count_ = awaited_ = 0; }

  void increment() override {
    if (++count_ == awaited_) reader_->wake(0);
  }
  std::uint64_t count() const override { return count_; }
  bool reached(std::uint64_t count) override {
    if (count_ < count) awaited_ = count;
    return count_ >= count;
  }

 private:
  std::uint64_t count_ = 0;
  std::uint64_t awaited_ = 0;
};

template <typename T>
using QueueIn = sc_core::sc_port<QueueReader<T>>;
template <typename T>
using QueueOut = sc_core::sc_port<QueueWriter<T>>;
using CountIn = sc_core::sc_port<CountReader>;
using CountOut = sc_core::sc_port<CountWriter>;

}  // namespace npusim::sim
