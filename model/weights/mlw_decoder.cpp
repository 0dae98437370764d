// MLW, the compressed form of weights, read least significant bit first.
//
// A stream is a list of slices. Each has a header, perhaps a new palette, and up to 32,768 indices.
// An index selects a palette entry, or past the palette's end stands for a weight directly. A slice
// may also give, after each weight, the length of the run of zeros that follows it.
//
// Indices and run lengths are Golomb-Rice codes: a quotient in unary, and a remainder of a fixed
// width. So that hardware can decode them in parallel, the codes are not stored one after the
// other. They come in rounds, each of which holds in this order:
//
//   12 flags            whether each position adds anything to the quotient of an index
//   8 or 12 run bits    unary quotients of run lengths: 1 adds one, 0 ends the quotient
//   extra bits          one for each set flag: the position adds 2 if it is set, and else 1
//   remainders          of the indices, then of the runs, whose quotients ended in the round before
//
// A position that adds less than 2 ends its quotient; in a truncated slice every position does.
// Indices and runs take turns, so that neither gets more than 8 values ahead.
#include "model/weights/mlw_decoder.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "model/base/unaligned.h"

namespace npusim {
namespace {

// Values of a slice header's two divisor fields that are no divisors.
constexpr unsigned kNoRuns = 6;
constexpr unsigned kEndMark = 7;
constexpr unsigned kRawIndices = 7;

constexpr unsigned kMostIndex = 511 + 32;  // 512 direct weights behind a full palette
constexpr int kRoundPositions = 12;
constexpr int kMostIndicesAhead = 8;  // of the runs

// Least significant bit first. Past the end it reads zeros, and overran() tells.
class MlwBitReader {
 public:
  explicit MlwBitReader(std::span<const std::uint8_t> bytes) : bytes_(bytes) {}

  // At least 57 valid bits.
  std::uint64_t peek() const {
    const std::size_t byte = position_ / 8;
    std::uint64_t word = 0;
    if (byte + 8 <= bytes_.size()) [[likely]] {
      word = load_unaligned<std::uint64_t>(&bytes_[byte]);
    } else {
      for (std::size_t i = byte; i < bytes_.size(); ++i) {
        word |= std::uint64_t{bytes_[i]} << (8 * (i - byte));
      }
    }
    return word >> (position_ % 8);
  }
  unsigned take(unsigned bits) {
    const unsigned value = peek() & ((1U << bits) - 1);
    position_ += bits;
    return value;
  }
  void skip(unsigned bits) { position_ += bits; }
  void skip_to_byte() { position_ = (position_ + 7) / 8 * 8; }
  bool at_end() const { return position_ >= 8 * bytes_.size(); }
  bool overran() const { return position_ > 8 * bytes_.size(); }
  std::size_t byte_offset() const { return position_ / 8; }

 private:
  std::span<const std::uint8_t> bytes_;
  std::size_t position_ = 0;
};

// The quotients that four positions emit, given their flags and extra bits.
struct QuotientStep {
  std::uint32_t quotients = 0;  // a byte each, without what was pending
  std::uint8_t count = 0;       // of those
  std::uint8_t pending = 0;     // the start of a quotient that a later position ends
  std::uint8_t extra_bits = 0;  // that the four consumed
};

// Every step, worked out in advance, so that decoding needs no branch for each position. It is
// indexed by whether the slice is truncated, and by four flags with the next four bits above them.
constexpr auto kQuotientSteps = [] {
  std::array<std::array<QuotientStep, 256>, 2> steps{};
  for (unsigned truncate = 0; truncate < 2; ++truncate) {
    for (unsigned bits = 0; bits < 256; ++bits) {
      QuotientStep& step = steps[truncate][bits];
      for (unsigned position = 0; position < 4; ++position) {
        const unsigned added = bits >> position & 1 ? 1 + (bits >> (4 + step.extra_bits++) & 1) : 0;
        step.pending += added;
        if (added == 2 && !truncate) continue;
        step.quotients |= std::uint32_t{step.pending} << (8 * step.count++);
        step.pending = 0;
      }
    }
  }
  return steps;
}();

// The Golomb-Rice values of one side of a slice. Remainders follow a round after their quotients.
struct RiceValues {
  int wanted = 0;
  unsigned remainder_bits = 0;
  std::uint32_t* values = nullptr;
  int quotients = 0;
  int remainders = 0;
  std::uint32_t pending = 0;

