// Turns one method of an ExecuTorch program into a Model.
//
// A method is a table of values and a list of instructions on them. Each tensor becomes a tensor
// of the model, and so does each number that an instruction writes. All other values are copied
// into the arguments of the operators that take them.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/model/memory.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "driver/formats/executorch/container.h"
#include "driver/formats/executorch/delegate.h"
#include "driver/formats/formats.h"
#include "driver/formats/region_use.h"
#include "model/base/errors.h"

namespace npusim::driver::executorch {
namespace {

namespace schema = pte_schema;
using Value = tflite::Argument::Value;

constexpr std::uint64_t kMaxPlannedBytes = std::uint64_t{1} << 30;
constexpr std::uint64_t kMaxUnfoldedBytes = std::uint64_t{256} << 20;

// Absent for a value that is not a number.
std::optional<Value> number_of(const schema::Value& value) {
  if (const auto* number = value.kind_as_Integer()) return Value(std::int64_t{number->value()});
  if (const auto* number = value.kind_as_Real()) return Value(number->value());
  if (const auto* flag = value.kind_as_Boolean()) return Value(flag->value() != 0);
  return std::nullopt;
}

bool runs_nothing(const schema::Plan& plan) {
  return size_of(plan.chains()) == 0 || size_of(plan.chains()->Get(0)->instructions()) == 0;
}

class MethodReader {
 public:
  MethodReader(Container& container, const schema::Plan& plan, Model& model)
      : container_(container), plan_(plan), model_(model), graph_(model.graph) {}

  void read() {
    plan_buffers();
    for (const int value : container_.copier().copy(plan_.inputs())) add_input(value);
    for (std::size_t chain = 0; chain < size_of(plan_.chains()); ++chain) {
      read_chain(*plan_.chains()->Get(chain));
    }
    for (const int value : container_.copier().copy(plan_.outputs())) add_output(value);
    for (std::size_t i = 0; i < model_.tensors.size(); ++i) {
      graph_.tensors[i].name = model_.tensors[i].name;
    }
    graph_.file = std::shared_ptr<const Bytes>(storage_, storage_->file.get());
    graph_.inputs = model_.inputs;
    graph_.outputs = model_.outputs;
  }

  const CompiledShapes& last_shapes() const { return last_shapes_; }

 private:
  // What the graph's spans point into.
  struct Storage {
    std::shared_ptr<const Bytes> file;
    std::deque<Bytes> numbers;
  };

  const schema::Value& value_at(std::int64_t index) const {
    return *element(plan_.values(), index, "value");
  }

  // Instructions and values can share their parts, so a small file could ask for any amount.
  void spend(std::uint64_t bytes) {
    unfolded_bytes_ += bytes;
    if (unfolded_bytes_ > kMaxUnfoldedBytes) {
      throw Error("the file is malformed: its instructions unfold to over 256 MiB");
    }
  }

  // The buffers lie one after the other.
  void plan_buffers() {
    const std::vector<std::int64_t> sizes = container_.copier().copy(plan_.buffer_sizes());
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const auto bytes = static_cast<std::uint64_t>(i == 0 ? 0 : sizes[i]);
      if (bytes > kMaxPlannedBytes - model_.planned_bytes) {
        throw Error("its planned memory is over the limit of 1 GiB");
      }
      buffers_.push_back({model_.planned_bytes, model_.planned_bytes + bytes});
      model_.planned_bytes += bytes;
    }
  }

  std::uint64_t planned_offset(const schema::Allocation& place, std::uint64_t bytes) const {
    if (place.buffer() >= buffers_.size()) refuse_index("planned buffer", place.buffer());
    const ByteRange buffer = buffers_[place.buffer()];
    if (place.offset_high() != 0 || place.offset_low() + bytes > buffer.size()) {
      throw Error(fmt::format("its {} bytes do not lie within planned buffer {}, which has {}",
                              bytes, place.buffer(), buffer.size()));
    }
    return buffer.begin + place.offset_low();
  }

  int add_tensor(ModelTensor tensor, ByteSpan data, std::string unsupported_type = {}) {
    spend(512 + tensor.name.size());
    if (!tensor.planned_offset) own_bytes_ += tensor.bytes();
    if (own_bytes_ > Memory::kDefaultLimitBytes) throw Error("its tensors need over 4 GiB");
    graph_.tensors.push_back({.type = tensor.type,
                              .unsupported_type = std::move(unsupported_type),
                              .shape = tensor.shape,
                              .data = data});
    model_.tensors.push_back(std::move(tensor));
    return static_cast<int>(model_.tensors.size()) - 1;
  }

