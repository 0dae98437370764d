#include <fmt/format.h>
#include <npusim/conformance/diff.h>
#include <npusim/conformance/mismatch.h>
#include <npusim/driver/files.h>
#include <npusim/traces/replay.h>

#include <algorithm>
#include <array>

#include "conformance/diff/report_diff.h"
#include "conformance/report/cycles_line.h"
#include "conformance/tensors/tensor_fit.h"
#include "driver/formats/file_kind.h"
#include "model/base/errors.h"
#include "model/base/file_ledger.h"
#include "model/base/user_text.h"

namespace npusim::conformance {
namespace {

struct DiffSide {
  std::string path;
  driver::Bytes bytes;

  bool is_npy() const { return driver::file_kind(bytes) == driver::FileKind::Npy; }
  bool is_json() const {
    const std::string_view text = as_text(bytes);
    const std::size_t first = text.find_first_not_of("\xEF\xBB\xBF \t\r\n");
    const std::string name = lower_cased(path);
    if (name.ends_with(".json") && driver::file_kind(bytes) == driver::FileKind::Unknown)
      return true;
    return !name.ends_with(".bin") && first != std::string_view::npos &&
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
    array =
        with_context(side.path, [&] { return parse_tensor_file(std::move(side.bytes), model); });
    model = {.name = side.path, .type = array.type, .shape = array.shape};
  }
  return arrays;
}

DiffResult diff_tensors(const DiffOptions& options, std::array<DiffSide, 2> sides) {
  for (const DiffSide& side : sides) {
    // Two files that were damaged alike must not pass for equal raw tensors.
    const std::string name = lower_cased(side.path);
    if (!side.is_npy() && !side.bytes.empty() &&
        (name.ends_with(".npy") || name.ends_with(".trace")) &&
        std::ranges::none_of(sides, &DiffSide::is_npy)) {
      throw Error(fmt::format("{}: it does not start as such a file does", side.path));
    }
    if (side.is_npy() ||
        (driver::file_kind(side.bytes) == driver::FileKind::Unknown && !side.bytes.empty()))
      continue;
    throw Error(fmt::format("{}: not a trace, a report or a tensor", side.path));
  }
  const std::array<Array, 2> arrays = read_tensor_pair(std::move(sides));
  const auto mismatch = with_context(fmt::format("{} and {}", options.a, options.b),
                                     [&] { return compare(arrays[0], arrays[1]); });
  return {.equal = !mismatch,
          .text = mismatch ? fmt::format("expected: {}\nactual: {}\n{}\n", options.a, options.b,
                                         mismatch->message())
                           : fmt::format("the tensors are equal: {}\n",
                                         type_and_shape(arrays[0].type, arrays[0].shape)),
          .mismatch = mismatch};
}

DiffResult diff_traces(const std::string& a, const std::string& b) {
  const traces::TraceDiff found = traces::diff(a, b);
  std::string text = fmt::format("A: {}\nB: {}\n", a, b);
  if (found.input_difference) {
    text += fmt::format("the hosts give different input: {}\n", found.input_difference->message);
  }
  if (found.difference) {
    text += fmt::format("the results differ after {}: {}\n",
                        counted(found.operations, "equal operation"), found.difference->message);
  } else {
    text += fmt::format("the {} are equal: {}\n", found.equal() ? "traces" : "results",
                        counted(found.operations, "operation"));
  }
  if (found.unpaired_operations > 0) {
    text += fmt::format("not compared: {} whose results only one trace has\n",
                        counted(found.unpaired_operations, "operation"));
  }
  text += cycles_line(found.cycles_a, "in A", found.cycles_b, "in B");
  return {found.equal(), text, found.cycles_a, found.cycles_b, found};
}

}  // namespace

DiffResult diff(const DiffOptions& options) {
  // A pipe is read once, and its copy lasts as long as the ledger.
  const FileLedger ledger;
  const auto limit = [](ByteSpan /*start*/) { return driver::kMaxFileBytes; };
  const std::string a = seekable_input(options.a, limit);
  const std::string b = seekable_input(options.b, limit);
  if (traces::is_trace(a) || traces::is_trace(b)) return diff_traces(options.a, options.b);
  std::array<DiffSide, 2> sides = {DiffSide{options.a, driver::read_file(a)},
                                   DiffSide{options.b, driver::read_file(b)}};
  if (sides[0].is_json() != sides[1].is_json()) {
    throw Error(fmt::format("cannot compare {} with {}: only one of them is a report", options.a,
                            options.b));
  }
  if (!sides[0].is_json()) return diff_tensors(options, std::move(sides));
  return diff_reports({options.a, std::string(as_text(sides[0].bytes))},
                      {options.b, std::string(as_text(sides[1].bytes))});
}

}  // namespace npusim::conformance