  // Completes the values whose quotients were known before this round.
  void read_remainders(MlwBitReader& reader, int known) {
    const int end = std::min(known, wanted);
    const unsigned bits = remainder_bits;
    while (remainders < end) {
      const int stop = std::min(end, remainders + 6);  // 6 x 9 bits fit one peek
      std::uint64_t word = reader.peek();
      reader.skip((stop - remainders) * bits);
      for (int i = remainders; i < stop; ++i, word >>= bits) {
        values[i] = values[i] << bits | (word & ((1U << bits) - 1));
      }
      remainders = stop;
    }
  }
};

class MlwDecoder {
 public:
  MlwDecoder(std::span<const std::uint8_t> stream, std::uint64_t max_weights)
      : reader_(stream), max_weights_(max_weights) {
    weights_.reserve(std::min<std::uint64_t>(max_weights, 8 * stream.size()));
  }

  std::vector<std::int16_t> decode() {
    while (!reader_.at_end()) {
      const unsigned run_bits = reader_.take(3);
      if (run_bits == kEndMark) {
        reader_.skip_to_byte();
      } else {
        read_slice(run_bits);
      }
    }
    return std::move(weights_);
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    throw DeviceFault({.kind = FaultKind::BadWeights,
                       .cause = fmt::format("bad weight stream at its byte {}: {}",
                                            reader_.byte_offset(), cause)});
  }

  void read_slice(unsigned run_bits) {
    const bool has_runs = run_bits != kNoRuns;
    if (has_runs && run_bits > 3) fail("the zero-run divisor is reserved");
    const int count = 1 + static_cast<int>(reader_.take(15));
    const unsigned index_bits = reader_.take(3);
    if (index_bits == 6) fail("the index divisor is reserved");
    const bool truncate = reader_.take(1) != 0;
    const bool new_palette = reader_.take(1) != 0;
    if (new_palette) read_palette();
    if (raw_bits_ == 0) fail("the first slice has no palette");

    const bool raw = index_bits == kRawIndices;
    const std::size_t room = count + 2 * kRoundPositions;
    if (indices_.size() < room) indices_.resize(room);
    if (has_runs && runs_.size() < room) runs_.resize(room);
    read_rounds({count, raw ? raw_bits_ : index_bits, indices_.data()},
                {has_runs ? count + new_palette : 0, run_bits, runs_.data()}, raw, truncate);
    if (*std::max_element(indices_.data(), indices_.data() + count) >= index_end_) {
      fail("a weight lies outside -255 to 255");
    }
    if (has_runs) {
      append_with_runs(count, new_palette);
    } else {
      std::int16_t* out = grow(count);
      for (int i = 0; i < count; ++i) out[i] = weight_of_index_[indices_[i]];
    }
  }

  // Fills weight_of_index_. A code holds a weight's sign in its lowest bit, and its magnitude
  // above.
  void read_palette() {
    const unsigned offset = reader_.take(5);
    const unsigned size_code = reader_.take(5);
    const unsigned size = size_code == 0 ? 0 : size_code + 1;
    const unsigned entry_bits = reader_.take(3) + 2;
    raw_bits_ = size == 0 ? entry_bits : std::bit_width(size - 1);
    index_end_ = 512 + size - offset;
    for (unsigned index = 0; index < index_end_; ++index) {
      const unsigned code = index < size ? reader_.take(entry_bits) : index - size + offset;
      const auto magnitude = static_cast<std::int16_t>(code >> 1);
      weight_of_index_[index] = static_cast<std::int16_t>(code & 1 ? -magnitude : magnitude);
    }
  }