  int add_stored_tensor(const schema::Tensor& stored, std::int64_t value) {
    ModelTensor tensor = describe_tensor(stored.scalar_type(), stored.sizes(), stored.dim_order());
    if (stored.storage_offset() != 0) throw Error("it has a storage offset");
    if (stored.extras() != nullptr) tensor.name = text_of(stored.extras()->name());
    if (tensor.name.empty()) tensor.name = fmt::format("value{}", value);
    if (stored.allocation() != nullptr && tensor.bytes() > 0) {
      tensor.planned_offset = planned_offset(*stored.allocation(), tensor.bytes());
    }
    const ByteSpan data = container_.tensor_data(stored, tensor.bytes());
    std::string unsupported = tensor.type_is_known ? "" : scalar_type_name(stored.scalar_type());
    if (stored.dynamism() > 1) unsupported = "of unbounded shape";
    const int index = add_tensor(std::move(tensor), data, std::move(unsupported));
    if (stored.dynamism() == 1) bounded_.insert(index);
    if (!data.empty() && stored.allocation() != nullptr) add_variable(index);
    return index;
  }

  // A number as a tensor without axes.
  int add_number(const Value& number, std::string name) {
    Bytes* bytes = &storage_->numbers.emplace_back();
    ModelTensor tensor{.name = std::move(name)};
    const auto store = [&](DataType type, auto content) {
      tensor.type = type;
      bytes->resize(sizeof content);
      std::memcpy(bytes->data(), &content, sizeof content);
    };
    if (const auto* whole = std::get_if<std::int64_t>(&number)) store(DataType::Int64, *whole);
    if (const auto* real = std::get_if<double>(&number)) store(DataType::Float64, *real);
    if (const auto* flag = std::get_if<bool>(&number)) store(DataType::Bool, *flag);
    return add_tensor(std::move(tensor), *bytes);
  }

  int tensor_of(std::int64_t index) {
    if (const auto known = tensors_.find(index); known != tensors_.end()) return known->second;
    const schema::Value& value = value_at(index);
    const int tensor = with_context(fmt::format("value {}", index), [&] {
      if (const auto* stored = value.kind_as_Tensor()) return add_stored_tensor(*stored, index);
      const std::optional<Value> number = number_of(value);
      if (!number) throw Error("it is used as a tensor or a number, and is neither");
      numbers_.insert(static_cast<int>(model_.tensors.size()));
      return add_number(*number, fmt::format("value{}", index));
    });
    return tensors_[index] = tensor;
  }

  void add_variable(int tensor) {
    model_.variables.push_back(tensor);
    note_written(tensor);
  }

  void note_written(int index) {
    const ModelTensor& tensor = model_.tensors[index];
    written_.insert(index);
    if (!tensor.planned_offset) return;
    ByteRange range = {*tensor.planned_offset, *tensor.planned_offset + tensor.bytes()};
    for (auto at = written_bytes_.upper_bound(range.end);
         at != written_bytes_.begin() && std::prev(at)->second >= range.begin;) {
      --at;
      range = {std::min(range.begin, at->first), std::max(range.end, at->second)};
      at = written_bytes_.erase(at);
    }
    written_bytes_[range.begin] = range.end;
  }

  int written(int index) {
    const ModelTensor& tensor = model_.tensors[index];
    if (graph_.tensors[index].is_constant() && !tensor.planned_offset &&
        !numbers_.contains(index)) {
      throw Error(fmt::format("it writes to the constant '{}'", tensor.name));
    }
    note_written(index);
    return index;
  }

  // Planned memory that is read before anything writes it is a mutable buffer. A view has no
  // instruction: it is a tensor on bytes that were written under another name.
  int used(int index) {
    const ModelTensor& tensor = model_.tensors[index];
    if (written_.contains(index) || tensor.bytes() == 0 || graph_.tensors[index].is_constant()) {
      return index;
    }
    if (!tensor.planned_offset) {
      throw Error(fmt::format("tensor '{}' is read, but nothing writes it", tensor.name));
    }
    const auto after = written_bytes_.upper_bound(*tensor.planned_offset);
    if (after == written_bytes_.begin() || std::prev(after)->second <= *tensor.planned_offset) {
      add_variable(index);
      say("the file gives a mutable buffer no initial value, so it starts at zero here; a target "
          "leaves it undefined");
    }
    return index;
  }

  void say(const std::string& note) {
    if (std::ranges::count(model_.notes, note) == 0) model_.notes.push_back(note);
  }

