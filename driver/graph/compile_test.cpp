// Capture, fusions and planning. Each graph must give the bytes that the tensor calls gave.
#include <npusim/model/stream.h>

#include "driver/graph/test_support.h"

namespace npusim::driver::graph::compile_test {

using test::CapturedFunction;
using test::mentions;
using test::refusal_of;
using test::seeded_codes;
using test::seeded_weights;
using ::testing::ElementsAre;
using Tensors = std::vector<Tensor>;

const Shape kImage = {1, 6, 7, 32};

Tensor conv(const Tensor& x, unsigned seed = 2, std::int64_t channels = 32) {
  return conv2d(x, seeded_weights({channels, 3, 3, x.size(3)}, seed), {.padding = {1, 1, 1, 1}});
}
Tensor relu(const Tensor& x) { return identity(x, {.clamp = Clamp::relu()}); }

std::vector<KernelOperation> kernels_of(const Model& model) {
  std::vector<KernelOperation> kernels;
  for (const Command& command : decode_stream(model.config, model.streams[0].words)) {
    if (const auto* op = std::get_if<KernelOperation>(&command)) kernels.push_back(*op);
  }
  return kernels;
}

// The first word of each operation that is left after fusion.
std::vector<std::string> fused_work(const CapturedFunction::Function& function,
                                    DataType type = DataType::Int8) {
  std::vector<std::string> kinds;
  for (const PlannedOperation& operation :
       CapturedFunction(kImage, function, type).compile_exactly().operations) {
    kinds.push_back(operation.workload.substr(0, operation.workload.find(' ')));
  }
  return kinds;
}

TEST(Fusions, ActivationsAndTablesJoinTheOperationBefore) {
  EXPECT_THAT(fused_work([](const Tensor& x) { return Tensors{relu(conv(x))}; }),
              ElementsAre("conv"));
  EXPECT_THAT(fused_work([](const Tensor& x) {
                return Tensors{tanh(relu(linear(x, seeded_weights({9, 32}, 3))))};
              }),
              ElementsAre("conv"));
  EXPECT_THAT(fused_work([](const Tensor& x) {
                return Tensors{sigmoid(max_pool2d(x, {2, 2}))};
              }),
              ElementsAre("max-pool"));
  EXPECT_THAT(fused_work([](const Tensor& x) { return Tensors{hard_swish(mul(x, x))}; }),
              ElementsAre("mul"));
}

TEST(Fusions, ClampsThatDoNotMeetStillCompose) {
  EXPECT_THAT(fused_work([](const Tensor& x) {
                return Tensors{identity(relu(add(x, x)), {.clamp = {.max = -1}})};
              }),
              ElementsAre("add"));
}

TEST(Fusions, TablesCompose) {
  for (const DataType type : {DataType::Int8, DataType::UInt8}) {
    const auto chain = [](const Tensor& x) { return Tensors{sigmoid(relu(tanh(hard_swish(x))))}; };
    EXPECT_EQ(fused_work(chain, type).size(), 1U);
  }
}

TEST(Fusions, ARequantizeJoinsAsATableIfItHasOnly256Results) {
  const auto rescaled = [](const Tensor& x) {
    return Tensors{identity(
        add(x, x), {.quantizer = Quantizer::per_tensor(0.06F, 0), .clamp = Clamp::relu6()})};
  };
  EXPECT_THAT(fused_work(rescaled), ElementsAre("add"));
  EXPECT_THAT(fused_work(rescaled, DataType::UInt8), ElementsAre("add"));
  EXPECT_THAT(fused_work(rescaled, DataType::Int16), ElementsAre("add", "average-pool"));
}

TEST(Fusions, AClampStaysApartFromA16BitTable) {
  const Output table = {.table = Array::from_integers(DataType::Int16, {513}, Shape(513, 77))};
  EXPECT_EQ(fused_work([&](const Tensor& x) { return Tensors{identity(relu(add(x, x)), table)}; },
                       DataType::Int16)
                .size(),
            2U);
}

TEST(Fusions, AValueWithAnotherUserIsKept) {
  EXPECT_THAT(fused_work([](const Tensor& x) {
                const Tensor y = conv(x);
                return Tensors{relu(y), y};
              }),
              ElementsAre("conv", "average-pool"));
}

TEST(Fusions, OnlyZeroPaddingOfRowsAndColumnsJoinsAConvolution) {
  const auto pads_left = [](const Shape& before, float value) {
    const CapturedFunction net(kImage, [&](const Tensor& x) {
      const Tensor padded = pad(x, before, {0, 1, 0, 0}, value);
      return Tensors{
          conv2d(padded, seeded_weights({8, 3, 3, padded.size(3)}, 2), {.stride = {2, 2}})};
    });
    return net.compile_exactly().graph.count(CallKind::Pad);
  };
  EXPECT_EQ(pads_left({0, 2, 1, 0}, 0), 0);
  EXPECT_EQ(pads_left({0, 2, 1, 0}, 1), 1);
  EXPECT_EQ(pads_left({0, 2, 1, 1}, 0), 1);
  EXPECT_EQ(pads_left({0, 3, 1, 0}, 0), 1);
}

TEST(Fusions, ViewsSlicesAndConcatenationsBecomeAddresses) {
  EXPECT_THAT(fused_work([](const Tensor& x) {
                const Tensor part =
                    x.slice(1, 1, 6, 2).transpose(1, 2).contiguous().narrow(3, 3, 20);
                return Tensors{conv(part).reshape({21, 32})};
              }),
              ElementsAre("conv"));
  EXPECT_THAT(fused_work([](const Tensor& x) {
                const Tensor skip = conv(x);
                const Tensor inner = concat({conv(skip, 3, 5), skip}, 3);
                return Tensors{conv(concat({inner, conv(x, 4, 7)}, -1), 5)};
              }),
              ElementsAre("conv", "conv", "conv", "conv"));
}

TEST(Fusions, IdentitiesVanish) {
  const CapturedFunction net(kImage, [](const Tensor& x) {
    const Tensor same = concat({pad(identity(x.clone()), Shape(4), Shape(4))}, 0);
    return Tensors{conv(same.transpose(1, 2).contiguous().transpose(1, 2))};
  });
  EXPECT_EQ(net.compile_exactly().graph.size(), 2);
  EXPECT_GT(compile(net.graph, {.fuse = false}).graph.size(), 6);
}

TEST(Capture, FollowsWritesIntoViews) {
  const CapturedFunction net({4, 6}, [](const Tensor& x) {
    const Tensor y = add(x, x);
    const Tensor before = y.clone();
    y.slice(1, 0, 6, 2).copy_(x.narrow(1, 1, 3).flip({0}));
    y.select(0, 2).fill_(9);
    const Tensor state = x.context().upload(seeded_codes({4, 6}, 5), x.quantizer());
    sub(x.narrow(0, 0, 2), y.narrow(0, 1, 2), {.into = state.narrow(0, 1, 2)});
    x.narrow(0, 0, 3).copy_(x.narrow(0, 1, 3));
    return Tensors{mul(y, before), state.t(), x};
  });
  EXPECT_GT(net.compile_exactly().graph.count(NodeKind::Assemble), 0);
}

TEST(Capture, TakesKernelsOfSeveralCallsAndBlockedFormats) {
  const CapturedFunction net({1, 20, 5, 7}, [](const Tensor& x) {
    const Tensor weights =
        x.context().upload(seeded_codes({24, 20, 3, 3}, 2), Quantizer::per_tensor(0.001F, 0));
    const Tensor blocked = conv2d_nchwc(x.to_format(StorageFormat::Nchwc), weights, {});
    const Tensor rows = x.view({20, 35});
    return Tensors{blocked,
                   blocked.physical(),
                   adaptive_avg_pool2d(x, {3, 2}),
                   embedding_bag(rows, {1, 7, 7, 19}, {0, 3, 3}),
                   matmul(rows, rows.t()),
                   interaction({rows.narrow(0, 0, 2), rows.narrow(0, 2, 2), rows.narrow(0, 9, 2)}),
                   mean(x, {1, 3})};
  });
  for (const NpuConfig& npu : NpuConfig::all()) net.compile_exactly({npu});
}

TEST(Capture, OutputsMayRepeatBeEmptyOrBeNoResultAtAll) {
  const CapturedFunction net({2, 8}, [](const Tensor& x) {
    const Tensor y = relu(x);
    return Tensors{y,
                   y,
                   x,
                   y.narrow(0, 0, 0),
                   y.with_quantizer(Quantizer::per_tensor(2, 0)),
                   x.context().upload(seeded_codes({3}, 4))};
  });
  const Model model = net.compile_exactly().model;
  EXPECT_EQ(model.tensors[model.outputs[4]].quantization.scale(), 2);
}

TEST(Capture, RefusesWhatAGraphCannotHoldAndStopsRecording) {
  const Context context(make_fast_device({}));
  const Tensor x = context.upload(seeded_codes({16}, 1), {}, "x");
  const TensorFunction uploads = [](const Tensors& inputs) {
    inputs[0].copy_(seeded_codes({16}, 2));
    return inputs;
  };
  EXPECT_THAT(refusal_of([&] { capture({x}, uploads); }), mentions("upload", "'x'"));
  EXPECT_THAT(refusal_of([&] {
                capture({x, x.narrow(0, 3, 2)}, uploads);
              }),
              mentions("input 1 shares"));
  EXPECT_EQ(context.set_recorder(nullptr), nullptr);
}

TEST(Planning, TheArenaReusesDeadTensors) {
  const CapturedFunction net(kImage, [](const Tensor& x) {
    Tensor y = x;
    for (unsigned layer = 0; layer < 6; ++layer) y = conv(y, layer);
    return Tensors{y};
  });
  const Model model = net.compile_exactly({.weight_buffer_bytes = 0}).model;
  EXPECT_EQ(model.arena_bytes(), 2U * element_count(kImage));
}

TEST(Planning, IntermediatesAreBricksAndWeightsComeFromDoubleBuffers) {
  const CapturedFunction net(kImage,
                             [](const Tensor& x) { return Tensors{conv(conv(x, 2, 24), 3, 16)}; });
  const std::vector<KernelOperation> kernels = kernels_of(net.compile_exactly().model);
  EXPECT_EQ(kernels.front().ifm.layout, Layout::Nhwc);
  EXPECT_EQ(kernels.back().ifm.layout, Layout::Nhcwb16);
  EXPECT_EQ(kernels.back().ofm.layout, Layout::Nhwc);
  EXPECT_EQ(kernels[0].weights[0].region.index, kArenaRegion);
  EXPECT_GE(kernels[1].scales[0].offset,
            kernels[0].weights[0].offset + kernels[0].weights[0].bytes);

  const KernelOperation on_u65 =
      kernels_of(net.compile_exactly({NpuConfig::from_name("u65-512")}).model).front();
  EXPECT_EQ(on_u65.ofm.region.index, kFastScratchRegion);
  EXPECT_EQ(on_u65.weights[1].region.index, kFastScratchRegion);
  const Model in_sram = compile(net.graph, {.memory_mode = MemoryMode::SramOnly}).model;
  EXPECT_EQ(kernels_of(in_sram).front().weights[0].region.index, kConstantsRegion);
  EXPECT_THAT(refusal_of([&] { compile(net.graph, {.memory_mode = MemoryMode::DedicatedSram}); }),
              mentions("U55 only reads"));
}

TEST(Planning, ALimitOfTheHardwareIsNamedWithItsNode) {
  Graph graph;
  EXPECT_THAT(refusal_of([&] { compile(graph); }), mentions("no output"));
  const NodeId x = graph.add_input(DataType::Int8, {1, 300, 1, 1});
  graph.add_output(
      graph.add_call({.kind = CallKind::AveragePool, .inputs = {{}}, .kernel = {300, 1}}, {x},
                     DataType::Int8, {1, 1, 1, 1}, "tall"));
  EXPECT_THAT(refusal_of([&] { compile(graph); }), mentions("'tall'", "256"));
}

std::vector<Array> golden_tensors(const std::string& prefix) {
  std::vector<Array> arrays;
  for (std::string path;
       std::filesystem::exists(path = prefix + std::to_string(arrays.size()) + ".npy");) {
    arrays.push_back(read_npy(path));
  }
  return arrays;
}

// The expected outputs are those of TFLite's reference kernels.
TEST(Import, EveryGoldenModelThatImportsIsExactThroughVelasFormat) {
  int imported = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(test::golden(""))) {
    if (entry.path().filename() != "model.tflite") continue;
    const std::string folder = entry.path().parent_path();
    SCOPED_TRACE(folder);
    Graph graph;
    try {
      graph = import_tflite(entry.path().string());
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), ::testing::ContainsRegex("unsupported operator|only int8"));
      continue;
    }
    const std::vector<Array> expected = golden_tensors(folder + "/expected");
    for (const bool fuse : {false, true}) {
      const NpuConfig& npu = NpuConfig::all()[(folder.size() + fuse) % NpuConfig::all().size()];
      const Model model = compile(graph, {.npu = npu, .fuse = fuse}).model;
      const std::vector<Array> outputs = test::sanitized_outputs(
          parse_model(to_vela_raw(model), "ours"), golden_tensors(folder + "/input"));
      ASSERT_EQ(outputs.size(), expected.size());
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        EXPECT_TRUE(outputs[i].bytes == expected[i].bytes) << npu.name() << " fuse " << fuse;
      }
    }
    ++imported;
  }
  EXPECT_GE(imported, 40);
}

