#include "conformance/verify/capture.h"

#include <npusim/driver/session.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <unordered_map>

#include "conformance/sources/tflite/host_executor.h"
#include "conformance/verify/truth_values.h"
#include "model/base/bytes.h"
#include "model/core/geometry.h"

namespace npusim::conformance {
namespace {

constexpr int kNoWriter = -1;
constexpr std::uint64_t kMaxCapturedBytes = std::uint64_t{1} << 30;

// The piece that last wrote each byte of device memory.
class WriterMap {
 public:
  // Calls visit(span of writers) for the range, page by page.
  template <typename Visit>
  void for_each(ByteRange range, const Visit& visit) {
    while (!range.empty()) {
      const std::uint64_t start = range.begin % kPageBytes;
      const std::uint64_t count = std::min(range.size(), kPageBytes - start);
      std::vector<int>& page = pages_[range.begin / kPageBytes];
      page.resize(kPageBytes, kNoWriter);
      visit(std::span(page).subspan(start, count));
      range.begin += count;
    }
  }

  std::vector<int> read(ByteRange range) {
    std::vector<int> writers;
    for_each(range,
             [&](std::span<int> run) { writers.insert(writers.end(), run.begin(), run.end()); });
    return writers;
  }

  void write(std::uint64_t address, std::span<const int> writers) {
    for_each({address, address + writers.size()}, [&](std::span<int> run) {
      std::ranges::copy(writers.first(run.size()), run.begin());
      writers = writers.subspan(run.size());
    });
  }

 private:
  static constexpr std::uint64_t kPageBytes = 4096;
  std::unordered_map<std::uint64_t, std::vector<int>> pages_;
};

void add_distinct_writers(std::span<const int> writers, std::set<int>& distinct) {
  int previous = kNoWriter;
  for (const int writer : writers) {
    if (writer != previous && writer != kNoWriter) distinct.insert(writer);
    previous = writer;
  }
}

// `chained` holds the map if memory does not.
Array read_feature_map(const Memory& memory, const FeatureMap& map,
                       std::span<const std::uint8_t> chained) {
  const auto [height, width, depth] = map.shape;
  Array values = Array::zeros(map.type, {height, width, depth});
  const int run_depth = map.rearranged() ? 1 : map.layout == Layout::Nhwc ? depth : kBrickDepth;
  std::uint8_t* to = values.bytes.data();
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      for (int c = 0; c < depth; c += run_depth) {
        const std::size_t bytes = std::min(run_depth, depth - c) * element_bytes(map.type);
        const std::uint64_t address = map.address(y, x, c);
        const std::uint8_t* from =
            map.in_memory() ? memory.find({address, address + bytes}) : &chained[address];
        if (from != nullptr) std::memcpy(to, from, bytes);
        to += bytes;
      }
    }
  }
  return values;
}

class PieceRecorder final : public DeviceObserver {
 public:
  PieceRecorder(const driver::Model& model, Device& device) : model_(model), device_(device) {
    device_.add_observer(*this);
  }
  ~PieceRecorder() override { device_.remove_observer(*this); }
  PieceRecorder(const PieceRecorder&) = delete;
  PieceRecorder& operator=(const PieceRecorder&) = delete;

  Capture run(std::span<const Array> inputs, std::uint64_t cycle_limit) {
    driver::SessionOptions options;
    options.host = make_host_executor();
    options.cycle_limit = cycle_limit;
    // Else an output that nothing writes could pass on what an earlier run left there.
    options.poison_scratch = true;
    options.before_step = [this](int step) { before(model_.steps[step]); };
    options.after_step = [this](int step) { after(model_.steps[step]); };
    driver::Session session(model_, device_, std::move(options));
    session_ = &session;
    for (std::size_t i = 0; i < inputs.size(); ++i) add_host_piece(model_.inputs[i], inputs[i], {});
    capture_.outputs = session.run(inputs);
    for (const int tensor : model_.outputs) {
      tensor_writers_[tensor].resize(model_.tensors[tensor].bytes(), kNoWriter);
      capture_.output_writers.push_back(tensor_writers_[tensor]);
    }
    restate_truth_values(capture_.pieces);
    std::unordered_map<std::string_view, int> firsts;
    for (int index = 0; index < std::ssize(capture_.pieces); ++index) {
      Piece& piece = capture_.pieces[index];
      piece.twin = firsts.try_emplace(as_text(piece.values.bytes), index).first->second;
    }
    return std::move(capture_);
  }

  void on_chained_result(const KernelOperation& /*operation*/,
                         std::span<const std::uint8_t> bytes) override {
    chained_ = bytes;
  }

  void on_complete(const Command& command) override {
    if (const auto* op = std::get_if<KernelOperation>(&command)) add_npu_piece(*op);
    if (const auto* dma = std::get_if<DmaOperation>(&command)) copy_writers(*dma);
  }

 private:
  std::uint64_t address_of(const driver::Placement& placement) const {
    return session_->region_bases(stream_)[placement.region] + placement.offset;
  }