  int edge_tensor(int index, std::string name) {
    if (!graph_.tensors[index].unsupported_type.empty()) {
      say(fmt::format("'{}' is {}, and is taken as raw {} values", name,
                      graph_.tensors[index].unsupported_type,
                      to_string(model_.tensors[index].type)));
    }
    if (bounded_.contains(index)) say("its shapes are dynamic, and npusim runs the largest");
    if (!model_.tensors[index].name.starts_with("input"))
      model_.tensors[index].name = std::move(name);
    return index;
  }

  // The runtime insists that an input which is no tensor has the value that was exported.
  void add_input(int value) {
    if (value_at(value).kind_as_Tensor() == nullptr) return;
    const int index = written(tensor_of(value));
    model_.inputs.push_back(edge_tensor(index, fmt::format("input{}", model_.inputs.size())));
  }

  void add_output(int value) {
    if (value_at(value).kind_as_Tensor() == nullptr && !number_of(value_at(value))) return;
    const int index = used(tensor_of(value));
    model_.outputs.push_back(edge_tensor(index, fmt::format("output{}", model_.outputs.size())));
  }

  // The indices of a list's values. Absent if the value is no such list.
  std::optional<std::vector<std::int64_t>> items_of(const schema::Value& value) {
    std::vector<std::int64_t> items;
    const auto take = [&](const auto* list) {
      if (list == nullptr) return false;
      spend(size_of(list->items()) * sizeof(Value));
      for (std::size_t i = 0; i < size_of(list->items()); ++i) {
        items.push_back(element(list->items(), static_cast<std::int64_t>(i), "item"));
      }
      return true;
    };
    if (take(value.kind_as_IntegerList()) || take(value.kind_as_TensorList()) ||
        take(value.kind_as_OptionalTensorList())) {
      return items;
    }
    return std::nullopt;
  }

  Value single_value(std::int64_t index, tflite::Operator& op) {
    if (index == -1) return {};
    const schema::Value& value = value_at(index);
    if (value.kind_as_Tensor() != nullptr || computed_.contains(index)) {
      op.inputs.push_back(used(tensor_of(index)));
      return tflite::Argument::Input{static_cast<int>(op.inputs.size()) - 1};
    }
    if (const auto* text = value.kind_as_Text()) {
      spend(text_of(text->value()).size());
      return std::string(text_of(text->value()));
    }
    return number_of(value).value_or(Value());
  }

  tflite::Argument argument_of(int index, tflite::Operator& op) {
    const schema::Value& value = value_at(index);
    tflite::Argument argument{.is_list = true};
    if (const auto items = items_of(value)) {
      for (const std::int64_t item : *items) argument.values.push_back(single_value(item, op));
    } else if (const auto* reals = value.kind_as_RealList()) {
      for (const double real : container_.copier().copy(reals->items())) {
        argument.values.emplace_back(real);
      }
    } else if (const auto* flags = value.kind_as_BooleanList()) {
      for (const std::uint8_t flag : container_.copier().copy(flags->items())) {
        argument.values.emplace_back(flag != 0);
      }
    } else {
      argument = {.values = {single_value(index, op)}};
    }
    spend(128);
    return argument;
  }

  std::string operator_name(const schema::KernelCall& call) {
    const auto* op = element(plan_.operators(), call.operator_index(), "operator");
    const std::string_view overload = text_of(op->overload());
    spend(512 + text_of(op->name()).size() + overload.size());
    return fmt::format("{}{}{}", text_of(op->name()), overload.empty() ? "" : ".", overload);
  }

  // Removes the results from a call's arguments, and returns them. The last argument is what the
  // operator returns. An out variant also takes that before it, whole or item by item.
  std::vector<std::int64_t> take_results(const std::string& name, std::vector<int>& arguments) {
    if (arguments.empty()) throw Error("it has no arguments");
    if (name.starts_with("executorch_prim::et_copy_index")) return {arguments[0]};
    const auto flattened = [&](int index) {
      return items_of(value_at(index)).value_or(std::vector<std::int64_t>{index});
    };
    std::vector<std::int64_t> results = flattened(arguments.back());
    arguments.pop_back();
    const std::string stem = name.substr(0, name.find('.'));
    const bool in_place = stem.ends_with('_') && !stem.ends_with("__");
    if (in_place || name.starts_with("executorch_prim::") || arguments.empty()) return results;
    if (flattened(arguments.back()) == results) {
      arguments.pop_back();
    } else if (arguments.size() >= results.size() &&
               std::equal(results.rbegin(), results.rend(), arguments.rbegin())) {
      arguments.resize(arguments.size() - results.size());
    }
    return results;
  }

