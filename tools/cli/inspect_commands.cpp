#include "tools/cli/inspect_commands.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>
#include <npusim/model/stream.h>
#include <npusim/traces/replay.h>

#include "conformance/report/model_info.h"
#include "driver/formats/file_kind.h"
#include "driver/formats/payload.h"
#include "driver/formats/vendor_forms.h"
#include "model/base/errors.h"
#include "model/base/file_ledger.h"
#include "model/base/pending_file.h"
#include "model/base/text.h"
#include "tools/cli/console.h"
#include "tools/cli/exit_code.h"

namespace npusim::cli {
namespace {

using StreamWords = std::vector<std::uint32_t>;

bool ends_with_stop(ByteSpan file) {
  return file.size() % 4 == 0 && !file.empty() && has_magic(file, file.size() - 4, {"\0\0", 2});
}

NpuConfig named_or_default(const std::string& npu) {
  return npu.empty() ? NpuConfig() : NpuConfig::from_name(npu);
}

struct Streams {
  NpuConfig config;
  std::vector<StreamWords> words;
};

Streams read_streams(const DisasmOptions& options) {
  const FileLedger ledger;
  const std::string path =
      seekable_input(options.file, [](ByteSpan) { return driver::kMaxFileBytes; });
  if (!options.raw && traces::is_trace(path)) {
    return {traces::trace_config(options.file), traces::trace_streams(options.file)};
  }
  driver::Bytes file = driver::read_file(path);
  if (!options.raw && (has_magic(file, 0, "COP1") || has_magic(file, 0, "COP2"))) {
    driver::Payload payload =
        with_context(options.file, [&] { return driver::parse_payload(file); });
    return {payload.config, {std::move(payload.words)}};
  }
  if (options.raw || (driver::file_kind(file) == driver::FileKind::Unknown &&
                      ends_with_stop(file) && !driver::is_flash_image(file))) {
    return {named_or_default(options.npu),
            {with_context(options.file, [&] { return driver::read_stream_words(file); })}};
  }
  std::vector<StreamWords> streams;
  driver::LoadOptions load = options.load;
  if (!options.npu.empty()) load.npu = NpuConfig::from_name(options.npu);
  driver::Model model = driver::parse_program(std::move(file), options.file, load);
  streams.reserve(model.streams.size());
  for (driver::NpuStream& stream : model.streams) streams.push_back(std::move(stream.words));
  return {model.config, std::move(streams)};
}

}  // namespace

int convert_command(const ConvertOptions& options) {
  if (!options.form.empty() && options.form != "text" && options.form != "binary" &&
      options.form != "listing") {
    throw Error(fmt::format("unknown form '{}'; use text or binary, or listing", options.form));
  }
  const bool binary =
      options.form.empty() ? options.output.ends_with(".trace") : options.form == "binary";
  traces::convert(options.trace, options.output,
                  binary                      ? traces::TraceForm::Binary
                  : options.form == "listing" ? traces::TraceForm::Listing
                                              : traces::TraceForm::Text);
  if (is_stream_output(options.output)) return kExitMatched;
  print_result(binary ? fmt::format("wrote the binary trace {}\n", options.output)
                      : fmt::format("wrote the text trace {0}, with its images in {0}.images\n",
                                    options.output));
  return kExitMatched;
}

int info_command(const InfoOptions& options) {
  FileLedger ledger;
  ledger.will_write(options.report);
  const driver::Model model = driver::load_program(options.model, options.load);
  for (const std::string& note : model.notes) log_note(note);
  print_result(conformance::model_info_text(model));
  if (!options.report.empty())
    driver::write_file(options.report, conformance::model_info_json(model));
  return kExitMatched;
}

int disasm_command(const DisasmOptions& options) {
  const auto [config, streams] = read_streams(options);
  if (!options.npu.empty() && NpuConfig::from_name(options.npu) != config) {
    throw Error(
        fmt::format("{}: it is for {}, and not {}", options.file, config.name(), options.npu));
  }
  if (options.stream.value_or(0) >= streams.size()) {
    throw Error(fmt::format("{}: there is no stream {}; it has {}", options.file,
                            options.stream.value_or(0), counted(streams.size(), "command stream")));
  }
  std::string listing;
  for (std::size_t i = 0; i < streams.size(); ++i) {
    if (options.stream.value_or(i) != i) continue;
    if (!options.stream && streams.size() > 1) listing += fmt::format("# stream {}\n", i);
    listing += disassemble(config, streams[i]);
  }
  options.output.empty() ? print_result(listing) : driver::write_file(options.output, listing);
  return kExitMatched;
}

int asm_command(const AsmOptions& options) {
  const std::string listing = driver::read_text_file(options.listing);
  const NpuConfig config = named_or_default(options.npu);
  const std::string context =
      options.npu.empty()
          ? fmt::format("{}, read as a U55's or U65's without {}", options.listing, option("npu"))
          : options.listing;
  const StreamWords words = with_context(context, [&] { return assemble(config, listing); });
  if (words.empty()) throw Error(fmt::format("{}: the listing holds no command", options.listing));
  driver::write_file(options.output, as_byte_span(words));
  return kExitMatched;
}

}  // namespace npusim::cli
