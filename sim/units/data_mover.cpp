#include "sim/units/data_mover.h"

#include <utility>

#include "sim/units/dma_runs.h"

namespace npusim::sim {

DataMover::DataMover(const NpuConfig& config, Bus& bus, std::shared_ptr<Stages> stages,
                     const std::vector<DeviceObserver*>& observers)
    : bus_(bus),
      stages_(stages ? std::move(stages) : std::make_shared<Stages>()),
      observers_(observers),
      datapath_(config) {}

void DataMover::reset() {
  current_ = nullptr;
  free_blocks_.clear();
  for (const std::unique_ptr<Block>& block : blocks_) free_blocks_.push_back(block.get());
}

void DataMover::bind(KernelTask& task) {
  task.operands.reset(bus_);
  task.kernel = datapath_.prepare(task.op(), task.operands);
}

void DataMover::refresh(KernelTask& task) {
  current_ = &task.command;
  if (task.operands.stale()) bind(task);
}

void DataMover::prepare(KernelTask& task) {
  current_ = &task.command;
  task.undefined.reset();
  bind(task);
}

void DataMover::prepare(DmaTask& task) {
  current_ = &task.command;
  task.operands.reset(bus_);
  datapath_.transfer(task.dma(), task.operands, 0, 0);
}

Block& DataMover::gather(KernelTask& task, const Box& box) {
  refresh(task);
  if (task.operands.staged()) {
    const KernelOperation& op = task.op();
    const auto load = [&](ByteRange run) { task.operands.load(run); };
    for_each_run(op.ifm, ifm_box(op, box), load);
    if (op.reads_ifm2()) for_each_run(op.ifm2, ifm2_box(op, box), load);
  }
  if (free_blocks_.empty()) {
    free_blocks_.push_back(blocks_.emplace_back(std::make_unique<Block>()).get());
  }
  Block& block = *free_blocks_.back();
  free_blocks_.pop_back();
  task.kernel.gather(box, block);
  return block;
}

void DataMover::accumulate(KernelTask& task, Block& block) {
  refresh(task);
  stages_->accumulate(task.kernel, block);
}

void DataMover::finish(KernelTask& task, Block& block) {
  refresh(task);
  stages_->finish(task.kernel, block);
}

void DataMover::scatter(KernelTask& task, Block& block) {
  refresh(task);
  task.kernel.scatter(block);
  if (block.undefined) merge_undefined(task.undefined, block.undefined);
  for (int tile = 0; task.operands.staged() && tile < 4; ++tile) {
    const FeatureMap& ofm = task.op().ofm;
    const Box whole = tile_box(ofm, tile);
    if (whole.empty()) continue;
    const ByteRange resolved = tile_bounds(ofm, whole);
    for_each_run(ofm, intersection(whole, block.box),
                 [&](ByteRange run) { task.operands.store(resolved, run); });
  }
  free_blocks_.push_back(&block);
}

void DataMover::transfer(DmaTask& task, std::uint64_t first, std::uint64_t count) {
  current_ = &task.command;
  if (task.operands.stale()) prepare(task);
  const DmaOperation& dma = task.dma();
  if (task.operands.staged()) {
    for_each_dma_run(dma, dma.source, first, count,
                     [&](ByteRange run) { task.operands.load(run); });
  }
  stages_->transfer(datapath_, dma, task.operands, first, count);
  if (task.operands.staged()) {
    const ByteRange resolved = bounds(dma, dma.destination);
    for_each_dma_run(dma, dma.destination, first, count,
                     [&](ByteRange run) { task.operands.store(resolved, run); });
  }
}

void DataMover::complete(const KernelTask& task) const {
  for (DeviceObserver* observer : observers_) {
    if (task.undefined) observer->on_undefined_result(task.op(), *task.undefined);
    observer->on_complete(task.command);
  }
}

void DataMover::complete(const DmaTask& task) const {
  for (DeviceObserver* observer : observers_) observer->on_complete(task.command);
}

}  // namespace npusim::sim