TEST(Import, ADamagedOperatorIsRefusedByName) {
  const tflite::Graph good = tflite::load(test::golden("operators/conv3x3_int8/model.tflite"));
  const auto refusal = [&](const std::function<void(tflite::Graph&, tflite::Operator&)>& spoil) {
    tflite::Graph source = good;
    spoil(source, source.operators[0]);
    return refusal_of([&] { import_tflite(source); });
  };
  EXPECT_THAT(refusal([](auto&, auto& op) { op.options.scalars["stride_h"] = 0; }),
              mentions("operator 0 (CONV_2D)", "positive"));
  EXPECT_THAT(refusal([](auto&, auto& op) { op.options.scalars["fused_activation_function"] = 4; }),
              mentions("activation 4"));
  EXPECT_THAT(refusal([](auto&, auto& op) { op.inputs.resize(1); }), mentions("no input 1"));
  EXPECT_THAT(refusal([](auto& g, auto& op) { g.tensors[op.inputs[1]].data = {}; }),
              mentions("must be a constant"));
  EXPECT_THAT(refusal([](auto& g, auto& op) { g.tensors[op.outputs[0]].shape[1] += 1; }),
              mentions("does not give its output"));
  EXPECT_THAT(refusal([](auto& g, auto& op) { g.tensors[op.outputs[0]].shape[3] += 1; }),
              mentions("do not give shape"));
  EXPECT_THAT(refusal([](auto& g, auto& op) { g.tensors[op.outputs[0]].quantization = {}; }),
              mentions("one scale"));
  EXPECT_THAT(refusal([](auto& g, auto&) { g.inputs.clear(); }),
              mentions("before anything writes"));
}

}  // namespace npusim::driver::graph::compile_test
