// A stream gets one palette, and is planned with and without zero runs. Each plan cuts it into
// slices by a shortest path over the Golomb-Rice parameters, and the shorter plan is written.
#include "model/weights/mlw_encoder.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>

namespace npusim {
namespace mlw_encoding {
namespace {

constexpr int kCodes = 512;  // a weight's code is twice its magnitude, plus 1 if it is negative
constexpr int kMaxPalette = 32;
constexpr int kMaxOffset = 31;
constexpr int kMaxQuotient = 31;
constexpr int kChunk = 64;  // slices are made of chunks of this many coded weights
constexpr int kMaxSliceChunks = 511;
constexpr int kSliceOverheadBits = 36;  // the header, and the unused part of the last round
constexpr int kIndexDivisors = 6;
constexpr int kRunDivisors = 4;
constexpr int kRaw = 7;
constexpr int kNoRuns = 6;
constexpr int kEndMark = 7;
constexpr std::int64_t kImpossible = std::numeric_limits<std::int64_t>::max() / 4;

using Histogram = std::array<std::int64_t, kCodes>;

int code_of(int weight) { return weight < 0 ? 1 - 2 * weight : 2 * weight; }

struct Palette {
  std::vector<int> entries;
  int offset = 0;
  int entry_bits = 2;
  std::array<std::uint16_t, kCodes> indices = {};  // by code

  int raw_bits() const {
    return entries.empty() ? entry_bits : static_cast<int>(std::bit_width(entries.size() - 1));
  }
  std::int64_t bits() const { return std::ssize(entries) * entry_bits; }
};

// `used` lists the codes that occur, most frequent first. The first `size` form the palette.
Palette make_palette(const std::vector<int>& used, int size) {
  Palette palette;
  const auto direct = used.begin() + std::min<std::ptrdiff_t>(size, std::ssize(used));
  palette.entries.assign(used.begin(), direct);
  if (palette.entries.size() == 1) palette.entries.push_back(0);  // one entry has no size code
  if (direct != used.end()) {
    palette.offset = std::min(*std::min_element(direct, used.end()), kMaxOffset);
  }
  const int widest =
      size == 0 ? std::ranges::max(used) - palette.offset : std::ranges::max(palette.entries);
  palette.entry_bits = std::max<int>(2, std::bit_width(static_cast<unsigned>(widest)));
  for (int rank = 0; rank < std::ssize(used); ++rank) {
    palette.indices[used[rank]] = rank < size ? rank : size + used[rank] - palette.offset;
  }
  return palette;
}

// What a stretch of indices costs, from their sums and their largest.
struct IndexStatistics {
  std::int64_t count = 0;
  int largest = 0;
  std::array<std::int64_t, kIndexDivisors> quotients = {};
  std::array<std::int64_t, kIndexDivisors> twos = {};  // quotients that truncation shortens

  void add(int index, std::int64_t times) {
    count += times;
    largest = std::max(largest, index);
#pragma GCC unroll 6
    for (int divisor = 0; divisor < kIndexDivisors; ++divisor) {
      quotients[divisor] += times * (index >> divisor);
      twos[divisor] += index >> divisor == 2 ? times : 0;
    }
  }
};

struct IndexCoding {
  int divisor = kRaw;
  bool truncated = false;

