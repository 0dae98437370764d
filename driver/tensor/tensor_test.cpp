#include <malloc.h>

#include <cmath>

#include "driver/tensor/heap.h"
#include "driver/tensor/tensor_fixture.h"

namespace npusim::driver::tensor_test {

using testing::Each;
using testing::ElementsAre;
using Tensors = TensorFixture;

Quantizer three_channels(int axis) { return Quantizer::per_channel({1, 2, 4}, {0, 1, 2}, axis); }

TEST_F(Tensors, ViewsEmitNoCommand) {
  const Tensor x = counting({2, 1, 3, 4}, affine(0.5F));
  for (const Tensor& view :
       {x.view({6, -1}), x.reshape({24}), x.reshape_tvm({-3, -2}), x.flatten(), x.ravel(),
        x.as_strided({2, 2}, {5, 1}, 3), x.transpose(0, 3), x.view({6, 4}).t(),
        x.permute({3, 2, 1, 0}), x.slice(3, 1, {}, 2), x.narrow(2, 1, 2), x.select(0, -1),
        x.expand({2, 5, 3, 4}), x.squeeze(), x.unsqueeze(0), x.contiguous(), x.physical(),
        x.with_quantizer({}), x.to_format(StorageFormat::Linear)}) {
    EXPECT_TRUE(view.aliases(x));
    EXPECT_EQ(view.descriptor(), x.descriptor());
    view.download();
  }
  EXPECT_EQ(context_.statistics().streams, 0);
}

TEST_F(Tensors, CopiesRunOnTheDeviceAndNotThroughTheHost) {
  const Tensor x = counting({2, 3, 4, 8}, affine(0.5F));
  const Tensor y = x.empty_like();
  const std::uint64_t uploaded = context_.statistics().uploaded_bytes;
  const std::vector<std::function<void()>> copies = {
      [&] { x.clone(); },
      [&] { x.int_repr(); },
      [&] { x.flip({1}); },
      [&] { x.transpose(0, 1).ravel(); },
      [&] { x.transpose(0, 1).reshape({-1}); },
      [&] { x.contiguous(MemoryFormat::ChannelsLast); },
      [&] { x.to_format(StorageFormat::Nhcwb16); },
      [&] { y.copy_(x); },
      [&] { y.fill_(3); }};
  for (const auto& copy : copies) {
    const std::uint64_t before = commands();
    copy();
    EXPECT_GT(commands(), before);
  }
  EXPECT_EQ(context_.statistics().uploaded_bytes, uploaded);
  EXPECT_EQ(context_.statistics().downloaded_bytes, 0);
}

TEST_F(Tensors, ADenseCopyIsOneDmaAndLeavesItsNeighbourAlone) {
  const Tensor target = context_.upload(Array::zeros(DataType::Int8, {64}));
  target.narrow(0, 0, 35).copy_(counting({35}));
  EXPECT_EQ(context_.statistics().dma_operations, 1);
  EXPECT_EQ(context_.statistics().kernel_operations, 1);
  EXPECT_THAT(codes(target.narrow(0, 33, 4)), ElementsAre(33, 34, 0, 0));
}

TEST_F(Tensors, AQuantizedCloneIsWrittenAndIntReprIsASnapshot) {
  const Tensor x = counting({2, 2}, affine(0.5F, 1));
  const Tensor clone = x.t().clone();
  EXPECT_EQ(clone.strides(), x.t().strides());
  x.int_repr().fill_(9);
  EXPECT_THAT(codes(x), ElementsAre(0, 1, 2, 3));
  x.with_quantizer({}).fill_(9);
  EXPECT_THAT(codes(x), Each(9));
  EXPECT_THAT(codes(clone), ElementsAre(0, 2, 1, 3));
}

TEST_F(Tensors, TheDeviceKnowsEachLiveDescriptor) {
  const Memory& memory = context_.device().memory();
  std::optional<Tensor> view;
  {
    const Tensor x = context_.empty_strided({2, 3}, {1, 4}, DataType::Int16, {}, "x");
    EXPECT_THAT(x.descriptor().padded_shape, ElementsAre(3, 2));
    EXPECT_THAT(x.descriptor().strides, ElementsAre(4, 1));
    EXPECT_EQ(x.descriptor().range.size(), 20);
    EXPECT_TRUE(x.matches_descriptor());
    EXPECT_FALSE(x.t().matches_descriptor());
    EXPECT_FALSE(x.select(0, 0).overlaps(x.select(0, 1)));
    EXPECT_TRUE(x.select(0, 0).overlaps(x.select(1, 2)));
    view = x.select(1, 1);
  }
  EXPECT_EQ(memory.descriptor_at(view->descriptor().range.begin)->name, "x");
  view.reset();
  EXPECT_TRUE(memory.descriptors().empty());
}

TEST_F(Tensors, MemoryIsAlignedReusedAndPoisoned) {
  const Tensor first = counting({3});
  const std::uint64_t address = counting({50}).descriptor().range.begin;
  const Tensor again = context_.empty({50}, DataType::UInt8);
  EXPECT_EQ(again.descriptor().range.begin, address);
  EXPECT_EQ(address % 16, 0);
  EXPECT_GE(address, first.descriptor().range.end + 16);
  EXPECT_THAT(codes(again), Each(Memory::kPoisonByte));
}

TEST_F(Tensors, FreedNeighboursMergeAndChunksAreGivenBack) {
  {
    std::vector<std::optional<Tensor>> tensors(40);
    for (auto& tensor : tensors) tensor = context_.empty({30000}, DataType::Int8);
    for (std::size_t i = 0; i < tensors.size(); i += 2) tensors[i].reset();
  }
  EXPECT_EQ(context_.device().memory().mapped_bytes(), TensorHeap::kChunkBytes);
  const Tensor large = context_.empty({TensorHeap::kChunkBytes - 16}, DataType::Int8);
  EXPECT_EQ(context_.statistics().reserved_bytes, TensorHeap::kChunkBytes);
}

TEST_F(Tensors, RunningOutOfMemoryNamesTheTensor) {
  context_.device().memory().set_limit(5000);
  const Tensor kept = counting({3000});
  EXPECT_REFUSED(context_.empty({3000}, DataType::Int8, {}, "second"),
                 "out of device memory: 'second' needs 3000 bytes");
  EXPECT_REFUSED(context_.empty({1 << 30, 1 << 20}, DataType::Int8), "out of device memory");
  EXPECT_EQ(kept.download(), ramp({3000}));
}

TEST_F(Tensors, AHundredThousandOperationsLeaveMemoryFlat) {
  const Tensor x = counting({4, 6}, affine(1));
  const auto run = [&](int operations) {
    for (int i = 0; i < operations / 5; ++i) {
      x.narrow(1, 0, 1 + i % 6).t().unsqueeze(0).clone().empty_like();
    }
    return std::pair(context_.device().memory().mapped_bytes(), mallinfo2().uordblks);
  };
  const auto [device_before, host_before] = run(1000);
  const auto [device_after, host_after] = run(100'000);
  EXPECT_EQ(device_after, device_before);
  EXPECT_LT(host_after, host_before + 65536);
  EXPECT_EQ(context_.device().memory().descriptors().size(), 1);
}

TEST_F(Tensors, TvmCodesKeepMergeAndSplit) {
  const Tensor x = counting({2, 3, 4});
  EXPECT_THAT(x.reshape_tvm({4, 0, 2}).shape(), ElementsAre(4, 3, 2));
  EXPECT_THAT(x.reshape_tvm({6, 1, -1}).shape(), ElementsAre(6, 1, 4));
  EXPECT_THAT(x.reshape_tvm({2, -2, 1}).shape(), ElementsAre(2, 3, 4, 1));
  EXPECT_THAT(x.reshape_tvm({0, -3}).shape(), ElementsAre(2, 12));
  EXPECT_THAT(x.reshape_tvm({-4, 1, 2, -2}).shape(), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(x.reshape_tvm({2, -4, -1, 3, -2}).shape(), ElementsAre(2, 1, 3, 4));
  EXPECT_REFUSED(x.reshape_tvm({-3, -3}), "more dims");
  EXPECT_REFUSED(x.reshape_tvm({-4, 2}), "two sizes");
  EXPECT_REFUSED(x.reshape_tvm({-4, 3, -1, -2}), "does not fit");
  EXPECT_REFUSED(x.reshape_tvm({-5}), "below -4");
}

TEST_F(Tensors, PerChannelScalesFollowTheirDimension) {
  const Tensor x = counting({2, 3, 2}, three_channels(-2));
  EXPECT_EQ(x.permute({1, 2, 0}).quantizer(), three_channels(0));
  EXPECT_EQ(x.select(0, 1).quantizer(), three_channels(0));
  EXPECT_EQ(x.select(2, 1).quantizer(), three_channels(1));
  EXPECT_EQ(x.select(1, 2).quantizer(), affine(4, 2));
  EXPECT_EQ(x.unsqueeze(1).quantizer(), three_channels(2));
  EXPECT_EQ(x.expand({5, 2, 3, 2}).quantizer(), three_channels(2));
  EXPECT_EQ(x.view({1, 2, 3, 2, 1}).quantizer(), three_channels(2));
  EXPECT_EQ(x.slice(1, 0, 3, 2).quantizer(), Quantizer::per_channel({1, 4}, {0, 2}, 1));
  EXPECT_EQ(x.flip({1}).quantizer(), Quantizer::per_channel({4, 2, 1}, {2, 1, 0}, 1));
  EXPECT_EQ(x.narrow(1, 1, 1).expand({2, 2, 2}).quantizer(),
            Quantizer::per_channel({2, 2}, {1, 1}, 1));
  EXPECT_TRUE(x.narrow(1, 0, 0).dequantize().bytes.empty());
  EXPECT_EQ(x.transpose(0, 1).contiguous().dequantize().real(8), (4 - 2) * 4);
  EXPECT_REFUSED(x.view({3, 4}), "per-channel");
  EXPECT_REFUSED(x.transpose(0, 2).ravel(), "per-channel");
  EXPECT_REFUSED(x.as_strided({2}, {1}), "per-channel");
  EXPECT_REFUSED(x.narrow(1, 0, 1).squeeze(), "per-channel");
}

TEST_F(Tensors, CopyHandsOverAQuantizerOnlyIfNoViewWouldDisagree) {
  const Tensor target = context_.empty({2, 3}, DataType::Int8, affine(1));
  const Tensor row = target.select(0, 1);
  const Tensor source = counting({3}, affine(0.5F, 1));
  EXPECT_REFUSED(row.copy_(source), "the rest");
  target.copy_(source);
  EXPECT_EQ(target.quantizer(), source.quantizer());
  EXPECT_EQ(row.dequantize(), source.dequantize());
  row.copy_(source);

  const Tensor channels = counting({2, 3}, Quantizer::per_channel({1, 1}, {0, 0}, 0));
  const Tensor other = counting({3}, three_channels(0));
  EXPECT_REFUSED(channels.view({2, 3}).copy_(other), "other views");
  channels.copy_(other);
  EXPECT_EQ(channels.quantizer(), three_channels(1));

  EXPECT_REFUSED(other.copy_(source), "scheme");
  EXPECT_REFUSED(target.copy_(counting({3}, affine(1), DataType::UInt8)), "one type");
  EXPECT_REFUSED(counting({3}).copy_(source), "only the source is quantized");
}

TEST_F(Tensors, CopyReadsAnOverlappingSourceFirst) {
  const Tensor x = counting({5});
  x.slice(0, 1).copy_(x.slice(0, 0, -1));
  EXPECT_THAT(codes(x), ElementsAre(0, 0, 1, 2, 3));
  EXPECT_REFUSED(x.as_strided({2, 2}, {1, 1}).copy_(counting({2, 2})), "share memory");
  EXPECT_REFUSED(x.expand({2, 5}).fill_(0), "share memory");
  EXPECT_REFUSED(x.copy_(counting({1, 5})), "broadcast");
  // These strides interleave, but no two elements meet.
  counting({8}).as_strided({3, 2}, {2, 3}).copy_(counting({2}));
}

TEST_F(Tensors, RealsAreQuantizedWithTiesToEvenBeforeTheZeroPoint) {
  const std::vector<float> reals = {0.5F, 1.5F, -2.5F, 1e30F, -HUGE_VALF};
  const Tensor x = context_.empty({5, 2}, DataType::Int8, affine(1, 1));
  x.t().copy_(Array::from_floats({5}, reals));
  EXPECT_THAT(codes(x.select(1, 1)), ElementsAre(1, 3, -1, 127, -128));
  EXPECT_EQ(x.dequantize().real(8), -129);

  const Array nan = Array::from_floats({1}, std::vector{NAN});
  EXPECT_REFUSED(x.copy_(nan), "NaN");
  EXPECT_REFUSED(context_.upload(nan), "not float32");
  EXPECT_REFUSED(counting({1}).copy_(nan), "no quantizer");
}

TEST_F(Tensors, ABlockedFormatAllowsOnlyViewsThatItCanExpress) {
  const Tensor linear = counting({1, 2, 3, 20}, affine(1, -1));
  const Tensor bricks = linear.to_format(StorageFormat::Nhcwb16);
  EXPECT_THAT(bricks.descriptor().padded_shape, ElementsAre(1, 2, 2, 3, 16));
  EXPECT_TRUE(bricks.matches_descriptor());
  EXPECT_FALSE(bricks.is_contiguous());
  EXPECT_TRUE(bricks.to_format(StorageFormat::Nhcwb16).aliases(bricks));
  EXPECT_EQ(bricks.clone().physical().download(), bricks.physical().download());
  EXPECT_EQ(codes(bricks.slice(3, 16).transpose(1, 3)), codes(linear.slice(3, 16).transpose(1, 3)));
  EXPECT_EQ(codes(bricks.select(3, 17).ravel()), codes(linear.select(3, 17)));
  EXPECT_EQ(codes(bricks.flip({2})), codes(linear.flip({2})));
  bricks.select(1, 0).fill_(7);
  EXPECT_THAT(codes(bricks.contiguous().narrow(1, 0, 1)), Each(7));

  EXPECT_REFUSED(bricks.slice(3, 1), "blocks of 16");
  EXPECT_REFUSED(bricks.reshape({-1}), "blocked format");
  EXPECT_REFUSED(bricks.ravel(), "blocked format");
  EXPECT_REFUSED(bricks.as_strided({1}, {1}), "blocked format");
  EXPECT_REFUSED(bricks.transpose(1, 3).clone(), "no blocked format");
  EXPECT_REFUSED(linear.select(0, 0).to_format(StorageFormat::FractalZ), "rank 4");
  EXPECT_REFUSED(linear.to_format(StorageFormat::Nchwc, 0), "block 0");
}

TEST_F(Tensors, ImpossibleGeometryAndQuantizersAreRefused) {
  constexpr std::int64_t kHuge = std::int64_t{1} << 62;
  const Tensor x = counting({2, 3});
  EXPECT_REFUSED(context_.empty({kHuge, 4}, DataType::Int8), "overflows");
  EXPECT_REFUSED(context_.empty({0, kHuge, kHuge}, DataType::Int8), "overflows");
  EXPECT_REFUSED(context_.empty({-1}, DataType::Int8), "negative");
  EXPECT_REFUSED(context_.empty(Shape(9, 1), DataType::Int8), "limit is 8");
  EXPECT_REFUSED(context_.empty_strided({2}, {-1}, DataType::Int8), "strides");
  EXPECT_REFUSED(context_.upload({DataType::Int8, {4}, {1, 2}}), "takes 4 bytes");
  EXPECT_REFUSED(x.slice(1, 0, 3, INT64_MAX), "overflows");
  EXPECT_REFUSED(x.slice(1, 2, 0, -1), "below 1");
  EXPECT_REFUSED(x.as_strided({2}, {1}, INT64_MAX), "overflows");
  EXPECT_REFUSED(x.as_strided({2}, {1}, -1), "negative");
  EXPECT_REFUSED(x.narrow(1, INT64_MIN, INT64_MAX), "do not fit");
  EXPECT_REFUSED(x.expand({-1, 2, 3}), "cannot become");
  EXPECT_REFUSED(x.expand({kHuge >> 10, 2, 3}).download(), "limit");
  EXPECT_REFUSED(x.flip({0, -2}), "repeats");
  EXPECT_REFUSED(x.int_repr(), "no quantizer");
  EXPECT_REFUSED(x.fill_(128), "outside int8");
  EXPECT_REFUSED(x.copy_(Context(make_fast_device(NpuConfig())).upload(ramp({3}))),
                 "another context");
  for (const float scale : {0.0F, -1.0F, NAN, HUGE_VALF}) EXPECT_REFUSED(affine(scale), "scale");
  EXPECT_REFUSED(x.with_quantizer(affine(1, 128)), "zero point 128");
  EXPECT_REFUSED(x.with_quantizer(three_channels(2)), "axis 2");
  EXPECT_REFUSED(x.with_quantizer(three_channels(0)), "3 scales");
}

}  // namespace npusim::driver::tensor_test
