// How the units reach the bytes of memory. Time is AxiPort's business.
#pragma once

#include <npusim/model/device.h>

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <vector>

#include "model/core/address_space.h"
#include "model/core/geometry.h"

namespace npusim::sim {

// Both calls throw DeviceFault (BusError).
class Bus {
 public:
  virtual ~Bus() = default;
  // The host address of the range, or null if it can only be copied.
  virtual std::uint8_t* direct(const Access& access) = 0;
  virtual void copy(const Access& access, std::uint8_t* data) = 0;

  // Grows whenever the addresses that direct() gave stop being valid.
  std::uint64_t generation() const { return generation_; }

 protected:
  void invalidate() { ++generation_; }

 private:
  std::uint64_t generation_ = 0;
};

// The operands of one command. Those without direct access get a staging buffer, which load() and
// store() fill and empty piece by piece. Commands, weights and scales are loaded whole, at once.
class Operands final : public AddressSpace {
 public:
  // Forgets the last command's.
  void reset(Bus& bus);
  std::uint8_t* resolve(const Access& access) override;

  bool stale() const { return generation_ != bus_->generation(); }
  bool staged() const { return !staged_.empty(); }
  void load(ByteRange run);
  // `resolved` is the range that the run was resolved in. Ranges may interleave.
  void store(ByteRange resolved, ByteRange run);

 private:
  struct Free {
    void operator()(std::uint8_t* bytes) const { std::free(bytes); }
  };
  struct Staged {
    Access access;
    std::unique_ptr<std::uint8_t, Free> bytes;
  };

  std::uint8_t* stage(const Access& access);
  void copy(const Staged& staged, ByteRange range);

  Bus* bus_ = nullptr;
  std::uint64_t generation_ = 0;
  std::vector<Staged> staged_;
};

}  // namespace npusim::sim
