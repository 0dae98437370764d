#include "sim/units/job_plan.h"

#include <algorithm>

#include "model/base/integers.h"

namespace npusim::sim {
namespace {

// One axis of the window of outputs [first, first + count) under taps [tap, tap + taps).
struct InputSpan {
  int first;
  int count;

  InputSpan(int output, int outputs, int stride, int tap, int taps, int pad, bool upscaled)
      : first(output * stride + tap - pad), count((outputs - 1) * stride + taps) {
    if (!upscaled) return;
    count = ((first + count + 1) >> 1) - (first >> 1);
    first >>= 1;
  }
};

}  // namespace

void JobPlan::cut(const KernelOperation& op, int slice_depth, const UnitParameters& parameters) {
  op_ = &op;
  extent_ = op.sub_kernel_extent;
  const Shape3 counts = BlockGrid(op).counts();
  positions_ = std::int64_t{counts.height} * counts.width;
  blocks_ = positions_ * counts.depth;
  const bool sliced = reduces_depth(op.kind);
  input_depth_ = sliced ? op.ifm.shape.depth : 1;
  slice_depth_ = sliced ? slice_depth : 1;
  slices_ = ceil_div(input_depth_, slice_depth_);
  strip_rows_ = op.block.height;
  keeps_input_ = false;
  input_slots_ = parameters.input_buffers;
  accumulator_slots_ = parameters.accumulator_buffers;
}

Job JobPlan::first_job() const {
  const Shape3& ofm = op_->ofm.shape;
  return {{0, 0, 0, std::min(strip_rows_, ofm.height), std::min(op_->block.width, ofm.width),
           std::min(op_->block.depth, ofm.depth)}};
}

bool JobPlan::next_job(Job& job) const {
  job.kernel_x += extent_;
  if (job.kernel_x < op_->window.width) return true;
  job.kernel_x = 0;
  job.kernel_y += extent_;
  if (job.kernel_y < op_->window.height) return true;
  job.kernel_y = 0;
  job.slice += slice_depth_;
  return job.slice < input_depth_ || next_block(job);
}

bool JobPlan::next_block(Job& job) const {
  job = {job.block};
  if (in_strips()) {
    const int bottom = block_bottom(job.block);
    const bool last = last_strip(job.block);
    job.block.y = last ? block_top(job.block) : job.block.y + job.block.height;
    job.block.height = std::min(strip_rows_, bottom - job.block.y);
    if (!last) return true;
  }
  if (last_of_position(job.block)) return next_position(job);
  job.block.c += job.block.depth;
  job.block.depth = std::min(op_->block.depth, op_->ofm.shape.depth - job.block.c);
  return true;
}

bool JobPlan::next_position(Job& job) const {
  const Shape3& ofm = op_->ofm.shape;
  int x = job.block.x + job.block.width;
  int y = job.block.y;
  if (x >= ofm.width) {
    x = 0;
    y += op_->block.height;
  }
  job = {{y, x, 0, std::min(strip_rows_, ofm.height - y), std::min(op_->block.width, ofm.width - x),
          std::min(op_->block.depth, ofm.depth)}};
  return y < ofm.height;
}

Box JobPlan::input_box(const Job& job) const {
  const Window& window = op_->window;
  const Box& block = job.block;
  const bool upscaled = window.upscale != Upscale::None;
  const InputSpan rows(block.y, block.height, window.stride_y, job.kernel_y,
                       std::min(extent_, window.height - job.kernel_y), window.pad_top, upscaled);
  const InputSpan columns(block.x, block.width, window.stride_x, job.kernel_x,
                          std::min(extent_, window.width - job.kernel_x), window.pad_left,
                          upscaled);
  const bool sliced = reduces_depth(op_->kind);
  return intersection({rows.first, columns.first, sliced ? job.slice : block.c, rows.count,
                       columns.count, sliced ? slice_depth_ : block.depth},
                      Box::whole(op_->ifm.shape));
}

}  // namespace npusim::sim