  std::int64_t bits(const IndexStatistics& statistics, const Palette& palette) const {
    if (divisor == kRaw) {
      const int width = palette.raw_bits();
      return statistics.largest >> width == 0 ? statistics.count * width : kImpossible;
    }
    if (statistics.largest >> divisor > (truncated ? 2 : kMaxQuotient)) return kImpossible;
    return statistics.count * (divisor + 1) + statistics.quotients[divisor] -
           (truncated ? statistics.twos[divisor] : 0);
  }
};

constexpr int kIndexCodings = 2 * kIndexDivisors + 1;

IndexCoding index_coding(int number) {
  return number == kIndexCodings - 1 ? IndexCoding{} : IndexCoding{number / 2, number % 2 == 1};
}

Palette choose_palette(const Histogram& histogram) {
  std::vector<int> used;
  for (int code = 0; code < kCodes; ++code) {
    if (histogram[code] > 0) used.push_back(code);
  }
  std::ranges::stable_sort(used, [&](int a, int b) { return histogram[a] > histogram[b]; });
  Palette best;
  std::int64_t best_bits = kImpossible;
  for (const int size : {0, 2, 8, kMaxPalette}) {
    Palette palette = make_palette(used, size);
    IndexStatistics statistics;
    for (const int code : used) statistics.add(palette.indices[code], histogram[code]);
    if (statistics.largest >= kCodes) continue;
    // Rare large indices force a wide divisor only on the slices that hold them.
    IndexStatistics typical = statistics;
    typical.largest = std::min(typical.largest, kMaxQuotient);
    for (int number = 0; number < kIndexCodings; ++number) {
      const IndexCoding coding = index_coding(number);
      const bool bounded = coding.divisor == kRaw || coding.truncated;
      const std::int64_t bits =
          palette.bits() + coding.bits(bounded ? statistics : typical, palette);
      if (bits < best_bits) {
        best_bits = bits;
        best = palette;
      }
    }
  }
  return best;
}

struct Slice {
  std::size_t begin = 0;  // in coded weights
  std::size_t end = 0;
  IndexCoding coding;
  int run_divisor = kNoRuns;
};

struct Plan {
  Palette palette;
  std::vector<std::uint16_t> indices;
  std::vector<std::uint32_t>
      runs;  // none, or the zeros before each coded weight and after the last
  std::vector<Slice> slices;
  std::int64_t bits = 0;
};

std::array<std::int64_t, kRunDivisors> run_bits(const Plan& plan, std::size_t begin,
                                                std::size_t end) {
  std::array<std::int64_t, kRunDivisors> bits = {};
  if (plan.runs.empty()) return bits;
  for (std::size_t i = begin == 0 ? 0 : begin + 1; i <= end; ++i) {
#pragma GCC unroll 4
    for (int divisor = 0; divisor < kRunDivisors; ++divisor) {
      bits[divisor] += (plan.runs[i] >> divisor) + divisor + 1;
    }
  }
  return bits;
}

// The cheapest pair of codings for each chunk, given that a change starts a new slice.
std::vector<int> cheapest_states(Plan& plan) {
  const int states = kIndexCodings * (plan.runs.empty() ? 1 : kRunDivisors);
  const std::size_t chunks = (plan.indices.size() + kChunk - 1) / kChunk;
  std::array<std::int64_t, std::size_t{kIndexCodings}* kRunDivisors> total = {};
  std::vector<std::uint64_t> switched(chunks);  // a bit for each state
  std::vector<int> best(chunks);
  for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
    const std::size_t begin = chunk * kChunk;
    const std::size_t end = std::min(begin + kChunk, plan.indices.size());
    IndexStatistics statistics;
    for (std::size_t i = begin; i < end; ++i) statistics.add(plan.indices[i], 1);
    const auto runs = run_bits(plan, begin, end);
    const std::int64_t switch_bits = chunk == 0 ? 0 : total[best[chunk - 1]] + kSliceOverheadBits;
    for (int number = 0; number < kIndexCodings; ++number) {
      const std::int64_t bits = index_coding(number).bits(statistics, plan.palette);
      for (int state = number; state < states; state += kIndexCodings) {
        if (switch_bits < total[state]) switched[chunk] |= std::uint64_t{1} << state;
        total[state] = std::min(total[state], switch_bits) + bits + runs[state / kIndexCodings];
      }
    }
    best[chunk] =
        static_cast<int>(std::min_element(total.begin(), total.begin() + states) - total.begin());
  }
  plan.bits = total[best.back()] + plan.palette.bits();
  for (std::size_t chunk = chunks - 1; chunk > 0; --chunk) {
    if ((switched[chunk] >> best[chunk] & 1) == 0) best[chunk - 1] = best[chunk];
  }
  return best;
}

void cut_slices(Plan& plan) {
  const std::vector<int> states = cheapest_states(plan);
  for (std::size_t first = 0, last = 0; first < states.size(); first = last) {
    const int state = states[first];
    while (last < states.size() && states[last] == state && last - first < kMaxSliceChunks) ++last;
    plan.slices.push_back({first * kChunk, std::min(last * kChunk, plan.indices.size()),
                           index_coding(state % kIndexCodings),
                           plan.runs.empty() ? kNoRuns : state / kIndexCodings});
  }
}

Plan plan_without_runs(std::span<const std::int16_t> weights, const Histogram& histogram) {
  Plan plan = {choose_palette(histogram)};
  plan.indices.resize(weights.size());
  std::ranges::transform(weights, plan.indices.begin(),
                         [&](int weight) { return plan.palette.indices[code_of(weight)]; });
  cut_slices(plan);
  return plan;
}

Plan plan_with_runs(std::span<const std::int16_t> weights, Histogram histogram) {
  // A slice codes at least one weight, so a stream of zeros codes its last.
  const bool all_zero = histogram[0] == std::ssize(weights);
  histogram[0] = all_zero ? 1 : 0;
  Plan plan = {choose_palette(histogram)};
  const std::int64_t coded = std::accumulate(histogram.begin(), histogram.end(), std::int64_t{0});
  plan.indices.resize(coded);
  plan.runs.resize(coded + 1);
  std::size_t next = 0;
  for (const int weight : weights) {
    if (weight == 0) {
      ++plan.runs[next];
    } else {
      plan.indices[next++] = plan.palette.indices[code_of(weight)];
    }
  }
  if (all_zero) --plan.runs[0];
  cut_slices(plan);
  return plan;
}

class BitWriter {
 public:
  explicit BitWriter(std::int64_t expected_bits) { bytes_.reserve(expected_bits / 8 + 64); }

