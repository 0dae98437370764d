#include "driver/formats/executorch/container.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "driver/formats/dim_order.h"
#include "driver/formats/file_kind.h"
#include "model/base/errors.h"

namespace npusim::driver::executorch {
namespace {

template <typename Root>
const Root* verified_root(ByteSpan file, const char* identifier, std::string_view kind) {
  flatbuffers::Verifier verifier(
      file.data(), std::min<std::size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  if (!has_magic(file, 4, identifier) || !verifier.VerifyBuffer<Root>(identifier)) {
    throw Error(fmt::format("the {} file is cut off or damaged ({} bytes); copy it again", kind,
                            file.size()));
  }
  return flatbuffers::GetRoot<Root>(file.data());
}

// Segments follow the FlatBuffer, from an offset that a header states at byte `base_at`.
ByteSpan segment_in(ByteSpan file, std::size_t base_at, const pte_schema::Segment& segment,
                    std::string_view what) {
  if (segment.size() == 0) return {};
  ByteReader header(file, what);
  header.take(base_at);
  ByteReader reader(file, what);
  reader.take(header.read<std::uint64_t>());
  reader.take(segment.offset());
  return reader.take(segment.size());
}

std::optional<Array> sample_array(const pte_schema::SampleValue& value) {
  if (const auto* stored = value.kind_as_SampleTensor()) {
    const ModelTensor tensor =
        describe_tensor(stored->scalar_type(), stored->sizes(), stored->dim_order());
    const ByteSpan data = bytes_of(stored->data());
    if (data.size() != tensor.bytes()) {
      throw Error(fmt::format("a tensor has {} bytes for the shape {}", data.size(),
                              shape_string(tensor.shape)));
    }
    return Array{tensor.type, tensor.shape, from_memory_order(tensor, {data.begin(), data.end()})};
  }
  const auto scalar = [](DataType type, auto number) {
    const ByteSpan bytes = as_byte_span(std::span(&number, 1));
    return Array{type, {}, {bytes.begin(), bytes.end()}};
  };
  if (const auto* number = value.kind_as_Integer()) return scalar(DataType::Int64, number->value());
  if (const auto* number = value.kind_as_Real()) return scalar(DataType::Float64, number->value());
  if (const auto* flag = value.kind_as_Boolean()) return scalar(DataType::Bool, flag->value());
  return std::nullopt;
}

}  // namespace

void refuse_index(std::string_view what, std::int64_t index) {
  throw Error(fmt::format("the file refers to {} {}, which it does not have", what, index));
}

std::optional<DataType> data_type_of(int scalar_type) {
  static const std::map<int, DataType> types = {
      {0, DataType::UInt8},   {1, DataType::Int8},    {2, DataType::Int16},   {3, DataType::Int32},
      {4, DataType::Int64},   {6, DataType::Float32}, {7, DataType::Float64}, {11, DataType::Bool},
      {27, DataType::UInt16}, {28, DataType::UInt32}};
  const auto found = types.find(scalar_type);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

std::string scalar_type_name(int scalar_type) {
  if (const auto type = data_type_of(scalar_type)) return std::string(to_string(*type));
  if (scalar_type == 5) return "float16";
  return scalar_type == 15 ? "bfloat16" : fmt::format("scalar type {}", scalar_type);
}

ModelTensor describe_tensor(int scalar_type, const flatbuffers::Vector<std::int32_t>* sizes,
                            const flatbuffers::Vector<std::uint8_t>* dim_order) {
  const std::size_t rank = size_of(sizes);
  if (rank > kMaxRank) throw Error(fmt::format("rank {} is over the limit of {}", rank, kMaxRank));
  const bool half = scalar_type == 5 || scalar_type == 15;
  ModelTensor tensor{
      .type = data_type_of(scalar_type).value_or(half ? DataType::UInt16 : DataType::UInt8),
      .type_is_known = data_type_of(scalar_type).has_value()};
  if (rank > 0) tensor.shape.assign(sizes->begin(), sizes->end());
  if (tensor.bytes() > kMaxFileBytes) {
    throw Error(fmt::format("the shape {} needs over 2 GiB", shape_string(tensor.shape)));
  }
  if (rank == 0 || size_of(dim_order) == 0) return tensor;
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  if (dim_order->size() != rank ||
      !std::is_permutation(axes.begin(), axes.end(), dim_order->data())) {
    throw Error(fmt::format("the dim order does not name each of {} axes once", rank));
  }
  if (!std::equal(axes.begin(), axes.end(), dim_order->data())) {
    tensor.dim_order.assign(dim_order->begin(), dim_order->end());
  }
  return tensor;
}

NamedData read_external_data(ByteSpan file) {
  if (file.size() >= 8 && file_kind(file) != FileKind::ExecuTorchData) {
    throw Error("it is not a .ptd file of ExecuTorch's");
  }
  const auto* root = verified_root<pte_schema::ExternalData>(file, "FT01", ".ptd");
  if (!has_magic(file, 8, "FH01")) throw Error("the .ptd file lacks its header");
  NamedData entries;
  for (std::size_t i = 0; i < size_of(root->named_segments()); ++i) {
    const pte_schema::NamedSegment& entry = *root->named_segments()->Get(i);
    entries[text_of(entry.key())] = segment_in(
        file, 32, *element(root->segments(), entry.segment(), "segment"), "the .ptd file");
  }
  return entries;
}

Container::Container(Bytes file, std::string source, const LoadOptions& options)
    : file_(std::make_shared<const Bytes>(std::move(file))),
      source_(std::move(source)),
      copier_(file_->size()),
      pte_(*file_),
      may_look_beside_(options.external.empty()) {
  if (file_kind(pte_) == FileKind::ExecuTorchBundle) {
    bundle_ = verified_root<pte_schema::Bundle>(pte_, "BP08", ".bpte");
    pte_ = bytes_of(bundle_->program());
    if ((pte_.data() - file_->data()) % 8 != 0 || pte_.empty()) {
      throw Error("the .bpte file's program is missing or misaligned");
    }
  }
  program_ = verified_root<pte_schema::Program>(pte_, "ET12", ".pte");
  for (std::size_t i = 0; i < size_of(program_->named_segments()); ++i) {
    const pte_schema::NamedSegment& entry = *program_->named_segments()->Get(i);
    own_entries_[text_of(entry.key())] = segment(entry.segment());
  }
  // A file that is cut off is refused, whichever method is wanted.
  for (std::uint32_t i = 0; i < size_of(program_->segments()); ++i) segment(i);
  for (const std::string& path : options.external) add_external_file(path);
}

ByteSpan Container::segment(std::uint32_t index) const {
  const pte_schema::Segment& found = *element(program_->segments(), index, "segment");
  if (found.size() > 0 && !has_magic(pte_, 8, "eh00")) {
    throw Error("the program has segments but no header for them");
  }
  return segment_in(pte_, 24, found, "the .pte file");
}

ByteSpan Container::delegate_data(const pte_schema::Delegate& delegate) const {
  if (delegate.data() == nullptr) throw Error("the delegate has no data");
  const std::uint32_t index = delegate.data()->index();
  if (delegate.data()->in_segment() != 0) return segment(index);
  return bytes_of(element(program_->delegate_data(), index, "delegate data")->data());
}

ByteSpan Container::tensor_data(const pte_schema::Tensor& tensor, std::uint64_t bytes) {
  const pte_schema::TensorExtras* extras = tensor.extras();
  if (bytes == 0) return {};
  if (extras != nullptr && extras->is_external() != 0) {
    return ByteReader(named_data(text_of(extras->name())), "its external data").take(bytes);
  }
  const std::uint32_t index = tensor.data_index();
  if (index == 0) return {};
  const pte_schema::SegmentParts* parts = program_->constants();
  if (tensor.allocation() != nullptr) {
    const std::uint64_t which = extras == nullptr ? 0 : extras->state_segment();
    parts = element(program_->initial_states(), static_cast<std::int64_t>(which), "state segment");
  } else if (parts == nullptr || size_of(parts->offsets()) == 0) {
    const auto* data = element(program_->inline_constants(), index, "constant")->data();
    return ByteReader(bytes_of(data), "its data").take(bytes);
  }
  ByteReader reader(segment(parts->segment()), "its data");
  reader.take(element(parts->offsets(), index, "constant"));
  return reader.take(bytes);
}

void Container::add_external_file(const std::string& path) {
  auto bytes = std::make_shared<const Bytes>(read_file(path));
  NamedData entries = with_context(path, [&] { return read_external_data(*bytes); });
  external_.push_back({path, std::move(bytes), std::move(entries)});
}

void Container::add_files_beside() {
  namespace fs = std::filesystem;
  may_look_beside_ = false;
  std::error_code code;
  if (!fs::is_regular_file(source_, code)) return;
  const fs::path parent = fs::path(source_).parent_path();
  std::vector<std::string> paths;
  for (fs::directory_iterator at(parent.empty() ? "." : parent, code), end; !code && at != end;
       at.increment(code)) {
    const fs::path extension = at->path().extension();
    if (extension == ".ptd" || extension == ".PTD") paths.push_back(at->path());
  }
  std::ranges::sort(paths);
  for (const std::string& path : paths) {
    try {
      add_external_file(path);
    } catch (const Error& error) {
      unreadable_beside_ = error.what();  // it matters only if the data is nowhere else
    }
  }
}

ByteSpan Container::named_data(std::string_view key) {
  if (const auto own = own_entries_.find(key); own != own_entries_.end()) return own->second;
  if (may_look_beside_) add_files_beside();
  ExternalFile* holder = nullptr;
  for (ExternalFile& file : external_) {
    if (!file.entries.contains(key)) continue;
    if (holder == nullptr) {
      holder = &file;
    } else if (!std::ranges::equal(holder->entries[key], file.entries[key])) {
      throw Error(fmt::format("{} and {} hold different data for '{}'; choose one with {}",
                              holder->path, file.path, key, option("external")));
    }
  }
  if (holder == nullptr && !unreadable_beside_.empty()) throw Error(unreadable_beside_);
  if (holder == nullptr) {
    throw Error(fmt::format(
        "its data '{}' is kept in a .ptd file, {}. Give the one that was exported with it, with {}",
        key,
        external_.empty()       ? "and there is none beside it"
        : external_.size() == 1 ? fmt::format("but not in {}", external_[0].path)
                                : "but in none of those at hand",
        option("external")));
  }
  holder->used = true;
  return holder->entries[key];
}

void Container::add_test_vectors(Model& model, const pte_schema::SampleSuite& suite) {
  for (std::size_t i = 0; i < size_of(suite.samples()); ++i) {
    const pte_schema::Sample& sample = *suite.samples()->Get(i);
    TestVector& vector = model.test_vectors.emplace_back();
    for (const bool inputs : {true, false}) {
      const auto* values = inputs ? sample.inputs() : sample.outputs();
      for (std::size_t k = 0; k < size_of(values); ++k) {
        // Inputs that are not tensors were fixed by the export.
        if (inputs && values->Get(k)->kind_as_SampleTensor() == nullptr) continue;
        std::optional<Array> array = sample_array(*values->Get(k));
        if (!array) throw Error("a value is of no known kind");
        copier_.spend(array->bytes.size() + 16);
        (inputs ? vector.inputs : vector.outputs).push_back(std::move(*array));
      }
    }
    // A bundle may leave out the outputs.
    const bool outputs_fit = vector.outputs.size() == model.outputs.size() ||
                             (vector.outputs.empty() && model.test_vectors[0].outputs.empty());
    if (vector.inputs.size() != model.inputs.size() || !outputs_fit ||
        vector.outputs.size() != model.test_vectors[0].outputs.size()) {
      throw Error(fmt::format("vector {} has {} inputs and {} outputs, and the method {} and {}", i,
                              vector.inputs.size(), vector.outputs.size(), model.inputs.size(),
                              model.outputs.size()));
    }
  }
}

void Container::complete(Model& model) {
  model.storage = file_;
  for (const ExternalFile& file : external_) {
    if (file.used) model.more_storage.push_back(file.bytes);
  }
  for (std::size_t i = 0; bundle_ != nullptr && i < size_of(bundle_->suites()); ++i) {
    const pte_schema::SampleSuite& suite = *bundle_->suites()->Get(i);
    if (text_of(suite.method()) != model.method) continue;
    with_context("its test vectors", [&] { add_test_vectors(model, suite); });
  }
}

}  // namespace npusim::driver::executorch
