#pragma once

#include <cstdint>
#include <deque>

#include "model/datapath/datapath.h"
#include "sim/rtl/unit_driver.h"

namespace npusim::sim::cosim {

// Gives the DMA unit a whole command, and plays its memory. Each piece of the transfer releases
// the read data of that piece; the last piece waits for the last write.
class DmaDriver final : public UnitDriver {
 public:
  DmaDriver(Session& session, const UnitSource& source, const rtl_abi::Module& module);

  bool suits(const NpuConfig& config) const override {
    return beat_bytes_ == config.axi_beat_bytes;
  }
  void transfer(Datapath& datapath, const DmaOperation& dma, AddressSpace& memory,
                std::uint64_t first, std::uint64_t count);

 private:
  // A place on one side of the transfer.
  class Cursor {
   public:
    Cursor(const DmaOperation& dma, const DmaSide& side) : dma_(dma), side_(side) {}

    bool at_end() const { return done_ == dma_.total_bytes(); }
    std::uint64_t done() const { return done_; }
    std::uint64_t byte() const { return done_ % dma_.bytes; }  // within the row
    std::uint64_t address() const;
    // The bytes from here to the row's end, or to the next multiple of `boundary`.
    std::uint64_t bytes_until(int boundary) const;
    std::string coordinate() const;
    void advance(std::uint64_t bytes) { done_ += bytes; }
    void rewind() { done_ = 0; }

   private:
    const DmaOperation& dma_;
    const DmaSide& side_;
    std::uint64_t done_ = 0;
  };

  // The host's bytes of one side.
  struct Window {
    std::uint8_t* bytes = nullptr;
    std::uint64_t address = 0;

    std::uint8_t* at(std::uint64_t device_address) const {
      return bytes + (device_address - address);
    }
  };

  void send_command(const DmaOperation& dma);
  void send_read_beat();

  void score(int channel) override;
  void score_request();
  void score_write();
  RtlMismatch awaited() const override;
  RtlMismatch describe(const Cursor& cursor, const std::string& model) const;

  int beat_bytes_;
  DmaOperation dma_;
  Window source_;
  Window destination_;
  Cursor requested_{dma_, dma_.source};
  Cursor read_{dma_, dma_.source};
  Cursor written_{dma_, dma_.destination};
  std::uint64_t bursts_answered_ = 0;   // counts as transfers on `ar` do
  std::deque<std::uint8_t> in_flight_;  // read, and not yet written
};

}  // namespace npusim::sim::cosim
