#include "tools/cli/inspect_commands.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>
#include <npusim/model/stream.h>

#include "driver/loader/file_kind.h"
#include "driver/loader/payload.h"
#include "tools/cli/console.h"
#include "tools/cli/exit_code.h"
#include "tools/report/model_info.h"
#include "tools/report/text.h"

namespace npusim::cli {
namespace {

using StreamWords = std::vector<std::uint32_t>;

bool ends_with_stop(driver::ByteSpan file) {
  return file.size() % 4 == 0 && !file.empty() &&
         driver::has_magic(file, file.size() - 4, {"\0\0", 2});
}

std::vector<StreamWords> read_streams(const DisasmOptions& options) {
  driver::Bytes file = driver::read_file(options.file);
  if (!options.raw && (driver::has_magic(file, 0, "COP1") || driver::has_magic(file, 0, "COP2"))) {
    return {driver::with_context(options.file, [&] { return driver::parse_payload(file).words; })};
  }
  if (options.raw ||
      (driver::file_kind(file) == driver::FileKind::Unknown && ends_with_stop(file))) {
    return {driver::with_context(options.file, [&] { return driver::read_stream_words(file); })};
  }
  std::vector<StreamWords> streams;
  driver::Model model = driver::parse_model(std::move(file), options.file);
  streams.reserve(model.streams.size());
  for (driver::NpuStream& stream : model.streams) streams.push_back(std::move(stream.words));
  return streams;
}

}  // namespace

int info_command(const InfoOptions& options) {
  const driver::Model model = driver::load_model(options.model);
  for (const std::string& note : model.notes) log_note(note);
  print_result(model_info_text(model));
  if (!options.report.empty()) driver::write_file(options.report, model_info_json(model));
  return kExitMatched;
}

int disasm_command(const DisasmOptions& options) {
  const std::vector<StreamWords> streams = read_streams(options);
  if (options.stream.value_or(0) >= streams.size()) {
    throw Error(fmt::format("{}: there is no stream {}; it has {}", options.file,
                            options.stream.value_or(0), counted(streams.size(), "command stream")));
  }
  std::string listing;
  for (std::size_t i = 0; i < streams.size(); ++i) {
    if (options.stream.value_or(i) != i) continue;
    if (!options.stream && streams.size() > 1) listing += fmt::format("# stream {}\n", i);
    listing += disassemble(streams[i]);
  }
  options.output.empty() ? print_result(listing) : driver::write_file(options.output, listing);
  return kExitMatched;
}

int asm_command(const AsmOptions& options) {
  const std::string listing = driver::read_text_file(options.listing);
  const StreamWords words =
      driver::with_context(options.listing, [&] { return assemble(listing); });
  if (words.empty()) throw Error(fmt::format("{}: the listing holds no command", options.listing));
  driver::write_file(options.output, driver::as_byte_span(words));
  return kExitMatched;
}

}  // namespace npusim::cli
