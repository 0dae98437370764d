#include "sim/units/weight_decoder.h"

#include <algorithm>

namespace npusim::sim {

void WeightDecoder::reset() {
  stream_.reset(*consumer_, *bus[0], parameters_.weight_buffer_bytes, parameters_.prefetch_parts);
  state_ = {};
}

void WeightDecoder::step(Cycle now) {
  for (; KernelTask** task = tasks->peek(0); tasks->pop()) {
    Sequence sequence = weight_sequence(**task);
    if ((*task)->op().weight_coding == WeightCoding::Fast) {
      sequence.buffer_percent = parameters_.fast_weight_percent;
    }
    stream_.add(now, sequence);
  }
}

void WeightDecoder::begin_job(const KernelTask& task, const MacCost& cost, Cycle cycles) {
  std::uint64_t bytes = 0;
  if (has_weights(task.op().kind)) {
    if (state_.steps_left == 0) {
      state_.steps_left = task.plan->weight_steps();
      for (const WeightStream& stream : task.slots[0].streams) {
        state_.bytes_left += stream.used ? stream.weights.bytes : 0;
      }
    }
    bytes = state_.bytes_left * cost.weight_steps / state_.steps_left;
    state_.steps_left -= cost.weight_steps;
    state_.bytes_left -= bytes;
  }
  state_.task = &task;
  state_.decoder_cycles = at_rate(cost.decoder_cycles, parameters_.decoder_rate);
  state_.alone = state_.decoder_cycles - std::min(state_.decoder_cycles, cost.array_cycles);
  state_.work = {cycles + state_.alone, bytes};
  profiler_.stall(task.record(), StallCause::WeightDecode, state_.alone);
}

bool WeightDecoder::advance(Cycle now) {
  const KernelTask& task = *state_.task;
  const bool ended = stream_.advance(now, state_.work, [&](const Pass& pass) {
    profiler_.stall(task.record(), StallCause::WeightRead, pass.start - pass.asked);
    const Cycle alone = std::min(state_.alone, pass.end - pass.start);
    state_.alone -= alone;
    profiler_.busy(Unit::MacArray, task.op().offset, pass.start + alone, pass.end);
  });
  if (ended) {
    profiler_.busy(Unit::WeightDecoder, task.op().offset, now - state_.decoder_cycles, now);
    state_.task = nullptr;
  }
  return ended;
}

void WeightDecoder::probe(Cycle now, Probes& probes) const {
  const bool decodes = state_.task != nullptr && state_.decoder_cycles != 0;
  probes.add_state(decodes ? state(now, probes) : UnitState::Idle,
                   decodes ? state_.task->op().offset : 0);
  probes.add("buffer_bytes", 24, stream_.level_bytes());
}

}  // namespace npusim::sim
