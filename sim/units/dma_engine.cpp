#include "sim/units/dma_engine.h"

#include <algorithm>
#include <bit>

#include "model/base/integers.h"

namespace npusim::sim {
namespace {

// The model's own grain, not the hardware's: the buffer holds at least this many pieces.
constexpr int kLeastPieces = 4;
// Without bursts, the data is copied whenever this much more has been written, and at the end.
constexpr std::uint64_t kDmaCopyBytes = 8192;

}  // namespace

void DmaEngine::reset() {
  piece_bytes_ = std::bit_floor(static_cast<unsigned>(parameters_.dma_buffer_bytes / kLeastPieces));
  pieces_.reset(parameters_.dma_buffer_bytes / piece_bytes_);
  state_ = {};
}

void DmaEngine::step(Cycle now) {
  land_writes(now);
  request_reads(now);
  request_writes(now);
  if (!pieces_.empty()) wake(written(pieces_.front()));
}

void DmaEngine::request_reads(Cycle now) {
  while (!pieces_.full()) {
    DmaTask** next = tasks->peek(0);
    if (next == nullptr) return;
    DmaTask& task = **next;
    const Cycle port_free = pieces_.empty() ? 0 : pieces_.back().read.last_address;
    if (!reached(std::max(port_free, task.issued + parameters_.operation_start_cycles), now))
      return;

    const DmaOperation& dma = task.dma();
    const std::uint64_t position = state_.position;
    if (position == 0) profiler_[task.record].start = now;
    // Pieces of a contiguous source meet between two bursts.
    const std::uint64_t start = dma.source.dimensions == 1 ? dma.run_address(dma.source, 0, 0) : 0;
    const std::uint64_t skew =
        start == 0 || dma.source.shram ? 0 : bus->route(dma.source.region.index).skew;
    const std::uint64_t bytes = std::min(piece_bytes_ - (start - skew + position) % piece_bytes_,
                                         dma.total_bytes() - position);
    Piece& piece = pieces_.push();
    piece = {.task = &task, .first = position, .bytes = bytes};
    list_dma(dma, dma.source, position, bytes, runs_);
    bus->submit(now,
                {.client = unit(),
                 .channel = AxiChannel::DmaRead,
                 .what = "DMA source",
                 .region = dma.source.region.index,
                 .runs = runs_,
                 .owner = &task,
                 .operands = &task.operands},
                piece.read);
    state_.position += bytes;
    if (state_.position == dma.total_bytes()) {
      state_.position = 0;
      tasks->pop();
    }
  }
}

// A piece's write follows its read burst by burst, so it starts when the first data arrives.
void DmaEngine::request_writes(Cycle now) {
  for (std::size_t i = 0; i < pieces_.size(); ++i) {
    Piece& piece = pieces_[i];
    if (piece.write_start == kNever) {
      if (!reached(piece.read.first, now)) return;
      const DmaOperation& dma = piece.task->dma();
      piece.write_start = now;
      list_dma(dma, dma.destination, piece.first, piece.bytes, runs_);
      bus->submit(now,
                  {.client = unit(),
                   .channel = AxiChannel::DmaWrite,
                   .what = "DMA destination",
                   .region = dma.destination.region.index,
                   .runs = runs_,
                   .owner = piece.task,
                   .operands = &piece.task->operands},
                  piece.write);
      piece.write.available = 0;
    }
    if (bus->sends_bursts() && piece.forwarded < piece.bytes) forward(piece);
  }
}

void DmaEngine::forward(Piece& piece) {
  const std::uint64_t arrived = piece.read.foreseen ? piece.bytes : piece.read.passed;
  piece.read.awaited = arrived + 1;
  if (arrived == piece.forwarded) return;
  data_.transfer(*piece.task, piece.first + piece.forwarded, arrived - piece.forwarded);
  piece.write.available = piece.forwarded = arrived;
  if (piece.write.bytes != 0) bus->port(piece.task->dma().destination.region.index).supply();
}

Cycle DmaEngine::written(const Piece& piece) {
  if (piece.write_start == kNever || piece.read.done == kNever || piece.write.done == kNever) {
    return kNever;
  }
  const DmaSide& destination = piece.task->dma().destination;
  if (destination.shram) {
    return std::max(piece.read.done, piece.write_start + piece.bytes / parameters_.beat_bytes) + 1;
  }
  const Cycle latency = bus->port(destination.region.index).write_latency();
  return std::max(piece.write.done, piece.read.done + latency) + 1;
}

void DmaEngine::land_writes(Cycle now) {
  for (; !pieces_.empty() && written(pieces_.front()) <= now; pieces_.pop()) {
    Piece& piece = pieces_.front();
    DmaTask& task = *piece.task;
    const std::uint64_t end = piece.first + piece.bytes;
    const bool last = end == task.dma().total_bytes();
    if (bus->sends_bursts()) {
      forward(piece);
    } else if (last || end - state_.copied >= kDmaCopyBytes) {
      data_.transfer(task, state_.copied, end - state_.copied);
      state_.copied = last ? 0 : end;
    }

    OperationProfile& record = profiler_[task.record];
    const Cycle from = std::max(state_.last_end, record.start);
    const Cycle busy = std::min(now - from, ceil_div(piece.bytes, parameters_.beat_bytes));
    record.busy_cycles += busy;
    IdleTime(profiler_, task.record, from + busy, now)
        .until(piece.read.done, StallCause::InputRead)
        .rest(StallCause::OutputWrite);
    profiler_.busy(unit(), record.offset, from, now);
    state_.last_end = now;
    if (!last) continue;

    profiler_.complete_dma(task.record, now);
    data_.complete(task);
    dmas_retired->increment();
  }
}

void DmaEngine::probe(Cycle now, Probes& probes) const {
  if (pieces_.empty()) {
    probes.add_state(UnitState::Idle, 0);
  } else {
    const Piece& piece = pieces_[0];
    probes.changes_at(piece.read.first);
    probes.add_state(now < piece.read.first ? UnitState::WaitsForMemory : UnitState::Busy,
                     piece.task->dma().offset);
  }
  probes.add("pieces", 8, pieces_.size());
}

}  // namespace npusim::sim
