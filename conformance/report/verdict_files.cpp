#include "conformance/report/verdict_files.h"

#include <fmt/format.h>
#include <npusim/traces/replay.h>

#include <filesystem>

#include "conformance/report/junit.h"
#include "driver/formats/file_kind.h"
#include "model/base/files.h"
#include "model/base/pending_file.h"

namespace npusim::conformance {

void withdraw_verdicts(std::string_view verb, std::span<const std::string> paths,
                       std::string_view why) {
  constexpr std::size_t kHeadBytes = 1024;
  const std::string suite = fmt::format("npusim {}", verb);
  for (const std::string& path : paths) {
    if (is_input(path) || is_stream_output(path)) continue;
    const std::vector<std::uint8_t> head = read_start(path, kHeadBytes);
    const auto has = [&](std::string_view text) {
      return as_text(head).find(text) != std::string_view::npos;
    };
    bool remove = has("<title>npusim profile</title>") || has("<title>npusim sweep</title>") ||
                  (has("\"format_version\"") && has(fmt::format("\"command\": \"{}\"", verb)));
    if (has(fmt::format("<testsuites name=\"{}\"", suite))) {
      const CaseResult refusal = {.id = suite, .message = std::string(why)};
      try {
        const FileLedger apart(FileLedger::Nesting::Apart);
        write_whole(path, junit_suite(suite, {&refusal, 1}));
      } catch (const Error&) {
        remove = true;
      }
    }
    std::error_code ignored;
    if (remove) std::filesystem::remove(std::filesystem::canonical(path, ignored), ignored);
  }
}

void plan_verdict_file(FileLedger& ledger, const std::string& path) {
  ledger.will_write(path);
  if (path.empty() || is_stream_output(path)) return;
  if (driver::file_kind(read_start(path, 64)) != driver::FileKind::Unknown ||
      traces::is_trace(path)) {
    throw Error(fmt::format(
        "{}: it holds a model, a tensor or a trace, so it cannot also be an output for a report",
        path));
  }
}

}  // namespace npusim::conformance
