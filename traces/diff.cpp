#include <fmt/format.h>
#include <npusim/traces/replay.h>

#include <map>

#include "traces/register_names.h"
#include "traces/results.h"
#include "traces/trace_file.h"

namespace npusim::traces {
namespace {

// Steps through the events of one trace that a diff compares.
class DiffCursor {
 public:
  explicit DiffCursor(const std::filesystem::path& path) : file_(path) { advance(); }

  const NpuConfig& config() const { return file_.config(); }
  bool done() const { return !event_; }
  const Event& event() const { return *event_; }
  std::string text() const {
    return event_ ? "'" + event_text(file_.config(), *event_) + "'" : "nothing more";
  }
  const std::optional<std::uint64_t>& cycles() const { return cycles_; }

  template <typename E>
  const E* get() const {
    return event_ ? std::get_if<E>(&*event_) : nullptr;
  }
  bool at_input() const { return get<LoadEvent>() != nullptr || get<WriteEvent>() != nullptr; }
  bool at_outcome() const {
    return get<ResultEvent>() != nullptr || get<StreamEndEvent>() != nullptr;
  }

  Difference difference(std::string message, std::optional<std::uint32_t> offset = {}) const {
    return {count_ - 1, streams_, offset, std::move(message)};
  }
  std::uint64_t streams() const { return streams_; }

  // The last checked read of each register since the host's last write or load. The reads before it
  // are the host's patience.
  const std::map<std::uint32_t, PollEvent>& polls() const { return polls_; }

  void advance() {
    if (at_input()) polls_.clear();
    if (const auto* end = get<StreamEndEvent>()) {
      ++streams_;
      if (end->cycles) cycles_ = cycles_.value_or(0) + *end->cycles;
    }
    while ((event_ = file_.next())) {
      ++count_;
      if (at_input() || at_outcome() || get<CompareEvent>() != nullptr) return;
      if (const auto* e = get<PollEvent>(); e != nullptr && e->mask != 0) polls_[e->offset] = *e;
      if (const auto* e = get<DescribeEvent>()) names_.add(e->descriptor);
      if (const auto* e = get<MapEvent>()) names_.forget({e->address, e->address + e->bytes});
    }
  }

  const TensorNames& names() const { return names_; }

