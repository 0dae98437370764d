// How the units reach the bytes of memory. Time is the ports' business.
#pragma once

#include <npusim/model/device.h>

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>
#include <vector>

#include "model/core/address_space.h"
#include "model/core/geometry.h"

namespace npusim::sim {

// Access to memory that takes no time. All calls may throw DeviceFault (BusError).
class BackDoor {
 public:
  virtual ~BackDoor() = default;
  // The host address of the range, or null if it can only be copied.
  virtual std::uint8_t* direct(const Access& access) = 0;
  // By a transaction that the memory sees.
  virtual void copy(const Access& access, std::uint8_t* data) = 0;
  // Reads without one. False if the memory has no way to.
  virtual bool peek(const Access& access, std::uint8_t* data) = 0;
  // Refuses a bad operand before its command starts, if the memory map is known.
  virtual void check(const Access& access) = 0;

  // Grows whenever the addresses that direct() gave stop being valid.
  std::uint64_t generation() const { return generation_; }
  void invalidate() { ++generation_; }

 private:
  std::uint64_t generation_ = 0;
};

// The operands of one command. Those without direct access get a staging buffer, and so do all
// when bursts carry the data. Constants, which are decoded whole, are loaded at once.
class Operands final : public AddressSpace {
 public:
  // Forgets the last command's.
  void reset(BackDoor& memory, bool by_bursts);
  std::uint8_t* resolve(const Access& access) override;

  bool stale() const { return !by_bursts_ && generation_ != memory_->generation(); }

  // Without bursts, these fill and empty the staging buffers through the back door.
  bool needs_copies() const { return !by_bursts_ && !staged_.empty(); }
  void load(ByteRange run);
  // `home` is the range that the run was resolved in. Ranges may interleave.
  void store(ByteRange home, ByteRange run);

  // With bursts, these do. An empty `home` stands for the only range that is written.
  void deliver(AxiChannel channel, std::uint64_t address, std::span<const std::uint8_t> bytes);
  void collect(ByteRange home, std::uint64_t address, std::span<std::uint8_t> bytes) const;
  // Constants that the back door could not reach, so that bursts must bring them before their use.
  const std::vector<Access>& missing() const { return missing_; }
  bool was_missing(AxiChannel channel, std::uint64_t address) const;

 private:
  struct Free {
    void operator()(std::uint8_t* bytes) const { std::free(bytes); }
  };
  struct Staged {
    Access access;
    std::unique_ptr<std::uint8_t, Free> bytes;
  };

  std::uint8_t* find_or_stage(const Access& access, bool at_once);
  void copy(const Staged& staged, ByteRange range);

  BackDoor* memory_ = nullptr;
  bool by_bursts_ = false;
  std::uint64_t generation_ = 0;
  std::vector<Staged> staged_;
  std::vector<Access> missing_;
};

}  // namespace npusim::sim
