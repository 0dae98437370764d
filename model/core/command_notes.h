// What a family needs to say something about a stream when its file is read.
#pragma once

#include <fmt/format.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/base/bytes.h"
#include "model/core/frontend.h"

namespace npusim {

// The first command of a kind speaks for the others.
class NoteOnCommands {
 public:
  void add(const Command& command, std::string_view text) {
    if (count_++ > 0) return;
    first_ = fmt::format("the {} at {:#x} {}", kind_name(command), offset_of(command), text);
  }
  void append_to(std::vector<std::string>& notes) const {
    if (count_ == 1) notes.push_back(first_);
    if (count_ > 1) notes.push_back(fmt::format("{} (the first of {})", first_, count_));
  }

 private:
  std::string first_;
  int count_ = 0;
};

// Visits the commands up to the first STOP or fault, and follows no branch.
template <typename Visit>
void visit_commands(Frontend& frontend, std::span<const std::uint32_t> words, const Visit& visit) {
  try {
    frontend.start({}, as_byte_span(words));
    for (;;) {
      const Command& command = frontend.next();
      const auto* signal = std::get_if<Signal>(&command);
      if (signal != nullptr && signal->kind == Signal::Kind::Stop) return;
      visit(command);
    }
  } catch (const DeviceFault&) {
    return;  // running the stream reports it
  }
}

}  // namespace npusim