 private:
  TraceFile file_;
  std::optional<Event> event_;
  std::uint64_t count_ = 0;
  std::uint64_t streams_ = 0;
  std::optional<std::uint64_t> cycles_;
  TensorNames names_;
  std::map<std::uint32_t, PollEvent> polls_;
};

Difference unlike_events(const DiffCursor& a, const DiffCursor& b) {
  return a.difference(fmt::format("A has {} where B has {}", a.text(), b.text()));
}

template <typename ImageEvent>
std::optional<Difference> compare_images(const DiffCursor& a, const DiffCursor& b) {
  const auto* x = a.get<ImageEvent>();
  const auto* y = b.get<ImageEvent>();
  if (x == nullptr || y == nullptr || x->address != y->address ||
      x->bytes.size() != y->bytes.size()) {
    return unlike_events(a, b);
  }
  if (x->bytes == y->bytes) return std::nullopt;
  return a.difference(
      describe_difference(x->address, x->bytes, y->bytes, a.names(), "in A", "in B"));
}

std::optional<Difference> compare_inputs(const DiffCursor& a, const DiffCursor& b) {
  if (a.get<WriteEvent>() != nullptr && !b.done() && a.event() == b.event()) return std::nullopt;
  return compare_images<LoadEvent>(a, b);
}

std::optional<Difference> compare_outcomes(const DiffCursor& a, const DiffCursor& b) {
  const auto* x = a.get<ResultEvent>();
  const auto* y = b.get<ResultEvent>();
  if (x != nullptr && y != nullptr && x->kind == y->kind) {
    if (x->hash == y->hash) return std::nullopt;
    return a.difference(
        fmt::format(
            "stream {}: the {} at {:#x} wrote other bytes (hash {:#018x} in A, {:#018x} in B)",
            a.streams(), x->kind, x->offset, x->hash, y->hash),
        x->offset);
  }
  const auto* p = a.get<StreamEndEvent>();
  const auto* q = b.get<StreamEndEvent>();
  if (p == nullptr || q == nullptr) return unlike_events(a, b);
  if (p->fault == q->fault && p->offset == q->offset) return std::nullopt;
  return a.difference(fmt::format("stream {} {} in A, and {} in B", a.streams(),
                                  describe_ending(*p), describe_ending(*q)));
}

std::optional<Difference> compare_polls(const DiffCursor& a, const DiffCursor& b) {
  for (const auto& [offset, x] : a.polls()) {
    const auto y = b.polls().find(offset);
    if (y == b.polls().end() || ((x.value ^ y->second.value) & x.mask & y->second.mask) == 0) {
      continue;
    }
    return a.difference(fmt::format(
        "register {:#05x} {} is polled for {:#010x} in A, and {:#010x} in B", offset,
        register_name(a.config(), offset), x.value & x.mask, y->second.value & y->second.mask));
  }
  return std::nullopt;
}

// A load is named by the descriptors that follow it, so its bytes are described after the step.
void note_input_difference(DiffCursor& a, DiffCursor& b, TraceDiff& result) {
  result.input_difference = compare_inputs(a, b);
  if (a.get<LoadEvent>() == nullptr || b.get<LoadEvent>() == nullptr) return;
  const LoadEvent x = *a.get<LoadEvent>();
  const LoadEvent y = *b.get<LoadEvent>();
  a.advance();
  b.advance();
  if (x.address != y.address || x.bytes.size() != y.bytes.size()) return;
  result.input_difference->message =
      describe_difference(x.address, x.bytes, y.bytes, a.names(), "in A", "in B");
}

// Compares the two present events, and moves past what it has dealt with.
void diff_step(DiffCursor& a, DiffCursor& b, TraceDiff& result) {
  bool advance_a = true;
  bool advance_b = true;
  if (a.at_outcome() != b.at_outcome() && !a.done() && !b.done() &&
      !(result.operations > 0 && (a.at_input() || b.at_input()))) {
    // A log from a board has no results to compare with.
    const DiffCursor& ahead = a.at_outcome() ? a : b;
    const auto* end = ahead.get<StreamEndEvent>();
    if (end != nullptr && end->fault) result.difference = unlike_events(a, b);
    result.unpaired_operations += end == nullptr ? 1 : 0;
    advance_a = a.at_outcome();
    advance_b = b.at_outcome();
  } else if (a.at_input() || b.at_input()) {
    if (!result.input_difference && a.at_input() && b.at_input()) {
      result.difference = compare_polls(a, b);
      if (result.difference) return;
    }
    if (!result.input_difference && compare_inputs(a, b))
      return note_input_difference(a, b, result);
    advance_a = a.at_input();
    advance_b = b.at_input();
  } else if (a.at_outcome() || b.at_outcome()) {
    result.difference = compare_outcomes(a, b);
    result.operations += !result.difference && a.get<ResultEvent>() != nullptr;
  } else {
    result.difference = compare_images<CompareEvent>(a, b);
  }
  if (advance_a && !a.done()) a.advance();
  if (advance_b && !b.done()) b.advance();
}

}  // namespace

TraceDiff diff(const std::filesystem::path& a, const std::filesystem::path& b) {
  DiffCursor first(a);
  DiffCursor second(b);
  TraceDiff result;
  if (first.config() != second.config()) {
    result.difference =
        Difference{.message = fmt::format("A was recorded on {}, and B on {}",
                                          first.config().name(), second.config().name())};
  }
  while (!result.difference && !(first.done() && second.done())) diff_step(first, second, result);
  if (result.equal()) result.difference = compare_polls(first, second);
  while (!first.done()) first.advance();
  while (!second.done()) second.advance();
  result.cycles_a = first.cycles();
  result.cycles_b = second.cycles();
  return result;
}

}  // namespace npusim::traces