  void add_operator(tflite::Operator op) {
    model_.steps.push_back({Step::Unit::Cpu, static_cast<int>(graph_.operators.size())});
    graph_.operators.push_back(std::move(op));
  }

  void add_kernel_call(const schema::KernelCall& call) {
    tflite::Operator op{.name = operator_name(call)};
    std::vector<int> arguments = container_.copier().copy(call.arguments());
    const std::vector<std::int64_t> results = take_results(op.name, arguments);
    // It fills its first argument row by row, so that is no mutable buffer.
    if (op.name.starts_with("executorch_prim::et_copy_index")) written(tensor_of(results[0]));
    for (const int argument : arguments) op.arguments.push_back(argument_of(argument, op));
    for (const std::int64_t result : results) {
      if (value_at(result).kind_as_Nothing() != nullptr) continue;
      op.outputs.push_back(written(tensor_of(result)));
    }
    add_operator(std::move(op));
  }

  // Another backend's delegate is a CPU operator that npusim lacks. Its results are the tensors
  // that nothing has written yet.
  void add_foreign_call(const schema::Delegate& delegate, const std::vector<int>& tensors) {
    spend(512 + text_of(delegate.backend()).size());
    tflite::Operator op{.name = fmt::format("delegate::{}", text_of(delegate.backend()))};
    for (const int tensor : tensors) {
      if (!written_.contains(tensor) && !graph_.tensors[tensor].is_constant()) {
        op.outputs.push_back(tensor);
        continue;
      }
      op.arguments.push_back({{tflite::Argument::Input{static_cast<int>(op.inputs.size())}}});
      op.inputs.push_back(tensor);
    }
    for (const int tensor : op.outputs) written(tensor);
    add_operator(std::move(op));
  }

  void add_call(const schema::DelegateCall& call) {
    const auto& delegate = *element(plan_.delegates(), call.delegate_index(), "delegate");
    std::vector<int> tensors;
    for (const int value : container_.copier().copy(call.arguments())) {
      if (value_at(value).kind_as_Tensor() != nullptr) tensors.push_back(tensor_of(value));
    }
    if (!is_ethos_u(delegate)) return add_foreign_call(delegate, tensors);
    last_shapes_ = add_delegate_call(model_, container_, delegate, tensors);
    const std::size_t reads = last_shapes_.inputs.size();
    spend(4 * model_.streams.back().words.size() + 4096);
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      i < reads ? used(tensors[i]) : written(tensors[i]);
    }
  }

  void add_move(const schema::Move& move) {
    const int source = used(tensor_of(move.source()));
    const int destination = written(tensor_of(move.destination()));
    if (model_.tensors[source].bytes() != model_.tensors[destination].bytes()) {
      throw Error("it moves a value into one of another size");
    }
    model_.steps.push_back({Step::Unit::Copy, destination, source});
  }

  void read_instruction(const schema::Instruction& instruction) {
    if (const auto* kernel = instruction.kind_as_KernelCall()) return add_kernel_call(*kernel);
    if (const auto* call = instruction.kind_as_DelegateCall()) return add_call(*call);
    if (const auto* move = instruction.kind_as_Move()) return add_move(*move);
    if (const auto* jump = instruction.kind_as_JumpIfFalse()) {
      const int condition = used(tensor_of(jump->condition()));
      return model_.steps.push_back({Step::Unit::Jump, jump->target(), condition});
    }
    if (instruction.kind_as_Release() == nullptr) throw Error("it is of no known kind");
  }

  void find_computed_numbers(const schema::Instruction& instruction) {
    if (const auto* move = instruction.kind_as_Move()) computed_.insert(move->destination());
    const auto* kernel = instruction.kind_as_KernelCall();
    if (kernel == nullptr || size_of(kernel->arguments()) == 0) return;
    const int result = kernel->arguments()->Get(kernel->arguments()->size() - 1);
    const bool returns = !operator_name(*kernel).starts_with("executorch_prim::et_copy_index");
    if (returns && number_of(value_at(result))) computed_.insert(result);
  }

  void read_chain(const schema::Chain& chain) {
    const std::size_t count = size_of(chain.instructions());
    for (std::size_t i = 0; i < count; ++i) find_computed_numbers(*chain.instructions()->Get(i));
    std::vector<int> first_steps;
    for (std::size_t i = 0; i < count; ++i) {
      first_steps.push_back(static_cast<int>(model_.steps.size()));
      spend(64);
      with_context(fmt::format("instruction {}", i),
                   [&] { read_instruction(*chain.instructions()->Get(i)); });
    }
    first_steps.push_back(static_cast<int>(model_.steps.size()));
    for (Step& step : std::span(model_.steps).subspan(first_steps[0])) {
      if (step.unit != Step::Unit::Jump) continue;
      if (step.index < 0 || step.index >= std::ssize(first_steps)) {
        refuse_index("instruction", step.index);
      }
      step.index = first_steps[step.index];
    }
  }