  void before(const driver::Step& step) {
    if (step.unit != driver::Step::Unit::Npu) return;
    stream_ = step.index;
    for (const driver::StreamOperand& input : model_.streams[stream_].inputs) {
      writers_.write(address_of(input.placement), tensor_writers_[input.tensor]);
    }
  }

  void after(const driver::Step& step) {
    if (captured_bytes_ > kMaxCapturedBytes) {
      throw Error("the model's layers hold more than 1 GiB, which is too much to verify");
    }
    if (step.unit == driver::Step::Unit::Jump) return;
    if (step.unit == driver::Step::Unit::Copy) {
      tensor_writers_[step.index] = tensor_writers_[step.tensor];
      return;
    }
    if (step.unit == driver::Step::Unit::Npu) {
      for (const auto& [tensor, placement] : model_.streams[stream_].outputs) {
        const std::uint64_t address = address_of(placement);
        tensor_writers_[tensor] =
            writers_.read({address, address + model_.tensors[tensor].bytes()});
      }
      return;
    }
    const driver::tflite::Operator& op = model_.graph.operators[step.index];
    std::set<int> sources;
    for (const int tensor : op.inputs) add_distinct_writers(tensor_writers_[tensor], sources);
    for (const int tensor : op.outputs) {
      add_host_piece(tensor, session_->read_tensor(tensor),
                     {.cpu_operator = step.index, .sources = {sources.begin(), sources.end()}});
    }
  }

  void add_host_piece(int tensor, Array values, Piece piece) {
    captured_bytes_ += values.bytes.size();
    tensor_writers_[tensor].assign(values.bytes.size(), static_cast<int>(capture_.pieces.size()));
    values.shape = {1, 1, values.size()};
    piece.values = std::move(values);
    capture_.pieces.push_back(std::move(piece));
  }

  void add_npu_piece(const KernelOperation& op) {
    captured_bytes_ += sizeof(Piece) + op.ofm.shape.elements() * element_bytes(op.ofm.type);
    if (captured_bytes_ > kMaxCapturedBytes) return;
    // What kept accumulators hold is not seen, so it counts with the operation that stores them.
    std::set<int>& sources = unstored_sources_;
    const auto note_sources = [&](ByteRange run) {
      writers_.for_each(run, [&](std::span<int> part) { add_distinct_writers(part, sources); });
    };
    const Box whole = Box::whole(op.ofm.shape);
    for_each_run(op.ifm, ifm_box(op, whole), note_sources);
    if (op.reads_ifm2()) for_each_run(op.ifm2, ifm2_box(op, whole), note_sources);
    if (op.ofm.storage == MapStorage::None) return;
    add_result(op, {sources.begin(), sources.end()});
    sources.clear();
    if (op.ofm.rearranged()) add_rearranged_result(op);
    const int index = static_cast<int>(capture_.pieces.size()) - 1;
    if (op.ofm.storage == MapStorage::Chain) sources.insert(index);
    for_each_run(op.ofm, whole, [&](ByteRange run) {
      writers_.for_each(run, [&](std::span<int> part) { std::ranges::fill(part, index); });
    });
  }

  void add_result(const KernelOperation& op, std::vector<int> sources) {
    capture_.pieces.push_back({.operation = op,
                               .stream = stream_,
                               .values = read_feature_map(device_.memory(), op.ofm, chained_),
                               .sources = std::move(sources)});
  }

  // An operation that transposes or mirrors its result as it stores it does the work of two layers.
  // The second piece is a copy of the first, in memory's order.
  void add_rearranged_result(const KernelOperation& op) {
    KernelOperation copy;
    copy.offset = op.offset;
    copy.kind = OpKind::NoPool;
    copy.ifm = op.ofm;
    copy.ofm = op.ofm.stored();
    captured_bytes_ += sizeof(Piece) + capture_.pieces.back().values.bytes.size();
    add_result(copy, {static_cast<int>(capture_.pieces.size()) - 1});
    capture_.pieces.back().is_rearrangement = true;
  }

  void copy_writers(const DmaOperation& dma) {
    if (dma.source.shram || dma.destination.shram) return;
    for (int plane = 0; plane < dma.planes; ++plane) {
      for (int row = 0; row < dma.rows; ++row) {
        const std::uint64_t from = dma.run_address(dma.source, plane, row);
        writers_.write(dma.run_address(dma.destination, plane, row),
                       writers_.read({from, from + dma.bytes}));
      }
    }
  }

  const driver::Model& model_;
  Device& device_;
  const driver::Session* session_ = nullptr;
  int stream_ = 0;
  WriterMap writers_;
  std::set<int> unstored_sources_;  // that reach the next operation inside the NPU
  std::span<const std::uint8_t> chained_;
  // Of the tensors that pass between steps, byte by byte.
  std::map<int, std::vector<int>> tensor_writers_;
  std::uint64_t captured_bytes_ = 0;
  Capture capture_;
};

}  // namespace

Capture capture_run(const driver::Model& model, Device& device, std::span<const Array> inputs,
                    std::uint64_t cycle_limit) {
  return PieceRecorder(model, device).run(inputs, cycle_limit);
}

}  // namespace npusim::conformance
