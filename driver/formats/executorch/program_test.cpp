#include <gtest/gtest.h>
#include <npusim/driver/session.h>

#include <functional>

#include "driver/formats/executorch/test_program.h"
#include "driver/formats/test_support.h"

namespace npusim::driver::executorch_test {
namespace {

using test::golden;
using test::mentions;
using test::ProgramWriter;
using testing::ElementsAre;

Model residual(const std::string& npu = "u55-128") {
  return load_model(golden("formats/gated_residual/" + npu + ".npz"));
}

Array golden_array(const std::string& name) {
  return read_npy(golden("formats/gated_residual/" + name + ".npy"));
}

// A program that is one delegate.
void add_residual(ProgramWriter& writer, const Model& source = residual()) {
  writer.inputs = {writer.tensor(ProgramWriter::kInt8, golden_array("input0").shape, 0)};
  writer.outputs = {writer.tensor(ProgramWriter::kInt8, golden_array("expected0").shape, 1 << 15)};
  writer.delegate(source, {writer.inputs[0], writer.outputs[0]});
}

Model parsed(ProgramWriter& writer, const LoadOptions& options = {}) {
  return parse_program(writer.finish(), "m.pte", options);
}

std::string refusal(ProgramWriter& writer) {
  return test::refusal_of([&] { parsed(writer); });
}

Array output_of(const Model& model, const Array& input) {
  const auto device = make_fast_device(model.config);
  return Session(model, *device).run({&input, 1}).at(0);
}

void expect_golden_output(const Model& model) {
  EXPECT_EQ(output_of(model, golden_array("input0")), golden_array("expected0"));
}

TEST(ExecuTorch, RunsADelegateInlineInASegmentAndInTheOlderForm) {
  for (int form = 0; form < 3; ++form) {
    ProgramWriter writer;
    writer.in_segment = form == 1;
    if (form == 2) writer.backend = "ArmBackend";
    if (form == 2) writer.block_rank = 4;
    add_residual(writer);
    const Model model = parsed(writer);
    EXPECT_TRUE(model.notes.empty());
    EXPECT_EQ(model.lone_delegate, nullptr);
    EXPECT_EQ(model.arena_bytes(), residual().arena_bytes() + (1 << 16));
    expect_golden_output(model);
  }
}

TEST(ExecuTorch, FindsTheSizeOfFastScratchInTheStream) {
  ASSERT_GT(residual("u65-512").region_bytes[kFastScratchRegion], 0);
  ProgramWriter writer;
  add_residual(writer, residual("u65-512"));
  expect_golden_output(parsed(writer));
}

TEST(ExecuTorch, TakesTheMemoryModeFromTheCompileSpec) {
  const auto loaded = [](const std::string& flags) {
    ProgramWriter writer;
    writer.flags = flags;
    add_residual(writer);
    return parsed(writer);
  };
  EXPECT_EQ(loaded("--memory-mode=Sram_Only").memory_mode, MemoryMode::SramOnly);
  EXPECT_EQ(loaded("--memory-mode Dedicated_Sram_384KB --x").memory_mode,
            MemoryMode::DedicatedSram);
  EXPECT_EQ(loaded("--system-config=Mine").system_config, "Mine");
  EXPECT_THAT(loaded("--memory-mode=Mine").notes, ElementsAre(mentions("'Mine'")));
}

TEST(ExecuTorch, TakesChannelsLastTensorsInPyTorchsShape) {
  const auto channels_first = [](const Array& nhwc) {
    const Shape& shape = nhwc.shape;
    Array nchw = Array::zeros(nhwc.type, {shape[0], shape[3], shape[1], shape[2]});
    for (std::int64_t i = 0; i < nhwc.size(); ++i) {
      nchw.bytes[i % shape[3] * shape[1] * shape[2] + i / shape[3]] = nhwc.bytes[i];
    }
    return nchw;
  };
  const Array input = channels_first(golden_array("input0"));
  const Array expected = channels_first(golden_array("expected0"));
  ProgramWriter writer;
  writer.inputs = {writer.tensor(ProgramWriter::kInt8, input.shape, 0, {0, 2, 3, 1})};
  writer.outputs = {writer.tensor(ProgramWriter::kInt8, expected.shape, -1, {0, 2, 3, 1})};
  writer.delegate(residual(), {0, 1});
  const Bytes file = writer.finish();
  EXPECT_EQ(output_of(parse_program(file, "m.pte"), input), expected);
  expect_golden_output(parse_model(file, "m.pte"));
}

TEST(ExecuTorch, GivesTheLoneDelegateTheProgramsOrderAndScales) {
  const Model source = load_model(golden("formats/two_in_two_out/u55-128.npz"));
  ProgramWriter writer;
  std::vector<int> codes;
  std::vector<int> reals;
  for (const ModelTensor& tensor : source.tensors) {
    codes.push_back(writer.tensor(ProgramWriter::kInt8, tensor.shape));
    reals.push_back(writer.tensor(ProgramWriter::kFloat, tensor.shape));
  }
  for (const int i : {0, 1}) {
    writer.call("quantized_decomposed::quantize_per_tensor.out",
                {reals[i], writer.real(0.5), writer.integer(i), codes[i], codes[i]});
  }
  writer.delegate(source, codes);
  for (const int i : {2, 3}) {
    writer.call("quantized_decomposed::dequantize_per_tensor.out",
                {codes[i], writer.real(0.25), writer.integer(i), reals[i], reals[i]});
  }
  writer.inputs = {reals[1], reals[0]};
  writer.outputs = {reals[3], reals[2]};
  const Model alone = parse_model(writer.finish(), "m.pte");
  EXPECT_THAT(alone.notes, ElementsAre(mentions("quantized")));
  EXPECT_THAT(alone.inputs, ElementsAre(1, 0));
  EXPECT_THAT(alone.outputs, ElementsAre(3, 2));
  EXPECT_EQ(alone.tensors[3].name, "output0");
  EXPECT_EQ(alone.tensors[3].quantization, (tflite::Quantization{{0.25F}, {3}}));
}

TEST(ExecuTorch, AlsoTakesTheShapesThatVelaGaveADelegate) {
  const Array input = golden_array("input0");
  ProgramWriter writer;
  writer.inputs = {writer.tensor(ProgramWriter::kInt8, {input.size()})};
  writer.outputs = {writer.tensor(ProgramWriter::kInt8, golden_array("expected0").shape)};
  writer.delegate(residual(), {0, 1});
  const Model model = parsed(writer);
  EXPECT_THAT(model.tensors[model.inputs[0]].shape, ElementsAre(input.size()));
  ASSERT_NE(model.lone_delegate, nullptr);
  EXPECT_EQ(model.lone_delegate->tensors[0].shape.back(), input.shape.back());
  expect_golden_output(*model.lone_delegate);
}

TEST(ExecuTorch, ChoosesAMethod) {
  ProgramWriter writer;
  writer.outputs = {writer.integer(7)};
  writer.end_method("size");
  for (const char* name : {"encode", "decode"}) {
    add_residual(writer);
    writer.end_method(name);
  }
  const Bytes file = writer.finish();
  EXPECT_EQ(parse_program(file, "m.pte").method, "encode");
  EXPECT_THAT(parse_program(file, "m.pte").notes, ElementsAre(mentions("decode")));
  expect_golden_output(parse_program(file, "m.pte", {.method = "decode"}));
  EXPECT_THAT(test::refusal_of([&] { parse_program(file, "m.pte", {.method = "other"}); }),
              mentions("'other'", "'size', 'encode', 'decode'"));
}

TEST(ExecuTorch, FindsExternalWeightsBesideTheProgramOrWhereItIsTold) {
  const test::TemporaryFolder folder;
  const Model source = residual();
  ProgramWriter writer;
  writer.weights_key = "key";
  add_residual(writer, source);
  const std::string program = folder.write("m.pte", writer.finish());
  const auto refused = [&] { return test::refusal_of([&] { load_program(program); }); };
  EXPECT_THAT(refused(), mentions("none beside it"));
  Bytes data = ProgramWriter::external_file("key", source.streams[0].constants);
  expect_golden_output(load_program(program, {.external = {folder.write("far/w.ptd", data)}}));
  folder.write("other.ptd", ProgramWriter::external_file("other", data));
  EXPECT_THAT(refused(), mentions("not in", "other.ptd"));
  folder.write("w.ptd", Bytes(data.begin(), data.end() - 1));
  EXPECT_THAT(refused(), mentions("w.ptd", "cut off"));
  folder.write("w.ptd", data);
  expect_golden_output(load_program(program));
  data.back() ^= 1;
  folder.write("stale.ptd", data);
  EXPECT_THAT(refused(), mentions("different data", "stale.ptd"));
}

TEST(ExecuTorch, GivesADelegateItsOwnState) {
  ProgramWriter writer;
  writer.more_blocks = {{"persistent_size", {16, 0, 0, 0}}, {"persistent_init", Bytes(16, 9)}};
  add_residual(writer);
  const Model model = parsed(writer);
  const auto device = make_fast_device(model.config);
  Session session(model, *device);
  const Array input = golden_array("input0");
  session.run({&input, 1});
  Bytes state(16);
  device->memory().read(session.region_bases(0)[5], state);
  EXPECT_EQ(state, Bytes(16, 9));
  EXPECT_EQ(session.read_tensor(model.variables.at(0)).bytes, state);
}

TEST(ExecuTorch, LoadsWhatItCannotRun) {
  ProgramWriter writer;
  writer.backend = "XnnpackBackend";
  add_residual(writer);
  writer.call("mine::op.out", {1, 0, 0});
  const Model model = parsed(writer);
  EXPECT_EQ(model.graph.operators.at(0).name, "delegate::XnnpackBackend");
  EXPECT_EQ(model.graph.operators.at(1).name, "mine::op.out");
  EXPECT_EQ(model.graph.operators.at(1).arguments.size(), 1U);
}

TEST(ExecuTorch, NamesWhatIsWrongWithAProgram) {
  const auto refused = [](const std::function<void(ProgramWriter&)>& damage) {
    ProgramWriter writer;
    add_residual(writer);
    damage(writer);
    return refusal(writer);
  };
  using Writer = ProgramWriter;
  EXPECT_THAT(refused([](Writer& w) { w.outputs = {9}; }), mentions("value 9"));
  EXPECT_THAT(refused([](Writer& w) { w.planned_bytes = 1 << 15; }), mentions("planned buffer 1"));
  EXPECT_THAT(refused([](Writer& w) { w.planned_bytes = -1; }), mentions("1 GiB"));
  EXPECT_THAT(refused([](Writer& w) { w.jump_unless(w.flag(false), 7); }),
              mentions("instruction 7"));
  EXPECT_THAT(refused([](Writer& w) { w.outputs = {w.tensor(1, {4})}; }),
              mentions("nothing writes"));
  EXPECT_THAT(refused([](Writer& w) { w.inputs = {w.tensor(1, {-4})}; }), mentions("negative"));
  EXPECT_THAT(refused([](Writer& w) {
                w.inputs = {w.tensor(1, {2, 2}, 0, {1, 1})};
              }),
              mentions("dim order"));
  EXPECT_THAT(refused([](Writer& w) { w.move(0, w.tensor(1, {3})); }), mentions("another size"));
  EXPECT_THAT(refused([](Writer& w) { w.delegate(residual(), {0}); }),
              mentions("passes 1 tensors"));
  EXPECT_THAT(refused([](Writer& w) {
                w.delegate(residual(), {0, w.tensor(1, {3})});
              }),
              mentions("instruction 1", "int8 [3]"));
  EXPECT_THAT(refused([](Writer& w) {
                w.delegate(residual("u65-512"), {0, 1});
              }),
              mentions("earlier delegate"));
}

TEST(ExecuTorch, RefusesAFileThatIsCutAnywhere) {
  ProgramWriter writer;
  writer.in_segment = true;
  add_residual(writer);
  const Bytes file = writer.finish();
  for (std::size_t size = 1; size < file.size(); size += 61) {
    const Bytes cut(file.data(), file.data() + file.size() - size);
    EXPECT_THAT(test::refusal_of([&] { parse_program(cut, "m.pte"); }), mentions("cut off"))
        << size;
  }
}

}  // namespace
}  // namespace npusim::driver::executorch_test
