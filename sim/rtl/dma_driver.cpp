#include "sim/rtl/dma_driver.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

#include "sim/rtl/bits.h"

namespace npusim::sim::cosim {
namespace {

constexpr int kAddressBits = 40;
constexpr int kBurstBytes = 64;
constexpr int kMaxBeatBytes = 32;
// In the lanes of a read beat that lie outside the row. Memory there may be unmapped.
constexpr std::uint8_t kFillerByte = 0xEE;

namespace dma_port {
enum { kCmd = 0, kR = 1, kAr = 0, kW = 1 };
enum { kAddress = 0, kLength = 1, kData = 1, kStrobe = 2, kLast = 3 };
}  // namespace dma_port

struct WriteBeat {
  std::uint64_t address = 0;
  std::uint32_t strobe = 0;
  bool last = false;
  std::array<std::uint8_t, kMaxBeatBytes> data = {};  // 0 without its strobe

  bool operator==(const WriteBeat&) const = default;
};

std::string show_write(const WriteBeat& beat, int bytes) {
  return fmt::format("w address={:#x} strobe={:#x} last={:d} bytes={:02x}", beat.address,
                     beat.strobe, beat.last, fmt::join(std::span(beat.data).first(bytes), " "));
}

std::string show_request(std::uint64_t address, std::uint32_t length) {
  return fmt::format("ar address={:#x} length={}", address, length);
}

// The unit reads ahead of its writes, so the bytes would depend on its latency.
bool overlaps_itself(const DmaOperation& dma) {
  return dma.source.shram == dma.destination.shram &&
         bounds(dma, dma.source).overlaps(bounds(dma, dma.destination));
}

// The unit has one pair of skips for both sides. Empty if the sides' own strides need two.
std::optional<DmaOperation> with_skips(DmaOperation dma) {
  const auto bytes = static_cast<std::int64_t>(dma.bytes);
  std::optional<std::pair<std::int64_t, std::int64_t>> shared;
  for (DmaSide* side : {&dma.source, &dma.destination}) {
    if (!side->strides) continue;
    const std::pair skips(dma.rows > 1 ? side->strides->row - bytes : 0,
                          dma.planes > 1 ? side->strides->plane - dma.rows * bytes : 0);
    side->strides.reset();
    side->dimensions = skips.first == 0 && skips.second == 0 ? 1 : 3;
    if (side->dimensions == 1) continue;
    if (shared && *shared != skips) return std::nullopt;
    shared = skips;
    dma.row_skip = skips.first;
    dma.plane_skip = skips.second;
  }
  return dma;
}

}  // namespace

std::uint64_t DmaDriver::Cursor::address() const {
  const std::uint64_t run = done_ / dma_.bytes;
  return byte() + dma_.run_address(side_, static_cast<int>(run / dma_.rows),
                                   static_cast<int>(run % dma_.rows));
}

std::uint64_t DmaDriver::Cursor::bytes_until(int boundary) const {
  return std::min(dma_.bytes - byte(), boundary - address() % boundary);
}

std::string DmaDriver::Cursor::coordinate() const {
  const std::uint64_t position = std::min(done_, dma_.total_bytes() - 1);
  const std::uint64_t run = position / dma_.bytes;
  return fmt::format("plane={} row={} byte={}", run / dma_.rows, run % dma_.rows,
                     position % dma_.bytes);
}

DmaDriver::DmaDriver(Session& session, const UnitSource& source, const rtl_abi::Module& module)
    : UnitDriver(session, source, module), beat_bytes_(lanes_of("r_data", 8)) {
  if (beat_bytes_ < 4 || beat_bytes_ > kMaxBeatBytes || !std::has_single_bit(1U * beat_bytes_)) {
    refuse(fmt::format("r_data has {} bytes instead of 4, 8, 16 or 32", beat_bytes_));
  }
  add_stimulus("cmd", {{"source", kAddressBits},
                       {"destination", kAddressBits},
                       {"bytes", kAddressBits},
                       {"rows", 17},
                       {"planes", 17},
                       {"source_dimensions", 2},
                       {"destination_dimensions", 2},
                       {"row_skip", kAddressBits},
                       {"plane_skip", kAddressBits}});
  add_stimulus("r", {{"data", 8 * beat_bytes_}});
  add_response("ar", {{"address", kAddressBits}, {"length", 8}});
  add_response(
      "w",
      {{"address", kAddressBits}, {"data", 8 * beat_bytes_}, {"strobe", beat_bytes_}, {"last", 1}});
  end_ports(std::to_string(beat_bytes_));
}

void DmaDriver::transfer(Datapath& datapath, const DmaOperation& dma, AddressSpace& memory,
                         std::uint64_t first, std::uint64_t count) {
  if (count == 0) return;
  const std::optional<DmaOperation> command = dma.index ? std::nullopt : with_skips(dma);
  if (!command || overlaps_itself(dma)) {
    datapath.transfer(dma, memory, first, count);
    const char* reason = dma.index ? "gather or scatter" : "different strides on both sides";
    return bypass(command ? "source overlaps destination" : reason, count);
  }
  const auto window = [&](const char* what, const DmaSide& side, bool write) -> Window {
    if (side.shram) return {datapath.shram().data(), 0};
    const ByteRange range = bounds(dma, side);
    const AxiChannel channel = write ? AxiChannel::DmaWrite : AxiChannel::DmaRead;
    return {memory.resolve({what, side.region.index, side.region.base, range, write, channel}),
            range.begin};
  };
  source_ = window("DMA source", dma.source, false);
  destination_ = window("DMA destination", dma.destination, true);

  if (first == 0) send_command(*command);
  while (read_.done() < first + count) send_read_beat();
  if (first + count < dma.total_bytes()) return pause();
  while (!written_.at_end()) await(dma_port::kW, transfers(dma_port::kW) + 1);
  end();
}

void DmaDriver::send_command(const DmaOperation& dma) {
  dma_ = dma;
  for (Cursor* cursor : {&requested_, &read_, &written_}) cursor->rewind();
  in_flight_.clear();
  bursts_answered_ = transfers(dma_port::kAr);
  begin("dma", dma.offset);

  int field = 0;
  const auto put = [&](std::uint64_t value, int bits) {
    BitWriter(input(dma_port::kCmd, field++)).put(value, bits);
  };
  put(read_.address(), kAddressBits);
  put(written_.address(), kAddressBits);
  put(dma.bytes, kAddressBits);
  put(dma.rows, 17);
  put(dma.planes, 17);
  put(dma.source.dimensions, 2);
  put(dma.destination.dimensions, 2);
  put(dma.row_skip, kAddressBits);
  put(dma.plane_skip, kAddressBits);
  send(dma_port::kCmd);
}

void DmaDriver::send_read_beat() {
  const std::uint64_t address = read_.address();
  const std::uint64_t count = read_.bytes_until(beat_bytes_);
  if (read_.byte() == 0 || address % kBurstBytes == 0) ++bursts_answered_;
  const std::uint8_t* bytes = source_.at(address);
  auto* lanes = reinterpret_cast<std::uint8_t*>(input(dma_port::kR, 0));
  std::memset(lanes, kFillerByte, beat_bytes_);
  std::memcpy(lanes + address % beat_bytes_, bytes, count);
  in_flight_.insert(in_flight_.end(), bytes, bytes + count);
  read_.advance(count);
  send(dma_port::kR, bursts_answered_);
}

void DmaDriver::score(int channel) {
  if (channel == dma_port::kAr) {
    score_request();
  } else {
    score_write();
  }
}

void DmaDriver::score_request() {
  if (requested_.at_end()) unasked("ar");
  const std::uint64_t start = requested_.address();
  const std::uint64_t count = requested_.bytes_until(kBurstBytes);
  const std::uint64_t address = low_bits(start - start % beat_bytes_, kAddressBits);
  const auto length = static_cast<std::uint32_t>((start % beat_bytes_ + count - 1) / beat_bytes_);
  BitWriter(expected(dma_port::kAr, dma_port::kAddress)).put(address, kAddressBits);
  *expected(dma_port::kAr, dma_port::kLength) = length;
  export_expected(dma_port::kAr);

  const std::uint64_t actual_address =
      read_bits(output(dma_port::kAr, dma_port::kAddress), 0, kAddressBits);
  const std::uint32_t actual_length = *output(dma_port::kAr, dma_port::kLength);
  if (actual_address != address || actual_length != length) {
    RtlMismatch mismatch = describe(requested_, show_request(address, length));
    mismatch.actual = show_request(actual_address, actual_length);
    stop(mismatch);
  }
  requested_.advance(count);
}

void DmaDriver::score_write() {
  if (written_.at_end() || in_flight_.size() < written_.bytes_until(beat_bytes_)) unasked("w");
  const std::uint64_t start = written_.address();
  const std::uint64_t lane = start % beat_bytes_;
  const std::uint64_t count = written_.bytes_until(beat_bytes_);
  WriteBeat model = {low_bits(start - lane, kAddressBits),
                     static_cast<std::uint32_t>(low_bits(UINT64_MAX, count) << lane),
                     count == written_.bytes_until(kBurstBytes)};
  std::copy_n(in_flight_.begin(), count, &model.data[lane]);
  in_flight_.erase(in_flight_.begin(), in_flight_.begin() + count);
  BitWriter(expected(dma_port::kW, dma_port::kAddress)).put(model.address, kAddressBits);
  std::memcpy(expected(dma_port::kW, dma_port::kData), model.data.data(), beat_bytes_);
  *expected(dma_port::kW, dma_port::kStrobe) = model.strobe;
  *expected(dma_port::kW, dma_port::kLast) = model.last ? 1 : 0;
  export_expected(dma_port::kW);

  WriteBeat actual = {read_bits(output(dma_port::kW, dma_port::kAddress), 0, kAddressBits),
                      *output(dma_port::kW, dma_port::kStrobe),
                      *output(dma_port::kW, dma_port::kLast) != 0};
  const auto* lanes = reinterpret_cast<const std::uint8_t*>(output(dma_port::kW, dma_port::kData));
  for (int i = 0; i < beat_bytes_; ++i) actual.data[i] = (actual.strobe >> i & 1) ? lanes[i] : 0;
  if (actual != model) {
    RtlMismatch mismatch = describe(written_, show_write(model, beat_bytes_));
    mismatch.actual = show_write(actual, beat_bytes_);
    // Wrong bytes may go on to memory, but only to where the command puts them.
    if (actual.address != model.address || actual.strobe != model.strobe) stop(mismatch);
    wrong_value(mismatch);
  }
  std::memcpy(destination_.at(start), &actual.data[lane], count);
  written_.advance(count);
}

RtlMismatch DmaDriver::awaited() const {
  if (transfers(dma_port::kAr) < bursts_answered_) return describe(requested_, "a read request");
  if (written_.at_end()) return describe(written_, "no more transfers");
  return describe(written_, "a write, once its bytes are read");
}

RtlMismatch DmaDriver::describe(const Cursor& cursor, const std::string& model) const {
  return {.coordinate = cursor.coordinate(),
          .inputs = fmt::format(
              "source={:#x} ({}D) destination={:#x} ({}D) bytes={} rows={} planes={} row_skip={} "
              "plane_skip={}",
              dma_.run_address(dma_.source, 0, 0), dma_.source.dimensions,
              dma_.run_address(dma_.destination, 0, 0), dma_.destination.dimensions, dma_.bytes,
              dma_.rows, dma_.planes, dma_.row_skip, dma_.plane_skip),
          .expected = model};
}

}  // namespace npusim::sim::cosim
