#include "sim/units/data_mover.h"

#include <utility>

#include "sim/units/dma_runs.h"

namespace npusim::sim {

DataMover::DataMover(const NpuConfig& config, const UnitParameters& parameters, BackDoor& memory,
                     bool by_bursts, std::shared_ptr<Stages> stages,
                     const std::vector<DeviceObserver*>& observers)
    : parameters_(parameters),
      memory_(memory),
      by_bursts_(by_bursts),
      stages_(stages ? std::move(stages) : std::make_shared<Stages>()),
      observers_(observers),
      datapath_(config) {}

void DataMover::reset() {
  current_ = nullptr;
  free_blocks_.clear();
  for (const std::unique_ptr<Block>& block : blocks_) free_blocks_.push_back(block.get());
}

void DataMover::open(IssuedKernel& member) {
  current_ = &member.command;
  member.undefined.reset();
  open(member.operands);
  if (!by_bursts_) return;
  const auto fetch = [&](const char* what, AxiChannel channel, const RegionSpan& span) {
    if (span.bytes == 0) return;
    member.operands.resolve({what,
                             span.region.index,
                             span.region.base,
                             {span.address(), span.address() + span.bytes},
                             false,
                             channel});
  };
  for (const WeightStream& stream : member.streams) {
    if (!stream.used) continue;
    fetch("weights", AxiChannel::Weights, stream.weights);
    fetch("scale records", AxiChannel::Scales, stream.scales);
  }
}

void DataMover::prepare(IssuedKernel& member) {
  current_ = &member.command;
  if (parameters_.moves_data) member.kernel = datapath_.prepare(member.op(), member.operands);
}

void DataMover::prepare(DmaTask& task) {
  current_ = &task.command;
  datapath_.transfer(task.dma(), task.operands, 0, 0);
}

bool DataMover::refresh(KernelTask& task) {
  if (task.head().operands.stale()) {
    for (IssuedKernel& member : task.members()) {
      open(member.operands);
      current_ = &member.command;
      if (parameters_.moves_data) Datapath::rebind(member.kernel, member.operands);
    }
  }
  current_ = &task.head().command;
  return parameters_.moves_data;
}

void DataMover::gather(IssuedKernel& member, const Box& box, Block& block) {
  if (member.operands.needs_copies()) {
    const KernelOperation& op = member.op();
    const auto load = [&](ByteRange run) { member.operands.load(run); };
    for_each_run(op.ifm, ifm_box(op, box), load);
    if (op.reads_ifm2()) for_each_run(op.ifm2, ifm2_box(op, box), load);
  }
  member.kernel.gather(box, block);
}

Block& DataMover::gather(KernelTask& task, const Box& box) {
  if (free_blocks_.empty()) {
    free_blocks_.push_back(blocks_.emplace_back(std::make_unique<Block>()).get());
  }
  Block& block = *free_blocks_.back();
  free_blocks_.pop_back();
  block.box = box;
  if (refresh(task)) gather(task.head(), box, block);
  return block;
}

void DataMover::accumulate(KernelTask& task, Block& block) {
  if (refresh(task)) stages_->accumulate(task.head().kernel, block);
}

void DataMover::finish(KernelTask& task, Block& block) {
  if (!refresh(task)) return;
  if (task.elementwise()) stages_->accumulate(task.head().kernel, block);
  stages_->finish(task.head().kernel, block);
  for (std::size_t i = 1; i < task.length; ++i) {
    scatter(task.slots[i - 1], block);
    IssuedKernel& member = task.slots[i];
    current_ = &member.command;
    gather(member, Box(block.box), block);
    stages_->accumulate(member.kernel, block);
    stages_->finish(member.kernel, block);
  }
}

void DataMover::scatter(IssuedKernel& member, Block& block) {
  current_ = &member.command;
  member.kernel.scatter(block);
  if (block.undefined) merge_undefined(member.undefined, block.undefined);
  if (!member.operands.needs_copies()) return;
  if (!member.op().writes_ofm()) return;
  const FeatureMap ofm = member.op().ofm.stored();
  const Box box = stored_box(member.op().ofm, block.box);
  for (int tile = 0; tile < 4; ++tile) {
    const Box whole = tile_box(ofm, tile);
    if (whole.empty()) continue;
    const ByteRange home = tile_bounds(ofm, whole);
    for_each_run(ofm, intersection(whole, box),
                 [&](ByteRange run) { member.operands.store(home, run); });
  }
}

void DataMover::scatter(KernelTask& task, Block& block) {
  if (refresh(task)) scatter(task.tail(), block);
}

void DataMover::transfer(DmaTask& task, std::uint64_t first, std::uint64_t count) {
  if (!parameters_.moves_data) return;
  current_ = &task.command;
  if (task.operands.stale()) {
    open(task.operands);
    prepare(task);
  }
  const DmaOperation& dma = task.dma();
  if (task.operands.needs_copies()) {
    for_each_dma_run(dma, dma.source, first, count,
                     [&](ByteRange run) { task.operands.load(run); });
  }
  stages_->transfer(datapath_, dma, task.operands, first, count);
  if (task.operands.needs_copies()) {
    const ByteRange home = bounds(dma, dma.destination);
    for_each_dma_run(dma, dma.destination, first, count,
                     [&](ByteRange run) { task.operands.store(home, run); });
  }
}

void DataMover::complete(KernelTask& task) const {
  for (const IssuedKernel& member : task.members()) {
    for (DeviceObserver* observer : observers_) {
      if (member.undefined) observer->on_undefined_result(member.op(), *member.undefined);
      if (member.op().ofm.storage == MapStorage::Chain) {
        observer->on_chained_result(member.op(), member.kernel.chained_result());
      }
      observer->on_complete(member.command);
    }
  }
}

void DataMover::complete(const DmaTask& task) const {
  for (DeviceObserver* observer : observers_) observer->on_complete(task.command);
}

}  // namespace npusim::sim
