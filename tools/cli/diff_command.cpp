#include "tools/cli/diff_command.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>
#include <npusim/traces/replay.h>

#include <algorithm>

#include "conformance/check/tensor_fit.h"
#include "conformance/diff/mismatch.h"
#include "driver/loader/file_kind.h"
#include "tools/cli/console.h"
#include "tools/cli/exit_code.h"
#include "tools/cli/trace_commands.h"
#include "tools/report/report_diff.h"

namespace npusim::cli {
namespace {

struct DiffSide {
  std::string path;
  driver::Bytes bytes;

  bool is_npy() const { return driver::file_kind(bytes) == driver::FileKind::Npy; }
  bool is_json() const {
    const std::string_view text = driver::as_text(bytes);
    const std::size_t first = text.find_first_not_of("\xEF\xBB\xBF \t\r\n");
    return !path.ends_with(".bin") && first != std::string_view::npos &&
           (text[first] == '{' || text[first] == '[') &&
           std::ranges::none_of(bytes, [](std::uint8_t c) { return c < '\t'; });
  }
};

// Raw bytes take the type and shape of the other side, or else are int8.
std::array<Array, 2> read_tensor_pair(std::array<DiffSide, 2> sides) {
  driver::ModelTensor model{.name = sides[0].path, .shape = {std::ssize(sides[0].bytes)}};
  std::array<Array, 2> arrays;
  const bool second_first = !sides[0].is_npy() && sides[1].is_npy();
  for (const bool second : {second_first, !second_first}) {
    DiffSide& side = sides[second ? 1 : 0];
    Array& array = arrays[second ? 1 : 0];
    array = driver::with_context(
        side.path, [&] { return conformance::parse_tensor_file(std::move(side.bytes), model); });
    model = {.name = side.path, .type = array.type, .shape = array.shape};
  }
  return arrays;
}

int diff_tensors(const DiffOptions& options, std::array<DiffSide, 2> sides) {
  for (const DiffSide& side : sides) {
    if (side.is_npy() ||
        (driver::file_kind(side.bytes) == driver::FileKind::Unknown && !side.bytes.empty()))
      continue;
    throw Error(fmt::format("{}: not a trace, a report or a tensor", side.path));
  }
  const std::array<Array, 2> arrays = read_tensor_pair(std::move(sides));
  const auto mismatch = driver::with_context(fmt::format("{} and {}", options.a, options.b), [&] {
    return conformance::compare(arrays[0], arrays[1]);
  });
  if (!mismatch) {
    print_result(fmt::format("the tensors are equal: {}\n",
                             conformance::type_and_shape(arrays[0].type, arrays[0].shape)));
    return kExitMatched;
  }
  print_result(
      fmt::format("expected: {}\nactual: {}\n{}\n", options.a, options.b, mismatch->message()));
  return kExitMismatch;
}

}  // namespace

int diff_command(const DiffOptions& options) {
  if (traces::is_trace(options.a) || traces::is_trace(options.b))
    return diff_traces(options.a, options.b);
  std::array<DiffSide, 2> sides = {DiffSide{options.a, driver::read_file(options.a)},
                                   DiffSide{options.b, driver::read_file(options.b)}};
  if (sides[0].is_json() != sides[1].is_json()) {
    throw Error(fmt::format("cannot compare {} with {}: only one of them is a report", options.a,
                            options.b));
  }
  if (!sides[0].is_json()) return diff_tensors(options, std::move(sides));
  const ReportDiff diff = diff_reports({options.a, std::string(driver::as_text(sides[0].bytes))},
                                       {options.b, std::string(driver::as_text(sides[1].bytes))});
  print_result(diff.text);
  return diff.equal ? kExitMatched : kExitMismatch;
}

}  // namespace npusim::cli