  void read_rounds(RiceValues indices, RiceValues runs, bool raw, bool truncate) {
    MlwBitReader reader = reader_;  // a local copy stays in registers
    for (bool active = true; active && !reader.overran();) {
      const int known_indices = indices.quotients;
      const int known_runs = runs.quotients;
      const bool indices_active =
          known_indices < indices.wanted &&
          (runs.wanted == 0 || known_indices - known_runs < kMostIndicesAhead);
      const bool runs_active = known_runs < runs.wanted && known_indices >= known_runs;
      const unsigned flags = indices_active && !raw ? reader.take(kRoundPositions) : 0;
      if (runs_active) read_run_quotients(reader, runs);
      if (indices_active && raw) {
        // Raw indices have no quotient bits: each is all remainder, and wide ones come 8 a round.
        std::fill_n(indices.values + indices.quotients, kRoundPositions, 0);
        indices.quotients += indices.remainder_bits > 5 ? 8 : kRoundPositions;
      } else if (indices_active) {
        read_index_quotients(reader, indices, flags, truncate);
      }
      indices.read_remainders(reader, known_indices);
      runs.read_remainders(reader, known_runs);
      active = indices_active || runs_active;
    }
    reader_ = reader;
    if (reader_.overran()) fail("it ends inside a slice");
  }

  static void read_run_quotients(MlwBitReader& reader, RiceValues& runs) {
    const int positions = runs.remainder_bits == 3 ? 8 : kRoundPositions;
    unsigned bits = reader.take(positions);
    // Without a branch: the quotient is stored at every bit, and kept only if that bit ends it.
    for (int i = 0; i < positions; ++i, bits >>= 1) {
      runs.values[runs.quotients] = runs.pending;
      runs.quotients += ~bits & 1;
      runs.pending = (runs.pending + 1) * (bits & 1);
    }
    // Both kinds of quotient are capped, so that a damaged stream fails a check and cannot wrap.
    runs.pending = std::min(runs.pending, 1U << 28);
  }

  static void read_index_quotients(MlwBitReader& reader, RiceValues& indices, unsigned flags,
                                   bool truncate) {
    std::uint64_t extra = reader.peek();
    for (int nibble = 0; nibble < kRoundPositions / 4; ++nibble, flags >>= 4) {
      const QuotientStep& step = kQuotientSteps[truncate][(flags & 15) | (extra & 15) << 4];
      std::uint32_t* out = indices.values + indices.quotients;
      for (int i = 0; i < 4; ++i) out[i] = step.quotients >> (8 * i) & 255;
      out[0] += indices.pending;
      indices.pending = step.pending + (step.count == 0 ? indices.pending : 0);
      indices.quotients += step.count;
      extra >>= step.extra_bits;
      reader.skip(step.extra_bits);
    }
    indices.pending = std::min(indices.pending, kMostIndex + 1);
  }

  void append_with_runs(int count, bool leading_run) {
    std::uint64_t total = count;
    for (int i = 0; i < count + leading_run; ++i) total += runs_[i];
    std::int16_t* out = grow(total);
    const std::uint32_t* run = runs_.data();
    if (leading_run) out += *run++;
    for (int i = 0; i < count; ++i) {
      *out = weight_of_index_[indices_[i]];
      out += 1 + *run++;
    }
  }

  // Appends zeros, and returns the first.
  std::int16_t* grow(std::uint64_t count) {
    if (count > max_weights_ - weights_.size()) {
      fail(fmt::format("it holds more than the {} weights that the operation takes", max_weights_));
    }
    weights_.resize(weights_.size() + count);
    return weights_.data() + weights_.size() - count;
  }

  MlwBitReader reader_;
  std::uint64_t max_weights_;
  std::vector<std::int16_t> weights_;
  std::vector<std::uint32_t> indices_;
  std::vector<std::uint32_t> runs_;
  std::array<std::int16_t, kMostIndex + 1> weight_of_index_ = {};
  unsigned index_end_ = 0;
  unsigned raw_bits_ = 0;
};

}  // namespace

std::vector<std::int16_t> decode_mlw(std::span<const std::uint8_t> stream,
                                     std::uint64_t max_weights) {
  return MlwDecoder(stream, max_weights).decode();
}

}  // namespace npusim