  Container& container_;
  const schema::Plan& plan_;
  Model& model_;
  tflite::Graph& graph_;
  std::shared_ptr<Storage> storage_ = std::make_shared<Storage>(Storage{container_.file(), {}});
  std::vector<ByteRange> buffers_;
  std::map<std::int64_t, int> tensors_;  // by value
  std::set<std::int64_t> computed_;      // values
  std::set<int> numbers_;                // tensors, as are the next two
  std::set<int> bounded_;
  std::set<int> written_;
  std::map<std::uint64_t, std::uint64_t> written_bytes_;  // disjoint ranges of planned memory
  CompiledShapes last_shapes_;
  std::uint64_t own_bytes_ = 0;
  std::uint64_t unfolded_bytes_ = 0;
};

// A program whose inputs and outputs stay quantized tells their scales through constant methods.
void adopt_edge_quantization(const schema::Program& program, Model& model) {
  std::map<std::string_view, Value> constants;
  for (const schema::Plan* plan : *program.plans()) {
    if (!runs_nothing(*plan) || size_of(plan->outputs()) != 1) continue;
    const auto number = number_of(*element(plan->values(), plan->outputs()->Get(0), "value"));
    if (number) constants[text_of(plan->name())] = *number;
  }
  const auto find = [&](const std::string& name) {
    const auto own = constants.find(fmt::format("{}_{}", model.method, name));
    return own != constants.end() || model.method != "forward" ? own : constants.find(name);
  };
  for (const auto& [role, indices] :
       {std::pair("input", &model.inputs), std::pair("output", &model.outputs)}) {
    for (std::size_t i = 0; i < indices->size(); ++i) {
      const auto scale = find(fmt::format("{}{}_scale", role, i));
      const auto zero = find(fmt::format("{}{}_zp", role, i));
      ModelTensor& tensor = model.tensors[(*indices)[i]];
      if (scale == constants.end() || zero == constants.end() || is_float(tensor.type)) continue;
      const auto* step = std::get_if<double>(&scale->second);
      const auto* code = std::get_if<std::int64_t>(&zero->second);
      if (step == nullptr || code == nullptr) continue;
      tensor.quantization = {{static_cast<float>(*step)}, {*code}};
    }
  }
}

const schema::Plan& choose_plan(Container& container, const std::string& wanted, Model& model) {
  const auto* plans = container.program().plans();
  element(plans, 0, "method");
  std::vector<std::string> working;
  for (const schema::Plan* plan : *plans) {
    model.methods.push_back(container.copier().copy(plan->name()));
    if (!runs_nothing(*plan)) working.push_back(model.methods.back());
  }
  const bool has_forward = std::ranges::count(model.methods, "forward") > 0;
  const std::size_t chosen =
      choose_method(model.methods, wanted, has_forward || working.empty() ? "forward" : working[0]);
  model.method = model.methods[chosen];
  if (wanted.empty() && working.size() > 1) {
    model.notes.push_back(fmt::format("this is '{}' of the methods '{}'; choose with {}",
                                      model.method, fmt::join(working, "', '"), option("method")));
  }
  return *plans->Get(chosen);
}

}  // namespace
}  // namespace npusim::driver::executorch

namespace npusim::driver {

Model read_executorch(Bytes file, const std::string& source, const LoadOptions& options) {
  executorch::Container container(std::move(file), source, options);
  Model model{.source = source, .format = ModelFormat::ExecuTorch};
  model.graph.dialect = tflite::Dialect::ExecuTorch;
  const pte_schema::Plan& plan = executorch::choose_plan(container, options.method, model);
  executorch::MethodReader reader(container, plan, model);
  reader.read();
  executorch::adopt_edge_quantization(container.program(), model);
  container.complete(model);
  // The file does not say how much fast scratch it expects.
  grow_region(model, kFastScratchRegion, addressed_region_bytes(model)[kFastScratchRegion]);
  if (model.streams.empty()) model.notes.emplace_back("it delegates nothing to an Ethos-U");
  executorch::add_lone_delegate(model, reader.last_shapes());
  return model;
}

}  // namespace npusim::driver
