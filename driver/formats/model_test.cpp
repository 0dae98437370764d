#include <gtest/gtest.h>
#include <npusim/driver/model.h>
#include <tflite_schema_generated.h>
#include <zip.h>

#include <algorithm>

#include "driver/formats/test_support.h"
#include "model/base/bytes.h"

namespace npusim::driver::model_test {
namespace {

using test::golden;
using test::mentions;

std::string format_path(const std::string& name) {
  return golden("formats/two_in_two_out/" + name);
}

std::string model_refusal(const Bytes& file) {
  return test::refusal_of([&] { parse_model(file, "m"); });
}

// The model with a word of its COP1 payload replaced.
Bytes with_payload_word(int index, std::uint32_t word) {
  Bytes file = read_file(format_path("u55-128.tflite"));
  std::memcpy(&file[as_text(file).find("COP1") + 4 * index], &word, 4);
  return file;
}

// The raw model, deflated, with one member replaced or, by empty bytes, removed.
Bytes rewritten_npz(const std::string& member = "", const Bytes& content = {}) {
  const test::TemporaryFolder folder;
  const std::string path = folder.write("m.npz", read_file(format_path("u55-128.npz")));
  zip_t* archive = zip_open(path.c_str(), 0, nullptr);
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); ++i) {
    const bool chosen = zip_get_name(archive, i, 0) == member;
    if (chosen)
      zip_file_replace(archive, i, zip_source_buffer(archive, content.data(), content.size(), 0),
                       0);
    zip_set_file_compression(archive, i, ZIP_CM_DEFLATE, 1);
    if (chosen && content.empty()) zip_delete(archive, i);
  }
  zip_close(archive);
  return read_file(path);
}

Bytes integers_npy(const Shape& shape, const std::vector<std::int64_t>& values) {
  return to_npy(Array::from_integers(DataType::Int64, shape, values));
}

TEST(ModelFiles, EveryEnvelopeHoldsTheSameStream) {
  const Model plain = load_model(format_path("u55-128.tflite"));
  ASSERT_EQ(plain.streams.size(), 1);
  for (const char* name : {"u55-128.cc", "u55-128-cop2.tflite", "u55-128.npz"}) {
    const Model model = load_model(format_path(name));
    EXPECT_EQ(model.config.name(), "ethos-u55-128") << name;
    EXPECT_EQ(model.streams.at(0).words, plain.streams[0].words) << name;
    EXPECT_TRUE(std::ranges::equal(model.streams[0].constants, plain.streams[0].constants)) << name;
    EXPECT_EQ(model.region_bytes, plain.region_bytes) << name;
    EXPECT_EQ(model.tensors[model.outputs.at(1)].placement,
              plain.tensors[plain.outputs[1]].placement);
  }
}

TEST(ModelFiles, SeparateRegionsHoldInputsAndOutputs) {
  const Model model = load_model(format_path("u55-128-cop2-separate-io.tflite"));
  const NpuStream& stream = model.streams.at(0);
  EXPECT_EQ(stream.inputs.at(1).placement.region, kInputRegion);
  EXPECT_EQ(stream.outputs.at(1).placement.region, kOutputRegion);
  EXPECT_NE(stream.outputs[0].placement.offset, stream.outputs[1].placement.offset);
}

TEST(ModelFiles, ReadsADeflatedArchive) {
  const Bytes deflated = rewritten_npz();
  EXPECT_LT(deflated.size(), read_file(format_path("u55-128.npz")).size());
  EXPECT_EQ(parse_model(deflated, "m").streams.at(0).words,
            load_model(format_path("u55-128.npz")).streams[0].words);
}

TEST(ModelFiles, NamesWhatIsWrongWithAnArchive) {
  EXPECT_THAT(model_refusal(rewritten_npz("cmd_data.npy")),
              mentions("not Vela's raw output", "cmd_data"));
  EXPECT_THAT(model_refusal(rewritten_npz("scratch_size.npy", integers_npy({}, {1LL << 40}))),
              mentions("4 GiB"));
  EXPECT_THAT(model_refusal(rewritten_npz("input_offset.npy", integers_npy({2}, {0, -16}))),
              mentions("input1", "-16"));
  EXPECT_THAT(model_refusal(rewritten_npz("input_region.npy", integers_npy({2}, {1, 8}))),
              mentions("region 8"));
  EXPECT_THAT(model_refusal(rewritten_npz("output_elem_size.npy", integers_npy({1}, {1}))),
              mentions("differ in length"));
  EXPECT_THAT(model_refusal(rewritten_npz("input_shape.npy", Bytes(2 << 20))),
              mentions("input_shape", "limit"));
}

TEST(ModelFiles, RefusesTensorsThatFitOnlyByOverlapping) {
  const Bytes shapes = integers_npy({2, 1}, {3LL << 30, 3LL << 30});
  EXPECT_THAT(model_refusal(rewritten_npz("input_shape.npy", shapes)),
              mentions("inputs and outputs", "4 GiB"));
}

TEST(ModelFiles, RefusesAStreamForOtherHardware) {
  EXPECT_THAT(model_refusal(with_payload_word(2, 0x30000018)), mentions("0x30000018", "U85"));
  EXPECT_THAT(model_refusal(with_payload_word(3, 0x10266001)), mentions("architecture 1.2"));
  EXPECT_THAT(model_refusal(with_payload_word(4, 9)), mentions("unknown action 9"));
  EXPECT_THAT(model_refusal(with_payload_word(7, 0xFFFF0002)), mentions("cut off"));
}

TEST(ModelFiles, SaysWhatAFileIsInstead) {
  EXPECT_THAT(model_refusal(read_file(format_path("model.tflite"))),
              mentions("not been compiled", "vela m --accelerator-config"));
  EXPECT_THAT(model_refusal(read_file(format_path("input0.npy"))), mentions("a tensor"));
  EXPECT_THAT(model_refusal({}), mentions("m: ", "empty"));
  EXPECT_THAT(model_refusal(Bytes(100, 7)), mentions("not a model"));
}

TEST(ModelFiles, RefusesACutFile) {
  for (const char* name : {"u55-128.tflite", "u55-128.npz", "u55-128.cc"}) {
    const Bytes file = read_file(format_path(name));
    for (std::size_t tenths = 1; tenths < 10; ++tenths) {
      const Bytes cut(file.begin(),
                      file.begin() + static_cast<std::ptrdiff_t>(file.size() * tenths / 10));
      EXPECT_THAT(model_refusal(cut), mentions("cut off")) << name << " " << tenths;
    }
  }
}

TEST(ModelFiles, RefusesAFileThatUnfoldsToManyTimesItsSize) {
  namespace schema = tflite_schema;
  flatbuffers::FlatBufferBuilder builder;
  const std::string name(100'000, 'x');
  const std::vector tensors(1000, schema::CreateTensorDirect(builder, nullptr, 9, 0, name.c_str()));
  const std::vector graphs = {schema::CreateSubgraphDirect(builder, &tensors)};
  schema::FinishModelBuffer(builder, schema::CreateModelDirect(builder, 3, nullptr, &graphs));
  EXPECT_THAT(
      model_refusal({builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()}),
      mentions("unfolds"));
}

}  // namespace
}  // namespace npusim::driver::model_test
