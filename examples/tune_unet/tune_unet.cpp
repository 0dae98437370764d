// Captures a small U-Net of 3x3 NCHWc convolutions from tensor calls, tunes it, and checks that the
// tuned stream gives the same bytes as the calls did.
//
//     tune_unet [TRIALS [LOG.json]]
#include <npusim/driver/compiler.h>
#include <npusim/driver/kernels.h>
#include <npusim/driver/session.h>
#include <npusim/sim/timed_device.h>

#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <random>
#include <string>

namespace {

using npusim::Array;
using npusim::DataType;
using npusim::Shape;
using npusim::driver::Quantizer;
using npusim::driver::Tensor;
namespace driver = npusim::driver;
namespace graph = npusim::driver::graph;

Array random_codes(const Shape& shape, unsigned seed) {
  std::mt19937 random(seed);
  Array codes = Array::zeros(DataType::Int8, shape);
  for (std::uint8_t& code : codes.bytes) code = random() % 61 + random() % 61 - 60;
  return codes;
}

// Tensors are NCHW, stored in blocks of 16 channels.
Tensor blocked(const Tensor& x) { return x.to_format(npusim::StorageFormat::Nchwc); }

Tensor conv_relu(const Tensor& x, std::int64_t channels, unsigned seed) {
  const float scale = 0.06F / std::sqrt(9.0F * x.size(1));
  const Tensor weights = x.context().upload(random_codes({channels, x.size(1), 3, 3}, seed),
                                            Quantizer::per_tensor(scale, 0));
  return driver::conv2d_nchwc(x, weights, {}, {.padding = {1, 1, 1, 1}},
                              {.clamp = driver::Clamp::relu()});
}

Tensor double_conv(const Tensor& x, std::int64_t channels, unsigned seed) {
  return conv_relu(conv_relu(blocked(x), channels, seed), channels, seed + 1);
}

Tensor down(const Tensor& x) {
  return driver::max_pool2d(x.permute({0, 2, 3, 1}), {2, 2}).permute({0, 3, 1, 2});
}

// Repeats each pixel 2x2, and joins the result to the skip connection.
Tensor up(const Tensor& x, const Tensor& skip) {
  const std::int64_t channels = x.size(1);
  const std::int64_t side = x.size(2);
  const Tensor pixels = x.permute({0, 2, 3, 1}).unsqueeze(3).unsqueeze(2);
  const Tensor large = pixels.expand({1, side, 2, side, 2, channels})
                           .contiguous()
                           .view({1, 2 * side, 2 * side, channels});
  return driver::concat({large, skip.permute({0, 2, 3, 1})}, 3).permute({0, 3, 1, 2});
}

Tensor unet(const Tensor& image) {
  const Tensor full = double_conv(image, 16, 10);
  const Tensor half = double_conv(down(full), 32, 20);
  const Tensor quarter = double_conv(down(half), 64, 30);
  return double_conv(up(double_conv(up(quarter, half), 32, 40), full), 16, 50);
}

int run(int trials, const std::string& log_path) {
  const graph::CompileOptions options = {npusim::NpuConfig::from_name("ethos-u55-128")};
  const driver::Context context(npusim::make_fast_device(options.npu));
  const Array image = random_codes({1, 3, 32, 32}, 1);
  Array expected;
  const graph::Graph net =
      graph::capture({context.upload(image, Quantizer::per_tensor(0.02F, 0), "image")},
                     [&](const std::vector<Tensor>& inputs) {
                       const Tensor output = unet(inputs[0]);
                       expected = output.download();
                       return std::vector{output};
                     });

  graph::TuningLog log;
  if (std::filesystem::exists(log_path)) log = graph::TuningLog::load(log_path);
  const auto timed_device = [&] { return npusim::sim::make_timed_device(options.npu); };
  const graph::TuningReport report =
      graph::tune(net, options, {.make_device = timed_device, .trials = trials}, log);
  if (!log_path.empty()) log.save(log_path);

  const graph::Compilation tuned = graph::compile(net, options, log);
  for (std::size_t i = 0; i < tuned.operations.size(); ++i) {
    const graph::PlannedOperation& operation = tuned.operations[i];
    if (!operation.workload.starts_with("conv")) continue;
    std::printf("%s\n    %s%s (%d trials of %" PRId64 " schedules)\n", operation.workload.c_str(),
                driver::to_string(operation.schedule).c_str(), operation.bricks ? ", NHCWB16" : "",
                report.operations[i].trials, report.operations[i].space);
  }
  const std::unique_ptr<npusim::Device> device = timed_device();
  const bool exact = driver::Session(tuned.model, *device).run({&image, 1})[0] == expected;
  std::printf("%" PRIu64 " cycles untuned, %" PRIu64 " tuned; the output %s the tensor calls'\n",
              report.untuned_cycles, report.tuned_cycles, exact ? "equals" : "DIFFERS from");
  return exact ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc > 1 ? std::stoi(argv[1]) : graph::TuneOptions().trials,
               argc > 2 ? argv[2] : "");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tune_unet: %s\n", error.what());
    return 2;
  }
}
