#include "sim/rtl/waveform.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>

namespace npusim::sim::cosim {
namespace {

// Beside the file, where there must be room for it anyway. A pipe has no such place.
std::filesystem::path scratch_path_for(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_other(path, ignored)) return path;
  return std::filesystem::temp_directory_path(ignored) / "npusim-waves";
}

}  // namespace

Waveform::Waveform(const std::string& path) : file_(path), changes_(scratch_path_for(path)) {
  changes_.unlink();
  file_.write("$version npusim $end\n$timescale 1ns $end\n");
}

rtl_abi::Sink Waveform::add_unit(const std::string& name) {
  sources_.push_back({this, name, static_cast<char>('A' + sources_.size())});
  return {receive, &sources_.back()};
}

void Waveform::commit() {
  if (committed_) return;
  committed_ = true;
  if (!failure_.empty()) throw Error(failure_);
  file_.write("$enddefinitions $end\n");
  file_.append(changes_);
  file_.commit();
}

void Waveform::receive(void* context, const char* bytes, std::size_t count) {
  Source& source = *static_cast<Source*>(context);
  Waveform& self = *source.waveform;
  if (self.committed_ || !self.failure_.empty()) return;
  try {
    self.add_text(source, {bytes, count});
  } catch (const Error& error) {
    self.failure_ = error.what();
  }
}

void Waveform::add_text(Source& source, std::string_view more) {
  std::string& text = source.partial_line.append(more);
  std::string changes;
  std::size_t begin = 0;
  for (std::size_t end = 0; (end = text.find('\n', begin)) != std::string::npos; begin = end + 1) {
    const std::string_view line(text.data() + begin, end - begin);
    if (source.in_header) {
      add_declaration(source, line);
    } else if (!line.empty()) {
      // A change ends with its identifier code.
      changes += line;
      if (line[0] != '#' && line[0] != '$') changes += source.tag;
      changes += '\n';
    }
  }
  text.erase(0, begin);
  changes_.write(changes);
}

void Waveform::add_declaration(Source& source, std::string_view line) {
  line.remove_prefix(std::min(line.find('$'), line.size()));
  if (line.starts_with("$enddefinitions")) {
    source.in_header = false;
  } else if (line.starts_with("$scope") && source.depth++ == 0) {
    file_.write(fmt::format("$scope module {} $end\n", source.name));
  } else if (line.starts_with("$scope") || line.starts_with("$upscope")) {
    source.depth -= line.starts_with("$upscope") ? 1 : 0;
    file_.write(fmt::format("{}\n", line));
  } else if (line.starts_with("$var")) {
    // $var TYPE WIDTH CODE NAME
    std::size_t end = 0;
    for (int word = 0; word < 4; ++word) end = line.find(' ', line.find_first_not_of(' ', end));
    file_.write(fmt::format("{}{}{}\n", line.substr(0, end), source.tag, line.substr(end)));
  }
}

}  // namespace npusim::sim::cosim
