#include "traces/trace_file.h"

#include <fmt/format.h>
#include <npusim/traces/replay.h>

#include <algorithm>
#include <cerrno>
#include <sstream>

#include "model/base/errors.h"
#include "model/base/file_ledger.h"
#include "model/base/files.h"
#include "model/base/user_text.h"
#include "traces/binary_form.h"

namespace npusim::traces {
namespace {

std::string first_bytes(std::istream& input) {
  std::string head(kTraceStartBytes, '\0');
  input.read(head.data(), std::ssize(head));
  head.resize(input.gcount());
  input.clear();
  input.seekg(0);
  return head;
}

// The text form's first line may follow comments. A binary trace with one bad byte in its magic,
// or cut inside it, is still a trace, to be refused as damaged.
bool starts_as_trace(std::string_view head) {
  const std::string_view magic = head.substr(0, kBinaryMagic.size());
  std::size_t equal = 0;
  for (std::size_t i = 0; i < magic.size(); ++i) equal += magic[i] == kBinaryMagic[i];
  if (!magic.empty() && equal >= std::min(magic.size(), kBinaryMagic.size() - 1)) return true;

  if (head.starts_with("\xEF\xBB\xBF")) head.remove_prefix(3);
  for (;;) {
    head.remove_prefix(std::min(head.find_first_not_of(" \t\r\n"), head.size()));
    if (!head.starts_with('#') && !head.starts_with("//")) return head.starts_with(kTextMagic);
    head.remove_prefix(std::min(head.find_first_of("\r\n"), head.size()));
  }
}

// A text trace in UTF-16 counts, to be refused for its encoding.
bool is_wide_text_trace(std::string head) {
  if (std::erase(head, '\0') == 0) return false;
  return starts_as_trace(
      std::string_view(head).substr(std::min(head.find_first_not_of("\xFF\xFE"), head.size())));
}

// Of a pipe, no more is taken than shows that it holds no trace.
std::uint64_t piped_trace_limit(ByteSpan start) {
  return starts_as_trace(as_text(start)) ? kMaxTraceBytes : 0;
}

std::unique_ptr<std::istream> open_input_file(const std::filesystem::path& path) {
  const FileLedger ledger;
  const std::string readable = seekable_input(path, piped_trace_limit);
  std::error_code code;
  if (std::filesystem::file_size(readable, code) > kMaxTraceBytes && !code) {
    throw Error(fmt::format("{}: the file is too large; the limit is {} bytes", path.string(),
                            kMaxTraceBytes));
  }
  auto input = std::make_unique<std::ifstream>(readable, std::ios::binary);
  if (!*input) throw read_failure(path);
  return input;
}

std::unique_ptr<std::istream> open_image_file(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_other(path, ignored)) {
    throw Error(fmt::format("{}: cannot read it: it is not a regular file", path.string()));
  }
  std::unique_ptr<std::istream> input = open_input_file(path);
  const std::string head = first_bytes(*input);
  with_context(path.string(), [&] { require_utf8(head); });
  if (head.starts_with("\xEF\xBB\xBF")) input->seekg(3);
  return input;
}

}  // namespace

bool has_trace_start(std::string_view start) {
  return starts_as_trace(start) || is_wide_text_trace(std::string(start));
}

std::unique_ptr<EventReader> make_reader(std::istream& input, ImageOpener open_image) {
  const std::string head = first_bytes(input);
  if (head.starts_with("version https://git-lfs.")) {
    throw Error("is a Git LFS pointer, not the file itself; run 'git lfs pull'");
  }
  if (!starts_as_trace(head)) {
    if (is_wide_text_trace(head)) require_utf8(head);
    throw Error(
        fmt::format("is {}; record one with a run's {}, or start a text trace with "
                    "the line '{} {}'",
                    head.empty() ? "empty, and so no trace" : "not a trace",
                    option("record", "F.trace"), kTextMagic, kFormatVersion));
  }
  const bool binary = head[0] == kBinaryMagic[0] || head.compare(1, 7, kBinaryMagic, 1) == 0;
  return binary ? make_binary_reader(input) : make_text_reader(input, std::move(open_image));
}

TraceFile::TraceFile(const std::filesystem::path& path)
    : name_(path.string()), input_(open_input_file(path)) {
  try {
    reader_ = make_reader(*input_, [folder = path.parent_path()](const std::string& image) {
      return open_image_file(folder / image);
    });
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", name_, error.what()));
  }
}

std::optional<Event> TraceFile::next() {
  try {
    return reader_->next();
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", name_, error.what()));
  }
}

NpuConfig trace_config(const std::filesystem::path& path) { return TraceFile(path).config(); }

bool is_trace(const std::filesystem::path& path) {
  return has_trace_start(as_text(read_start(path, kTraceStartBytes)));
}

void convert(const std::filesystem::path& from, const std::filesystem::path& to, TraceForm form) {
  FileLedger ledger;
  ledger.will_write(to);
  TraceFile reader(from);
  StreamPlaces listed = form == TraceForm::Listing ? find_stream_loads(from) : StreamPlaces();
  const std::unique_ptr<EventWriter> writer =
      form == TraceForm::Binary ? make_binary_writer(to, reader.config())
                                : make_text_writer(to, reader.config(), std::move(listed));
  while (const std::optional<Event> event = reader.next()) writer->write(*event);
  writer->finish();
}

}  // namespace npusim::traces
