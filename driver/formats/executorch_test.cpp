#include <gtest/gtest.h>
#include <npusim/driver/session.h>
#include <pte_schema_generated.h>

#include "driver/formats/test_support.h"
#include "model/base/bytes.h"

namespace npusim::driver::executorch_test {
namespace {

namespace schema = pte_schema;
using test::golden;
using test::mentions;

// Wraps a stream of the golden suite as ExecuTorch's exporter does.
struct ProgramWriter {
  Model source = load_model(golden("formats/gated_residual/u55-128.npz"));
  std::string backend = "EthosUBackend";
  std::string cpu_operator;
  std::size_t rank = 6;
  int delegate_calls = 1;
  bool in_segment = false;

  std::vector<int> tensor_list(int index) const {
    const ModelTensor& tensor = source.tensors[index];
    std::vector<int> words(1 + rank - tensor.shape.size(), 1);
    words.insert(words.end(), tensor.shape.begin(), tensor.shape.end());
    words.insert(words.end(), {1, static_cast<int>(tensor.placement->offset), kArenaRegion});
    return words;
  }

  Bytes blocks() const {
    Bytes bytes;
    const auto add = [&](const std::string& name, ByteSpan data) {
      const std::size_t start = bytes.size();
      const auto size = static_cast<std::uint32_t>(data.size());
      bytes.resize(start + 32 + (size + 15) / 16 * 16);
      std::ranges::copy(name, &bytes[start]);
      std::memcpy(&bytes[start + 16], &size, 4);
      std::ranges::copy(data, bytes.data() + start + 32);
    };
    const NpuStream& stream = source.streams[0];
    std::vector<std::uint32_t> payload = {
        0x31504F43, 1, source.config.config_word(), 0x10066001,
        static_cast<std::uint32_t>(2 | stream.words.size() << 16)};
    payload.insert(payload.end(), stream.words.begin(), stream.words.end());
    add("vela_bin_stream", {});
    add("cmd_data", as_byte_span(payload));
    add("weight_data", stream.constants);
    add("scratch_size", as_byte_span(std::vector{static_cast<int>(source.arena_bytes())}));
    add("inputs", as_byte_span(tensor_list(source.inputs[0])));
    add("outputs", as_byte_span(tensor_list(source.outputs[0])));
    add("vela_end_stream", {});
    return bytes;
  }

  flatbuffers::Offset<schema::Plan> plan(flatbuffers::FlatBufferBuilder& builder) const {
    std::vector<flatbuffers::Offset<schema::Value>> values;
    for (const ModelTensor& tensor : source.tensors) {
      // Channels-last: the sizes are NCHW, and the order says how they lie in memory.
      const Shape& nhwc = tensor.shape;
      const Shape nchw = {nhwc[0], nhwc[3], nhwc[1], nhwc[2]};
      const std::vector<int> sizes(nchw.begin(), nchw.end());
      const std::vector<std::uint8_t> order = {0, 2, 3, 1};
      values.push_back(
          schema::CreateValue(builder, schema::ValueKind::Tensor,
                              schema::CreateTensorDirect(builder, 1, &sizes, &order).Union()));
    }
    const std::vector<int> arguments = {0, 1};
    std::vector instructions(delegate_calls,
                             schema::CreateInstruction(
                                 builder, schema::InstructionKind::DelegateCall,
                                 schema::CreateDelegateCallDirect(builder, 0, &arguments).Union()));
    if (!cpu_operator.empty()) {
      instructions.push_back(schema::CreateInstruction(builder, schema::InstructionKind::KernelCall,
                                                       schema::CreateKernelCall(builder).Union()));
    }
    const std::vector chains = {schema::CreateChainDirect(builder, &instructions)};
    const std::vector operators = {schema::CreateOperatorDirect(builder, cpu_operator.c_str())};
    const std::vector delegates = {schema::CreateDelegateDirect(
        builder, backend.c_str(), schema::CreateDataReference(builder, in_segment ? 1 : 0))};
    return schema::CreatePlanDirect(builder, "forward", &values, nullptr, nullptr, &chains,
                                    &operators, &delegates);
  }

  Bytes write() const {
    flatbuffers::FlatBufferBuilder builder;
    const Bytes data = blocks();
    const std::vector plans = {plan(builder)};
    const std::vector inline_data = {
        schema::CreateInlineDataDirect(builder, in_segment ? nullptr : &data)};
    const std::vector segments = {schema::CreateSegment(builder, 0, data.size())};
    schema::FinishProgramBuffer(
        builder, schema::CreateProgramDirect(builder, 0, &plans, &inline_data, &segments));
    Bytes file(builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize());
    if (!in_segment) return file;
    const std::vector<std::uint64_t> header = {0x18'30306865, file.size() + 32, file.size() + 32,
                                               0};
    file.insert(file.begin() + 8, as_byte_span(header).begin(), as_byte_span(header).end());
    file[0] += 32;
    file.insert(file.end(), data.begin(), data.end());
    return file;
  }

  std::string refusal() const {
    return test::refusal_of([this] { parse_model(write(), "m.pte"); });
  }
};

void expect_golden_output(const Model& model) {
  const auto device = make_fast_device(model.config);
  const Array input = read_npy(golden("formats/gated_residual/input0.npy"));
  EXPECT_EQ(Session(model, *device).run({&input, 1}).at(0),
            read_npy(golden("formats/gated_residual/expected0.npy")));
}

TEST(ExecuTorch, RunsTheDelegateWithTheProgramsTypesAndShapes) {
  const Model model = parse_model(ProgramWriter().write(), "m.pte");
  EXPECT_TRUE(model.tensors.at(0).type_is_known);
  EXPECT_TRUE(model.notes.empty());
  expect_golden_output(model);
}

TEST(ExecuTorch, ReadsSegmentsAndOlderPrograms) {
  expect_golden_output(parse_model(ProgramWriter{.in_segment = true}.write(), "m.pte"));
  expect_golden_output(
      parse_model(ProgramWriter{.backend = "ArmBackend", .rank = 4}.write(), "m.pte"));
}

TEST(ExecuTorch, FindsTheSizeOfFastScratchInTheStream) {
  const ProgramWriter writer{.source = load_model(golden("formats/gated_residual/u65-512.npz"))};
  ASSERT_GT(writer.source.region_bytes[kFastScratchRegion], 0);
  expect_golden_output(parse_model(writer.write(), "m.pte"));
}

TEST(ExecuTorch, SaysThatItLeavesOutFloatConversions) {
  const ProgramWriter writer{.cpu_operator = "quantized_decomposed::dequantize_per_tensor"};
  EXPECT_THAT(parse_model(writer.write(), "m.pte").notes,
              testing::ElementsAre(mentions("quantized")));
}

TEST(ExecuTorch, NamesWhatItCannotRun) {
  EXPECT_THAT(ProgramWriter{.cpu_operator = "aten::sort"}.refusal(), mentions("aten::sort"));
  EXPECT_THAT(ProgramWriter{.backend = "XnnpackBackend"}.refusal(), mentions("XnnpackBackend"));
  EXPECT_THAT(ProgramWriter{.delegate_calls = 2}.refusal(), mentions("2 delegates"));
  Bytes cut = ProgramWriter{.in_segment = true}.write();
  cut.pop_back();
  EXPECT_THAT(test::refusal_of([&] { parse_model(cut, "m.pte"); }), mentions("cut off"));
}

}  // namespace
}  // namespace npusim::driver::executorch_test
