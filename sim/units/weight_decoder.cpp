#include "sim/units/weight_decoder.h"

namespace npusim::sim {

Sequence sequence_of(Machine& machine, const KernelTask& task, RegionSpan WeightStream::*part) {
  const WeightStreams streams = machine.family.weights().streams(task.op());
  const Channel& channel = machine.channel((streams[0].*part).region);
  Traffic traffic;
  for (const WeightStream& stream : streams) {
    const RegionSpan& span = stream.*part;
    if (stream.used) traffic = traffic + run_traffic(channel.shape, span.address(), span.bytes);
  }
  traffic = traffic * task.plan->positions();
  machine.profiler[task.record].ports[channel.port_index].read_beats += traffic.beats;
  return {&channel, traffic};
}

void WeightDecoder::reset() {
  stream_.reset(machine_.parameters.weight_buffer_bytes);
  position_ = {};
}

void WeightDecoder::begin(KernelTask& task, Cycle now) {
  const Sequence weights = sequence_of(machine_, task, &WeightStream::weights);
  task.weight_bytes = weights.bytes() / task.plan->positions();
  stream_.add(now, weights);
}

std::uint64_t WeightDecoder::bytes_for(const KernelTask& task, const MacCost& cost) {
  if (task.weight_bytes == 0) return 0;
  if (position_.steps_left == 0) position_ = {task.plan->weight_steps(), task.weight_bytes};
  const std::uint64_t bytes = position_.bytes_left * cost.weight_steps / position_.steps_left;
  position_ = {position_.steps_left - cost.weight_steps, position_.bytes_left - bytes};
  return bytes;
}

}  // namespace npusim::sim