  void put(std::uint32_t value, int bits) {
    pending_ |= std::uint64_t{value} << pending_bits_;
    pending_bits_ += bits;
    for (; pending_bits_ >= 8; pending_bits_ -= 8, pending_ >>= 8) {
      bytes_.push_back(static_cast<std::uint8_t>(pending_));
    }
  }

  // All that follows the first end mark is ones, which read as more of them.
  std::vector<std::uint8_t> finish() {
    put(kEndMark, 3);
    while (pending_bits_ != 0 || bytes_.size() % 16 != 0) put(1, 1);
    return std::move(bytes_);
  }

 private:
  std::vector<std::uint8_t> bytes_;
  std::uint64_t pending_ = 0;
  int pending_bits_ = 0;
};

// One of a slice's two interleaved sequences, as far as it has been written.
template <typename Value>
struct Sequence {
  std::span<const Value> values;
  int remainder_bits = 0;
  std::size_t started = 0;    // quotients written, those that fill the last round included
  std::size_t finished = 0;   // remainders written
  std::uint32_t written = 0;  // of the current quotient

  bool open() const { return started < values.size(); }
  std::uint32_t left() const { return open() ? (values[started] >> remainder_bits) - written : 0; }
  void advance(bool ends, std::uint32_t amount) {
    started += ends;
    written = ends ? 0 : written + amount;
  }
  void write_remainders(std::size_t end, BitWriter& out) {
    for (; finished < std::min(end, values.size()); ++finished) {
      out.put(values[finished] & ((1U << remainder_bits) - 1), remainder_bits);
    }
  }
};

struct IndexRound {
  std::uint32_t flags = 0;
  std::uint32_t extra = 0;  // a bit for each set flag
  int extra_bits = 0;
};

IndexRound next_index_round(Sequence<std::uint16_t>& indices, const IndexCoding& coding) {
  IndexRound round;
  if (coding.divisor == kRaw) {
    indices.started += indices.remainder_bits > 5 ? 8 : 12;
    return round;
  }
  for (int position = 0; position < 12; ++position) {
    const std::uint32_t left = indices.left();
    round.flags |= std::uint32_t{left > 0} << position;
    round.extra |= std::uint32_t{left > 1} << round.extra_bits;
    round.extra_bits += left > 0;
    indices.advance(left < 2 || coding.truncated, 2);
  }
  return round;
}

void write_run_round(Sequence<std::uint32_t>& runs, BitWriter& out) {
  const int positions = runs.remainder_bits == 3 ? 8 : 12;
  std::uint32_t bits = 0;
  for (int position = 0; position < positions; ++position) {
    const bool more = runs.left() > 0;
    bits |= std::uint32_t{more} << position;
    runs.advance(!more, 1);
  }
  out.put(bits, positions);
}

void write_header(const Palette& palette, const Slice& slice, BitWriter& out) {
  out.put(slice.run_divisor, 3);
  out.put(slice.end - slice.begin - 1, 15);
  out.put(slice.coding.divisor, 3);
  out.put(slice.coding.truncated, 1);
  out.put(slice.begin == 0, 1);
  if (slice.begin != 0) return;
  out.put(palette.offset, 5);
  out.put(palette.entries.empty() ? 0 : palette.entries.size() - 1, 5);
  out.put(palette.entry_bits - 2, 3);
  for (const int entry : palette.entries) out.put(entry, palette.entry_bits);
}

void write_body(const Plan& plan, const Slice& slice, BitWriter& out) {
  const bool raw = slice.coding.divisor == kRaw;
  const bool has_runs = slice.run_divisor != kNoRuns;
  Sequence<std::uint16_t> indices = {
      std::span(plan.indices).subspan(slice.begin, slice.end - slice.begin),
      raw ? plan.palette.raw_bits() : slice.coding.divisor};
  Sequence<std::uint32_t> runs;
  if (has_runs) {
    const std::size_t first = slice.begin == 0 ? 0 : slice.begin + 1;
    runs = {std::span(plan.runs).subspan(first, slice.end + 1 - first), slice.run_divisor};
  }
  for (bool active = true; active;) {
    const std::size_t indices_before = indices.started;
    const std::size_t runs_before = runs.started;
    const bool indices_active = indices.open() && (!has_runs || indices_before < runs_before + 8);
    const bool runs_active = runs.open() && indices_before >= runs_before;
    const IndexRound round =
        indices_active ? next_index_round(indices, slice.coding) : IndexRound{};
    if (indices_active && !raw) out.put(round.flags, 12);
    if (runs_active) write_run_round(runs, out);
    out.put(round.extra, round.extra_bits);
    indices.write_remainders(indices_before, out);
    runs.write_remainders(runs_before, out);
    active = indices_active || runs_active;
  }
}

std::vector<std::uint8_t> encode(std::span<const std::int16_t> weights) {
  Histogram histogram = {};
  for (const int weight : weights) {
    if (weight < -kMaxWeight || weight > kMaxWeight) {
      throw Error(fmt::format("weight {} is outside -{} to {}", weight, kMaxWeight, kMaxWeight));
    }
    ++histogram[code_of(weight)];
  }
  Plan plan = plan_without_runs(weights, histogram);
  // Runs cost each coded weight a bit, which rarer zeros cannot repay.
  if (histogram[0] * 12 > std::ssize(weights)) {
    Plan with_runs = plan_with_runs(weights, histogram);
    if (with_runs.bits < plan.bits) plan = std::move(with_runs);
  }
  BitWriter out(plan.bits);
  for (const Slice& slice : plan.slices) {
    write_header(plan.palette, slice, out);
    write_body(plan, slice, out);
  }
  return out.finish();
}

}  // namespace
}  // namespace mlw_encoding

std::vector<std::uint8_t> encode_mlw(std::span<const std::int16_t> weights) {
  return weights.empty() ? std::vector<std::uint8_t>{} : mlw_encoding::encode(weights);
}

}  // namespace npusim
