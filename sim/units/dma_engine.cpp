#include "sim/units/dma_engine.h"

#include <algorithm>

#include "model/base/integers.h"

namespace npusim::sim {

void DmaEngine::reset() {
  pieces_.clear();
  state_ = {};
}

void DmaEngine::step(Cycle now) {
  land_writes(now);
  request_reads(now);
  request_writes(now);
  if (!pieces_.empty() && pieces_.front().written != 0) {
    machine_.agenda.wake(Unit::Dma, pieces_.front().written);
  }
}

void DmaEngine::request_reads(Cycle now) {
  while (state_.tasks_requested < machine_.dmas.size() && !pieces_.full()) {
    DmaTask& task = machine_.dmas[state_.tasks_requested];
    const Cycle due =
        std::max(state_.next_read, task.issued + machine_.parameters.operation_start_cycles);
    if (now < due) return machine_.agenda.wake(Unit::Dma, due);

    const DmaOperation& dma = task.dma();
    OperationProfile& record = machine_.profiler[task.record];
    if (state_.position == 0) record.start = now;
    const std::uint64_t bytes = std::min(kDmaPieceBytes, dma.total_bytes() - state_.position);
    const Channel& channel = machine_.channel(dma.source.region);
    const Transfer transfer = channel.read(
        now, dma_traffic(channel.shape, dma, dma.source, state_.position, bytes), record);
    pieces_.push() = {&task, state_.position, bytes, transfer.done, 0, transfer.first};
    state_.next_read = transfer.last_address;
    state_.position += bytes;
    if (state_.position == dma.total_bytes()) {
      state_.position = 0;
      ++state_.tasks_requested;
    }
  }
}

// A piece's write follows its read burst by burst, so it is booked when the first data arrives.
void DmaEngine::request_writes(Cycle now) {
  for (std::size_t i = 0; i < pieces_.size(); ++i) {
    Piece& piece = pieces_[i];
    if (piece.written != 0) continue;
    if (now < piece.first_data) return machine_.agenda.wake(Unit::Dma, piece.first_data);

    const DmaOperation& dma = piece.task->dma();
    if (dma.destination.shram) {
      piece.written = std::max(piece.read, now + piece.bytes / machine_.config.axi_beat_bytes) + 1;
      continue;
    }
    const Channel& channel = machine_.channel(dma.destination.region);
    const Traffic traffic =
        dma_traffic(channel.shape, dma, dma.destination, piece.first, piece.bytes);
    const Transfer transfer = channel.write(now, traffic, machine_.profiler[piece.task->record]);
    piece.written = std::max(transfer.done, piece.read + channel.port->write_latency()) + 1;
  }
}

void DmaEngine::land_writes(Cycle now) {
  for (; !pieces_.empty(); pieces_.pop()) {
    const Piece& piece = pieces_.front();
    if (piece.written == 0 || piece.written > now) return;
    DmaTask& task = *piece.task;
    const std::uint64_t end = piece.first + piece.bytes;
    const bool last = end == task.dma().total_bytes();
    if (last || end % kDmaCopyBytes == 0) {
      const std::uint64_t first = piece.first - piece.first % kDmaCopyBytes;
      data_.transfer(task, first, end - first);
    }

    OperationProfile& record = machine_.profiler[task.record];
    const Cycle from = std::max(state_.last_end, record.start);
    const Cycle busy = std::min(now - from, ceil_div(piece.bytes, machine_.config.axi_beat_bytes));
    record.busy_cycles += busy;
    IdleTime(machine_.profiler, task.record, from + busy, now)
        .until(piece.read, StallCause::InputRead)
        .rest(StallCause::OutputWrite);
    machine_.profiler.busy(Unit::Dma, record.offset, from, now);
    state_.last_end = now;
    if (!last) continue;

    machine_.profiler.complete_dma(task.record, now);
    data_.complete(task);
    machine_.dmas.pop();
    --state_.tasks_requested;
    machine_.agenda.wake(Unit::Sequencer, now);
  }
}

}  // namespace npusim::sim
