#include "conformance/verify/delegates.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/conformance/host.h>

#include <algorithm>

#include "conformance/verify/layers.h"
#include "driver/formats/dim_order.h"
#include "driver/formats/formats.h"
#include "model/base/errors.h"
#include "model/base/text.h"

namespace npusim::conformance {

int delegate_for_source(const driver::tflite::Graph& source, const driver::Model& program,
                        std::optional<int> wanted) {
  const int count = static_cast<int>(program.streams.size());
  if (wanted.value_or(0) < 0 || wanted.value_or(0) >= count) {
    throw Error(fmt::format("{}: there is no delegate {}; its method '{}' has {}", program.source,
                            wanted.value_or(0), program.method,
                            counted(count, "Ethos-U delegate")));
  }
  std::vector<int> fitting;
  std::string misfit;
  for (int stream = wanted.value_or(0); stream <= wanted.value_or(count - 1); ++stream) {
    try {
      with_source_interface(source, driver::stream_alone(program, stream));
      fitting.push_back(stream);
    } catch (const Error& error) {
      misfit += misfit.empty() ? error.what() : "";
    }
  }
  if (fitting.size() == 1) return fitting[0];
  if (!fitting.empty()) {
    throw Error(fmt::format("{}: the source could be that of delegate {}; choose with {}",
                            program.source, fmt::join(fitting, " or "), option("delegate")));
  }
  if (count > 1 && !wanted) misfit += ". No other delegate fits either";
  if (program.methods.size() > 1) {
    misfit +=
        fmt::format(". That is method '{}'; {} takes another", program.method, option("method"));
  }
  throw Error(misfit);
}

std::vector<Array> inputs_of_delegate(const driver::Model& program, int stream,
                                      std::span<const Array> inputs, std::uint64_t cycle_limit) {
  driver::Model start = program;
  const auto call = std::ranges::find_if(start.steps, [&](const driver::Step& step) {
    return step.unit == driver::Step::Unit::Npu && step.index == stream;
  });
  start.steps.erase(call, start.steps.end());
  start.outputs.clear();
  for (const driver::StreamOperand& operand : program.streams[stream].inputs) {
    if (operand.placement.region != driver::kStateRegion) start.outputs.push_back(operand.tensor);
  }
  const std::unique_ptr<Device> device = make_fast_device(program.config);
  std::vector<Array> values =
      driver::Session(start, *device, {.host = make_host_executor(), .cycle_limit = cycle_limit})
          .run(inputs);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const driver::ModelTensor& tensor = start.tensors[start.outputs[i]];
    values[i] = {tensor.type, shape_in_memory(tensor),
                 to_memory_order(tensor, std::move(values[i].bytes))};
  }
  return values;
}

}  // namespace npusim::conformance
