#include "sim/rtl/vectors.h"

#include <fmt/format.h>

#include <iterator>

#include "sim/rtl/bits.h"

namespace npusim::sim::cosim {
namespace {

// As a concatenation: "{in_ifm[271:0], in_last[0:0]}".
std::string payload_layout(const Channel& channel) {
  std::string text;
  for (const Field& field : channel.payload) {
    text += fmt::format("{}{}[{}:0]", text.empty() ? "{" : ", ", field.name, field.bits - 1);
  }
  return text + "}";
}

// Without leading zeros.
std::string payload_digits(const Channel& channel, const std::uint32_t* frame) {
  int bits = 0;
  for (const Field& field : channel.payload) bits += field.bits;
  std::vector<std::uint32_t> words(words_for(bits));
  {
    BitWriter writer(words.data());
    for (auto field = channel.payload.rbegin(); field != channel.payload.rend(); ++field) {
      for (int bit = 0; bit < field->bits; bit += 32) {
        writer.put(frame[field->word + bit / 32], std::min(32, field->bits - bit));
      }
    }
  }
  while (words.size() > 1 && words.back() == 0) words.pop_back();
  std::string text = fmt::format("{:x}", words.back());
  for (auto word = words.rbegin() + 1; word != words.rend(); ++word) {
    fmt::format_to(std::back_inserter(text), "{:08x}", *word);
  }
  return text;
}

}  // namespace

VectorFiles::VectorFiles(const std::string& stem, std::span<const Channel> stimuli,
                         std::span<const Channel> responses)
    : stimulus_(stem + ".stimulus.hex") {
  const std::string title = fmt::format("// npusim RTL vectors, version {}\n", kVersion);
  stimulus_.write(title);
  stimulus_.write(fmt::format("// channel, transfers on {} that must come first, payload\n",
                              responses[0].name));
  for (std::size_t i = 0; i < stimuli.size(); ++i) {
    stimulus_.write(fmt::format("// {} = {}\n", i, payload_layout(stimuli[i])));
  }
  for (const Channel& channel : responses) {
    responses_.emplace_back(fmt::format("{}.{}.hex", stem, channel.name))
        .write(fmt::format("{}// {}\n", title, payload_layout(channel)));
  }
}

void VectorFiles::add_stimulus(int index, const Channel& channel, std::uint64_t after,
                               const std::uint32_t* frame) {
  stimulus_.write(fmt::format("{:x} {:x} {}\n", index, after, payload_digits(channel, frame)));
}

void VectorFiles::add_response(int index, const Channel& channel, const std::uint32_t* frame) {
  responses_[index].write(payload_digits(channel, frame) + "\n");
}

void VectorFiles::commit() {
  stimulus_.commit();
  for (PendingFile& file : responses_) file.commit();
}

}  // namespace npusim::sim::cosim
