// How the kernels are called. Their arithmetic is tested in conformance/suites.
#include <npusim/driver/command_builder.h>
#include <npusim/driver/kernels.h>

#include "driver/lowering/filter_cache.h"
#include "driver/tensor/tensor_fixture.h"

namespace npusim::driver::kernels_test {

using testing::ElementsAre;
using Kernels = TensorFixture;
using UserOperations = TensorFixture;

TEST_F(Kernels, EachIsOneStreamOnTheDevice) {
  const Tensor x = counting({1, 4, 4, 2}, affine(0.5F));
  const Tensor rows = x.view({16, 2});
  const Weights taps(ramp({2, 1, 1, 2}), affine(0.5F));
  const Weights matrix(ramp({2, 2}), affine(0.5F));
  const std::vector<std::function<Tensor()>> kernels = {
      [&] { return identity(x); },
      [&] { return tanh(x); },
      [&] { return leaky_relu(x, 0.1F); },
      [&] { return reshape(x, {-1}); },
      [&] {
        return strided_slice(x, {{}, {.step = -2}});
      },
      [&] {
        return concat({x, x}, 1);
      },
      [&] {
        return pad(rows, {1, 0}, {0, 1});
      },
      [&] { return conv2d(x, taps); },
      [&] {
        return Mlp({{matrix}, {matrix}})(rows);
      },
      [&] { return matmul(rows.t(), rows); },
      [&] {
        return max_pool2d(x, {2, 2});
      },
      [&] {
        return adaptive_avg_pool2d(x, {3, 3});
      },
      [&] { return mean(x, {1}); },
      [&] { return add(x, x); },
      [&] {
        return embedding_bag(rows, {1, 5, 2}, {0, 1});
      },
      [&] {
        return interaction({rows, rows});
      }};
  std::uint64_t streams = 0;
  for (const auto& kernel : kernels) {
    const std::uint64_t before = commands();
    EXPECT_FALSE(kernel().aliases(x));
    EXPECT_GT(commands(), before);
    EXPECT_EQ(context_.statistics().streams, ++streams);
  }
  EXPECT_EQ(context_.statistics().downloaded_bytes, 0);
  EXPECT_EQ(context_.statistics().live_storages, 1);
  identity(x.narrow(0, 0, 0));
  EXPECT_EQ(context_.statistics().streams, streams);
}

TEST_F(Kernels, ATransposedOrChannelsLastInputIsNotReadAsContiguous) {
  const Tensor nchw = counting({1, 2, 2, 3});
  const Tensor first_minus_second =
      context_.upload(Array::from_integers(DataType::Int8, {1, 1, 1, 2}, Codes{2, -1}));
  for (const Tensor& x : {nchw, nchw.contiguous(MemoryFormat::ChannelsLast)}) {
    const Tensor nhwc = x.permute({0, 2, 3, 1});
    EXPECT_THAT(codes(conv2d(nhwc, first_minus_second, {})), ElementsAre(-6, -5, -4, -3, -2, -1));
    EXPECT_THAT(codes(conv2d(nhwc.transpose(1, 2), first_minus_second, {})),
                ElementsAre(-6, -3, -5, -2, -4, -1));
  }
  EXPECT_REFUSED(conv2d(nchw, first_minus_second, {}), "if x is NCHW");
}

TEST_F(Kernels, ReluClampsAtTheZeroPoint) {
  const Tensor x = counting({3, 1}, affine(1, 1));
  EXPECT_THAT(codes(linear_relu(x, counting({2, 1}), {}, {affine(0.5F, -20)})),
              ElementsAre(-20, -20, -20, -20, -20, -18));
}

TEST_F(Kernels, WeightsKeepTheirHardwareForm) {
  Call call = {
      .kind = CallKind::Linear, .inputs = {{}}, .weights = Weights(ramp({4, 4}), affine(1))};
  const Filter first = FilterCache::filters(call, DataType::Int8, DataType::Int8, 1).front();
  EXPECT_EQ(FilterCache::filters(call, DataType::Int8, DataType::Int8, 1).front().weights().data(),
            first.weights().data());
  call.output.scale = 2;
  EXPECT_NE(
      FilterCache::filters(call, DataType::Int8, DataType::Int8, 1).front().channels()[0].scale,
      first.channels()[0].scale);
}

TEST_F(Kernels, BlocksOf16ChannelsNeedNoRepacking) {
  const Tensor x = counting({1, 32, 4, 4}).to_format(StorageFormat::Nchwc);
  const Tensor weights = counting({32, 32, 3, 3});
  const std::uint64_t before = commands();
  const Tensor y = conv2d_nchwc(x, weights, {});
  EXPECT_EQ(commands(), before + 1);
  EXPECT_EQ(y.descriptor().format, StorageFormat::Nchwc);
  EXPECT_THAT(y.descriptor().padded_shape, ElementsAre(1, 2, 2, 2, 16));
}

TEST_F(Kernels, MovingInt32NeedsNoArithmetic) {
  const Tensor x = counting({2}, {}, DataType::Int32);
  EXPECT_THAT(codes(pad(concat({x, strided_slice(x, {{.step = -1}})}, 0), {0}, {1}, 70000)),
              ElementsAre(0, 1, 1, 0, 70000));
  EXPECT_REFUSED(tanh(x), "not int32");
}

TEST_F(Kernels, BadOperandsAndOutputsAreRefused) {
  const Tensor x = counting({1, 4, 4, 2}, affine(0.5F));
  const Tensor wide = counting({4}, affine(1), DataType::Int16);
  const Tensor channels = x.with_quantizer(Quantizer::per_channel({1, 2}, {0, 0}, 3));
  EXPECT_REFUSED(identity(channels), "per-channel");
  EXPECT_REFUSED(add(x, channels), "b has per-channel");
  EXPECT_REFUSED(add(x, wide), "one type");
  EXPECT_REFUSED(mul(x, counting({3})), "do not broadcast");
  EXPECT_REFUSED(identity(x, {.type = DataType::Float32}), "float32");
  EXPECT_REFUSED(identity(x, {affine(1, 300)}), "zero point 300");
  EXPECT_REFUSED(identity(wide.with_quantizer(affine(1, 5))), "zero point 0");
  EXPECT_REFUSED(identity(x, {affine(1e-20F)}), "multiplier");
  EXPECT_REFUSED(identity(x, {.clamp = {1, -1}}), "clamp");
  EXPECT_REFUSED(identity(x, {.table = ramp({255})}), "255 entries");
  EXPECT_REFUSED(identity(wide, {.table = ramp({256}, DataType::Int16)}), "513 points");
  EXPECT_REFUSED(identity(wide, {.clamp = Clamp::relu(), .table = ramp({513}, DataType::Int16)}),
                 "cannot follow a clamp");
  EXPECT_REFUSED(reshape(x, x.shape(), {.into = x}), "overlaps an input");
  EXPECT_REFUSED(identity(x, {.into = counting({2})}), "shape");
  EXPECT_REFUSED(identity(x, {.quantizer = affine(3), .into = x.empty_like()}), "quantizer");
  EXPECT_REFUSED(hard_swish(wide), "int8 or uint8");
  EXPECT_REFUSED(strided_slice(x, {{.step = 0}}), "step 0");
  EXPECT_REFUSED(concat({x, x.narrow(1, 0, 1)}, 2), "differ");
  EXPECT_REFUSED(pad(wide, {-1}, {0}), "0 or more");
  EXPECT_REFUSED(mean(x.narrow(1, 0, 0), {1}), "nothing to average");
  identity(x.select(3, 0), {.into = x.select(3, 1)});
}

TEST_F(Kernels, BadLayersAreRefused) {
  const Tensor x = counting({1, 4, 4, 2}, affine(0.5F));
  const Tensor taps = counting({2, 3, 3, 2}, affine(0.5F));
  const Tensor matrix = counting({3, 2});
  EXPECT_REFUSED(conv2d(x.unsqueeze(0), taps, {}), "rank 4 or 3");
  EXPECT_REFUSED(max_pool2d(x.unsqueeze(0), {2, 2}), "rank 4 or 3");
  EXPECT_REFUSED(conv2d(x, taps, {}, {.groups = 2}), "2 channels");
  EXPECT_REFUSED(conv2d(x, taps, {}, {.stride = {0, 1}}), "at least 1");
  EXPECT_REFUSED(conv2d(x, taps, {}, {.dilation = {2, 1}}), "spans 5");
  EXPECT_REFUSED(conv2d(x, taps, counting({2})), "int32[2]");
  EXPECT_REFUSED(conv2d(x, taps, counting({2}, affine(1), DataType::Int32)), "bias 0 has scale 1");
  EXPECT_REFUSED(conv2d_nchwc(x, taps, {}), "to_format");
  EXPECT_REFUSED(depthwise_conv2d(x, taps, {}), "[1, height");
  EXPECT_REFUSED(linear(x, matrix.t()), "rows of 3");
  EXPECT_REFUSED(linear(x, matrix.with_quantizer(Quantizer::per_channel({1, 2}, {0, 0}, 1))),
                 "output channels");
  EXPECT_REFUSED(linear(x, Weights(ramp({1, 2}), affine(1),
                                   Array::from_integers(DataType::Int64, {1}, Codes{1LL << 40}))),
                 "40");
  EXPECT_REFUSED(Mlp({{Weights(matrix)}, {Weights(matrix)}}), "layer 1 takes 2");
  EXPECT_REFUSED(matmul(matrix, matrix), "[..., k, columns]");
  EXPECT_REFUSED(matmul(counting({1, 65537}), counting({65537, 1})), "65536");
  EXPECT_REFUSED(avg_pool2d(x, {3, 3}, {.padding = {2, 0, 0, 0}}), "half");
  EXPECT_REFUSED(max_pool2d(counting({257, 1, 1}), {257, 1}), "256 rows");
  EXPECT_REFUSED(interaction({matrix, matrix.with_quantizer(affine(2))}), "quantizer");
}

TEST_F(Kernels, BadBagsAreRefused) {
  const Tensor table = counting({3, 2});
  EXPECT_REFUSED(embedding_bag(table, {0, 3}, {0}), "indices[1] is 3");
  EXPECT_REFUSED(embedding_bag(table, {-1}, {0}), "indices[0] is -1");
  EXPECT_REFUSED(embedding_bag(table, {0, 1}, {1}), "must be 0");
  EXPECT_REFUSED(embedding_bag(table, {0, 1}, {0, 3}), "offsets[1] is 3");
  EXPECT_REFUSED(embedding_bag(table, {0, 1}, {0, 2, 1}), "offsets[2] is 1");
  EXPECT_REFUSED(embedding_bag(table, {0}, {0}, {BagMode::Max, false, counting({1})}), "sum mode");
  EXPECT_THAT(codes(embedding_bag(table, {2, 1}, {0, 0, 2}, {.include_last_offset = true})),
              ElementsAre(0, 0, 6, 8));
}

TEST_F(Kernels, ARecorderSeesAcceptedCallsOnly) {
  struct Names : CallRecorder {
    void record(const Call& call, std::span<const Tensor>, const Tensor&) override {
      seen.push_back(to_string(call.kind));
    }
    std::vector<std::string_view> seen;
  } names;
  const Tensor x = counting({2, 2}, affine(1));
  context_.set_recorder(&names);
  EXPECT_REFUSED(add(x, x, {affine(1e-20F)}), "multiplier");
  sub(x.t(), x).t().ravel();
  EXPECT_EQ(context_.set_recorder(nullptr), &names);
  EXPECT_THAT(names.seen, ElementsAre("sub", "copy"));
}

TEST_F(UserOperations, RunInOrderInOneStream) {
  const Tensor x = counting({2, 2, 4}, affine(1, 8));
  const Tensor magnitudes = context_.empty({2, 2, 4}, DataType::Int8);
  const Tensor sums = context_.empty({2, 2}, DataType::Int32);
  const Tensor copied = context_.empty({4}, DataType::Int32);
  CommandBuilder builder(context_);
  builder.add(builder.task(OpKind::Abs, magnitudes, x));
  Task sum = builder.task(OpKind::ReduceSum, sums.unsqueeze(2), magnitudes);
  sum.operation.ofm_scale = scale_of(1.5);
  builder.add(sum);
  builder.dma(copied, sums);
  builder.copy(sums.t(), copied.view({2, 2}));
  EXPECT_EQ(commands(), 0);
  builder.submit();
  EXPECT_EQ(context_.statistics().streams, 1);
  EXPECT_THAT(codes(sums), ElementsAre(39, 9, 15, 33));
}

TEST_F(UserOperations, TakeFiltersAndTables) {
  const Tensor y = context_.empty({1, 2, 1}, DataType::UInt8);
  CommandBuilder builder(context_);
  Task conv = builder.task(OpKind::Conv, y, counting({1, 3, 1}));
  conv.operation.window.width = 2;
  conv.filter = Filter({1, 2, 1}, {10, 1}, {{.bias = 5}});
  conv.operation.activation.function = Activation::Function::Table;
  for (int code = 0; code < 256; ++code) conv.table.push_back(255 - code);
  builder.add(conv);
  builder.submit();
  EXPECT_THAT(codes(y), ElementsAre(255 - 6, 255 - 17));
}

TEST_F(UserOperations, AnAccessOutsideATensorNamesIt) {
  const Tensor x = context_.upload(ramp({4, 4, 2}), {}, "image");
  const Tensor y = context_.empty({4, 4, 2}, DataType::Int8, {}, "pooled");
  CommandBuilder builder(context_);
  Task pool = builder.task(OpKind::MaxPool, y, x);
  pool.operation.window.height = 2;
  EXPECT_REFUSED(builder.add(pool), "the IFM reaches bytes 0 to 40 of 'image', which has 32");
  pool.operation.window = {};
  pool.operation.ofm.stride_y *= 2;
  EXPECT_REFUSED(builder.add(pool), "'pooled'");
  EXPECT_REFUSED(builder.feature_map(x.transpose(1, 2)), "contiguous()");
  EXPECT_REFUSED(builder.feature_map(x.expand({2, 4, 4, 2})), "[height, width, depth]");
  EXPECT_REFUSED(builder.dma(y.view({32}).narrow(0, 0, 17), x.view({32}).narrow(0, 0, 17)), "16");
  EXPECT_REFUSED(scale_of(1e-12), "2^-32");
  builder.submit();
  EXPECT_EQ(context_.statistics().streams, 0);
}

}  // namespace npusim::driver::kernels_test
