#include "sim/pipeline/weight_decoder.h"

namespace npusim::sim {

Sequence sequence_of(Machine& machine, const KernelTask& task,
                     const std::array<RegionSpan, 2>& spans) {
  const Channel& channel = machine.channel(spans[0].region);
  Traffic traffic;
  for (int core = 0; core < std::min(task.op().cores, task.op().ofm.shape.depth); ++core) {
    traffic = traffic + run_traffic(channel.shape, spans[core].address(), spans[core].bytes);
  }
  traffic = traffic * task.plan.positions();
  machine.profiler[task.record].ports[channel.port_index].read_beats += traffic.beats;
  return {&channel, traffic};
}

void WeightDecoder::reset() {
  stream_.reset(machine_.constants.weight_buffer_bytes * machine_.config.cores);
  position_ = {};
}

void WeightDecoder::begin(KernelTask& task, Cycle now) {
  const Sequence weights = sequence_of(machine_, task, task.op().weights);
  task.weight_bytes = weights.bytes() / task.plan.positions();
  stream_.add(now, weights);
}

std::uint64_t WeightDecoder::bytes_for(const KernelTask& task, const MacCost& cost) {
  if (task.weight_bytes == 0) return 0;
  if (position_.steps_left == 0) position_ = {task.plan.weight_steps(), task.weight_bytes};
  const std::uint64_t bytes = position_.bytes_left * cost.weight_steps / position_.steps_left;
  position_ = {position_.steps_left - cost.weight_steps, position_.bytes_left - bytes};
  return bytes;
}

}  // namespace npusim::sim
