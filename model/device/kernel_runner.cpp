#include "model/device/kernel_runner.h"

#include <algorithm>
#include <cstdlib>

#include "model/base/integers.h"
#include "model/base/strides.h"

namespace npusim {
namespace {

// A stripe's accumulators take half of a level-1 cache.
constexpr int kStripeLanes = 6144;
constexpr int kStripeInputs = 1 << 18;
// Below this, waking a thread costs more than it saves. An output costs about 100 MACs.
constexpr std::uint64_t kLeastSharedWork = 2'000'000;
constexpr std::uint64_t kMacsPerOutput = 100;
// Fetching and checking a byte of weights costs about 70 MACs; at twice that, splitting wins.
constexpr std::uint64_t kMostBackgroundWorkPerByte = 150;
constexpr std::uint64_t kLeastBackgroundBytes = 4096;

std::uint64_t host_work(const KernelOperation& op) {
  return useful_macs(op) + op.ofm.shape.elements() * kMacsPerOutput;
}

// The size of the fewest equal pieces of at most `most`.
int even_piece(int total, int most) {
  return total <= most ? total : ceil_div(total, ceil_div(total, most));
}

Shape3 stripe_shape(const KernelOperation& op, const Box& share) {
  const int bricks = ceil_div(share.depth, kBrickDepth);
  // A convolution gathers its input again for each range of channels, and reads its weights again
  // for each range of pixels. The others only repeat the rows at a stripe's edge.
  const bool convolution = op.kind == OpKind::Conv || op.kind == OpKind::MatMul;
  const int least_bricks = convolution ? 12 : 1;
  const int all_pixel_bricks = static_cast<int>(kStripeLanes / kBrickDepth / share.pixels());
  const int most_bricks = std::max(least_bricks, all_pixel_bricks);
  const int depth =
      kBrickDepth *
      (convolution && bricks > most_bricks ? most_bricks / 4 * 4 : even_piece(bricks, most_bricks));
  const int input_depth = reduces_depth(op.kind) ? op.ifm.shape.depth : depth;
  const auto stride = [](int window, const ResizeAxis& resize) {
    return std::max(window, ceil_div(resize.step, resize.denominator));
  };
  const int inputs_per_pixel = input_depth * stride(op.window.stride_y, op.resize_y) *
                               stride(op.window.stride_x, op.resize_x);
  const int pixels =
      std::min(std::max(kStripeLanes / depth, 56), kStripeInputs / inputs_per_pixel + 1);
  // A very large window keeps to the hardware's block, whose input is known to fit memory.
  if (std::int64_t{op.window.height} * op.window.width * input_depth > kStripeInputs) {
    return op.block;
  }
  const int width = even_piece(share.width, pixels);
  return {even_piece(share.height, pixels / width), width, depth};
}

// Whether two outputs might share a byte, which makes their order matter.
bool may_write_twice(const FeatureMap& map) {
  if (!map.in_memory()) return false;
  if (map.rearranged()) return may_write_twice(map.stored());
  if (map.width0 < map.shape.width) return true;
  const bool bricks = map.layout == Layout::Nhcwb16;
  std::array<StridedAxis, 3> axes = {
      {{map.stride_x, map.shape.width},
       {map.stride_y, map.shape.height},
       {map.stride_c, bricks ? ceil_div(map.shape.depth, kBrickDepth) : 1}}};
  const std::int64_t run = bricks ? std::min(map.shape.depth, kBrickDepth) : map.shape.depth;
  if (!strides_nest(axes, run * element_bytes(map.type))) return true;
  return map.height0 < map.shape.height &&
         tile_bounds(map, tile_box(map, 0)).overlaps(tile_bounds(map, tile_box(map, 2)));
}

// Whether each output lands on its own input or on none, so that any order gives the same bytes.
bool is_in_place(const KernelOperation& op) {
  const auto harmless = [&](const FeatureMap& input) {
    FeatureMap as_output = input;
    as_output.zero_point = op.ofm.zero_point;
    if (element_bytes(input.type) == element_bytes(op.ofm.type)) as_output.type = op.ofm.type;
    return as_output == op.ofm || !bounds(input, Box::whole(input.shape))
                                       .overlaps(bounds(op.ofm, Box::whole(op.ofm.shape)));
  };
  return is_elementwise(op.kind) && harmless(op.ifm) && (!op.reads_ifm2() || harmless(op.ifm2));
}

bool needs_block_order(const Kernel& kernel) {
  const KernelOperation& op = kernel.operation();
  return (kernel.overlaps_input() && !is_in_place(op)) || may_write_twice(op.ofm);
}

// Worker `index`'s part. Rows keep a worker near the data that it wrote in the layer before;
// channels spare it the others' weights.
Box share_of(const KernelOperation& op, int index, int workers) {
  Box share = Box::whole(op.ofm.shape);
  const auto cut = [&](int& first, int& size, int unit) {
    const std::int64_t units = ceil_div(size, unit);
    first = static_cast<int>(units * index / workers * unit);
    size = std::min(size, static_cast<int>(units * (index + 1) / workers * unit)) - first;
  };
  if (share.depth >= 2 * share.pixels() && share.depth >= workers * kBrickDepth) {
    cut(share.c, share.depth, kBrickDepth);
  } else if (share.height >= workers) {
    cut(share.y, share.height, 1);
  } else {
    cut(share.x, share.width, 1);
  }
  return share;
}

}  // namespace

void KernelRunner::Worker::run(const Kernel& kernel, const Box& box) {
  kernel.gather(box, block);
  kernel.accumulate(block);
  kernel.finish(block);
  kernel.scatter(block);
  if (block.undefined) merge_undefined(undefined, block.undefined);
}

void KernelRunner::Worker::run_in_stripes(const Kernel& kernel, const Box& share) {
  if (share.empty()) return;
  const Shape3 stripe = stripe_shape(kernel.operation(), share);
  for (int y = share.y; y < share.y + share.height; y += stripe.height) {
    for (int x = share.x; x < share.x + share.width; x += stripe.width) {
      for (int c = share.c; c < share.c + share.depth; c += stripe.depth) {
        run(kernel, intersection(share, {y, x, c, stripe.height, stripe.width, stripe.depth}));
      }
    }
  }
}

KernelRunner::KernelRunner(const WeightSource& weights, int threads)
    : weights_(weights),
      workers_(threads),
      background_task_([this](int share) {
        if (share != 1) return;
        const Kernel& kernel = background_->kernel;
        workers_[share].run_in_stripes(kernel, Box::whole(kernel.operation().ofm.shape));
      }),
      pool_(threads) {}

std::optional<UndefinedResult> KernelRunner::run(const Kernel& kernel) {
  wait();
  const KernelOperation& op = kernel.operation();
  const Shape3& ofm = op.ofm.shape;
  Worker& first = workers_.front();
  first.undefined.reset();
  const bool alone = workers_.size() == 1 || host_work(op) < kLeastSharedWork;
  if (alone && kernel.run_in_memory(first.block)) return std::nullopt;
  if (alone && ofm.height <= op.block.height && ofm.width <= op.block.width &&
      ofm.depth <= op.block.depth) {
    first.run(kernel, Box::whole(ofm));
  } else if (needs_block_order(kernel)) {
    const BlockGrid grid(op);
    for (std::int64_t index = 0; index < grid.size(); ++index) first.run(kernel, grid[index]);
  } else if (alone) {
    first.run_in_stripes(kernel, Box::whole(ofm));
  } else {
    const WorkerPool::Task task = [&](int share) {
      workers_[share].undefined.reset();
      workers_[share].run_in_stripes(kernel, share_of(op, share, pool_.size()));
    };
    pool_.start(task);
    pool_.join();
    for (const Worker& worker : workers_) merge_undefined(first.undefined, worker.undefined);
  }
  return first.undefined;
}

bool KernelRunner::try_in_background(const Kernel& kernel) {
  const KernelOperation& op = kernel.operation();
  if (workers_.size() == 1 || op.reads_ifm2()) return false;
  std::uint64_t weight_bytes = 0;
  for (const WeightStream& stream : weights_.streams(op)) weight_bytes += stream.weights.bytes;
  if (weight_bytes < kLeastBackgroundBytes ||
      host_work(op) > weight_bytes * kMostBackgroundWorkPerByte || needs_block_order(kernel)) {
    return false;
  }
  Background next{kernel, bounds(op.ifm, Box::whole(op.ifm.shape)),
                  bounds(op.ofm, Box::whole(op.ofm.shape))};
  wait();
  background_ = std::move(next);
  pool_.start(background_task_);
  return true;
}

// The operation has its own copy of its weights, so only its feature maps and its table matter.
void KernelRunner::wait_before(const Command& command) {
  if (!background_) return;
  const ByteRange& writes = background_->writes;
  if (const auto* dma = std::get_if<DmaOperation>(&command)) {
    const ByteRange destination = bounds(*dma, dma->destination);
    if (dma->destination.shram || destination.overlaps(background_->reads) ||
        destination.overlaps(writes) || bounds(*dma, dma->source).overlaps(writes)) {
      wait();
    }
  } else if (const auto* op = std::get_if<KernelOperation>(&command)) {
    if (reads_constants_in(weights_.streams(*op), writes)) wait();
  }
}

void KernelRunner::wait() {
  if (!background_) return;
  pool_.join();
  background_.reset();
}

}  // namespace npusim
