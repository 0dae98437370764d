#include "driver/formats/control_flow.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <utility>

#include "driver/formats/real_zeros.h"

namespace npusim::driver {
namespace {

constexpr std::size_t kMaxCallDepth = 32;
// A subgraph's steps are repeated for each call of it, so a small file could ask for very many.
constexpr std::size_t kMaxFlatWork = 1 << 16;
constexpr std::uint8_t kTrueByte = 1;

// A subgraph's place in the flat graph.
struct InlinedGraph {
  int first_operator = 0;
  int operators = 0;
  std::vector<int> inputs;
  std::vector<int> outputs;
};

class Flattener {
 public:
  explicit Flattener(tflite::Graph graph) : flat_{std::move(graph)}, graph_(flat_.graph) {
    number_tensors(graph_.subgraph_index, graph_.tensors.size());
    inlined_[graph_.subgraph_index] = {0, static_cast<int>(graph_.operators.size())};
    work_left_ += graph_.operators.size();
  }

  FlatGraph flatten() && {
    call(graph_.subgraph_index);
    return std::move(flat_);
  }

 private:
  void number_tensors(int subgraph, std::size_t count) {
    int number = 0;
    for (int i = 0; i < subgraph; ++i)
      number += static_cast<int>(graph_.subgraphs[i].tensors.size());
    for (std::size_t i = 0; i < count; ++i) flat_.numbers_in_file.push_back(number++);
  }

  const InlinedGraph& inlined(int subgraph) {
    if (const auto found = inlined_.find(subgraph); found != inlined_.end()) return found->second;
    if (subgraph < 0 || subgraph >= std::ssize(graph_.subgraphs)) {
      throw Error(fmt::format("an operator calls subgraph {}, which does not exist", subgraph));
    }
    const tflite::Graph& source = graph_.subgraphs[subgraph];
    const int base = static_cast<int>(graph_.tensors.size());
    const auto moved = [base](std::vector<int> indices) {
      for (int& index : indices) index += index == tflite::kAbsentTensor ? 0 : base;
      return indices;
    };
    InlinedGraph place{static_cast<int>(graph_.operators.size()),
                       static_cast<int>(source.operators.size()), moved(source.inputs),
                       moved(source.outputs)};
    graph_.tensors.insert(graph_.tensors.end(), source.tensors.begin(), source.tensors.end());
    number_tensors(subgraph, source.tensors.size());
    for (const tflite::Operator& original : source.operators) {
      tflite::Operator& op = graph_.operators.emplace_back(original);
      for (auto* indices : {&op.inputs, &op.outputs, &op.intermediates}) *indices = moved(*indices);
    }
    return inlined_[subgraph] = std::move(place);
  }

  void spend(std::size_t work) {
    if (work > work_left_) throw Error("its subgraphs call each other too often");
    work_left_ -= work;
  }

  void call(int subgraph) {
    if (callers_.size() > kMaxCallDepth) {
      throw Error(fmt::format("its subgraphs are nested more than {} deep", kMaxCallDepth));
    }
    const InlinedGraph& place = inlined(subgraph);
    callers_.push_back(subgraph);
    for (int index = place.first_operator; index < place.first_operator + place.operators;
         ++index) {
      spend(1);
      if (!lower(index)) flat_.steps.push_back({Step::Unit::Cpu, index});
    }
    callers_.pop_back();
  }

  bool lower(int index) {
    if (graph_.operators[index].code == tflite::kCustomOperator ||
        !is_control_operator(graph_.operators[index].name)) {
      return false;
    }
    // A copy, since inlining a subgraph moves the operators.
    const tflite::Operator op = graph_.operators[index];
    spend(op.inputs.size() + op.outputs.size());
    if (std::ranges::count(op.inputs, tflite::kAbsentTensor) > 0) return false;
    if (op.name == "IF") return lower_if(op);
    if (op.name == "WHILE") return lower_while(op);
    if (op.name == "CALL_ONCE") return lower_call_once(op);
    return op.name == "VAR_HANDLE" ? lower_handle(op) : lower_access(op);
  }

  bool is_condition(int tensor) const {
    return graph_.tensors[tensor].type == DataType::Bool && graph_.tensors[tensor].bytes() == 1;
  }

  bool fit(std::span<const int> from, std::span<const int> to) const {
    return std::ranges::equal(from, to, [&](int a, int b) {
      const tflite::Tensor& x = graph_.tensors[a];
      const tflite::Tensor& y = graph_.tensors[b];
      if (x.unsupported_type == "resource") return y.unsupported_type == "resource";
      return x.unsupported_type.empty() && y.unsupported_type.empty() && x.type == y.type &&
             x.bytes() == y.bytes() && !y.is_constant();
    });
  }

  void copy(int from, int to) {
    if (graph_.tensors[from].unsupported_type.empty()) {
      flat_.steps.push_back({Step::Unit::Copy, to, from});
    } else if (const auto handle = handles_.find(from); handle != handles_.end()) {
      handles_[to] = handle->second;
    } else {
      handles_.erase(to);
    }
  }

  void copy(std::span<const int> from, std::span<const int> to) {
    for (std::size_t i = 0; i < from.size(); ++i) copy(from[i], to[i]);
  }

  // Which variable each tensor names, or -1.
  std::vector<int> handles_of(const std::vector<int>& tensors) const {
    std::vector<int> names;
    names.reserve(tensors.size());
    for (const int tensor : tensors)
      names.push_back(handles_.contains(tensor) ? handles_.at(tensor) : -1);
    return names;
  }

  // Without a condition it always jumps. land() gives it its target.
  std::size_t jump_unless(int condition = -1) {
    flat_.steps.push_back({Step::Unit::Jump, 0, condition});
    return flat_.steps.size() - 1;
  }
  void land(std::size_t jump) { flat_.steps[jump].index = static_cast<int>(flat_.steps.size()); }

  // Takes back the steps from `first` on.
  bool give_up(std::size_t first) {
    flat_.steps.resize(first);
    return false;
  }

  bool lower_if(const tflite::Operator& op) {
    if (op.inputs.empty() || !is_condition(op.inputs[0])) return false;
    const std::span<const int> arguments = std::span(op.inputs).subspan(1);
    const int then_graph = op.options.integer("then_subgraph_index");
    const int else_graph = op.options.integer("else_subgraph_index");
    for (const int branch : {then_graph, else_graph}) {
      const InlinedGraph& place = called(branch);
      if (!fit(arguments, place.inputs) || !fit(place.outputs, op.outputs)) return false;
    }
    const auto take = [&](int branch) {
      copy(arguments, inlined(branch).inputs);
      call(branch);
      copy(inlined(branch).outputs, op.outputs);
      return handles_of(op.outputs);
    };
    const std::size_t to_else = jump_unless(op.inputs[0]);
    const std::vector<int> handles = take(then_graph);
    const std::size_t to_end = jump_unless();
    land(to_else);
    if (take(else_graph) != handles) return give_up(to_else);
    land(to_end);
    return true;
  }

  // The operator's outputs hold the loop's values between rounds.
  bool lower_while(const tflite::Operator& op) {
    const int test_graph = op.options.integer("cond_subgraph_index");
    const int body_graph = op.options.integer("body_subgraph_index");
    const InlinedGraph& test = called(test_graph);
    const InlinedGraph& body = called(body_graph);
    if (!fit(op.inputs, op.outputs) || !fit(op.outputs, test.inputs) ||
        !fit(op.outputs, body.inputs) || !fit(body.outputs, op.outputs) ||
        test.outputs.size() != 1 || !is_condition(test.outputs[0])) {
      return false;
    }
    const std::size_t first = flat_.steps.size();
    copy(op.inputs, op.outputs);
    const std::vector<int> handles = handles_of(op.outputs);
    const int top = static_cast<int>(flat_.steps.size());
    copy(op.outputs, test.inputs);
    call(test_graph);
    const std::size_t to_end = jump_unless(test.outputs[0]);
    copy(op.outputs, body.inputs);
    call(body_graph);
    copy(body.outputs, op.outputs);
    if (handles_of(op.outputs) != handles) return give_up(first);
    flat_.steps[jump_unless()].index = top;
    land(to_end);
    return true;
  }

  bool lower_call_once(const tflite::Operator& op) {
    const int subgraph = op.options.integer("init_subgraph_index");
    if (!op.outputs.empty() || !called(subgraph).inputs.empty()) return false;
    const auto [flag, is_new] = once_flags_.try_emplace(subgraph);
    if (is_new) {
      flag->second = add_tensor({.name = fmt::format("subgraph {} has run", subgraph),
                                 .type = DataType::Bool,
                                 .is_variable = true});
    }
    const int truth = add_tensor({.name = "true", .type = DataType::Bool, .data = {&kTrueByte, 1}});
    const std::size_t to_start = jump_unless(flag->second);
    const std::size_t to_end = jump_unless();
    land(to_start);
    const bool nested = std::exchange(initialising_, true);
    call(subgraph);
    initialising_ = nested;
    copy(truth, flag->second);
    land(to_end);
    return true;
  }

  bool lower_handle(const tflite::Operator& op) {
    if (op.outputs.size() != 1) return false;
    const auto text = [&](const char* field) {
      const auto found = op.options.texts.find(field);
      return found == op.options.texts.end() ? std::string() : found->second;
    };
    const auto [entry, is_new] = variable_numbers_.try_emplace(
        {text("container"), text("shared_name")}, static_cast<int>(variables_.size()));
    if (is_new) variables_.push_back({entry->first.second});
    handles_[op.outputs[0]] = entry->second;
    return true;
  }

  // As in TFLite Micro, a variable is real zero until something is assigned to it.
  bool lower_access(const tflite::Operator& op) {
    const bool reads = op.name == "READ_VARIABLE";
    if (op.inputs.size() != (reads ? 1U : 2U) || op.outputs.size() != (reads ? 1U : 0U) ||
        !handles_.contains(op.inputs[0])) {
      return false;
    }
    Variable& variable = variables_[handles_[op.inputs[0]]];
    const int value = reads ? op.outputs[0] : op.inputs[1];
    if (!graph_.tensors[value].unsupported_type.empty()) return false;
    if (variable.tensor < 0) {
      const tflite::Tensor& like = graph_.tensors[value];
      variable.tensor = add_tensor({.name = variable.name,
                                    .type = like.type,
                                    .shape = like.shape,
                                    .quantization = like.quantization,
                                    .is_variable = true});
    }
    const int from = reads ? variable.tensor : value;
    const int to = reads ? value : variable.tensor;
    if (!fit({&from, 1}, {&to, 1})) return false;
    if (!reads && initialising_ && variable.read_early) note_late_start(variable, value);
    variable.read_early = reads && (variable.read_early || !variable.assigned);
    variable.assigned = variable.assigned || !reads;
    copy(from, to);
    return true;
  }

  struct Variable {
    std::string name;
    int tensor = -1;  // made at its first use
    bool assigned = false;
    bool read_early = false;  // before anything was assigned
  };

  void note_late_start(const Variable& variable, int value) {
    const tflite::Tensor& state = graph_.tensors[variable.tensor];
    const tflite::Tensor& start = graph_.tensors[value];
    if (start.is_constant() &&
        start.constant().bytes == real_zeros(state.type, state.shape, state.quantization).bytes) {
      return;
    }
    flat_.notes.push_back(fmt::format(
        "variable '{}' is read before CALL_ONCE gives it its initial value, so the first inference "
        "sees real zero, as it does on TFLite Micro. Vela can reorder a model's operators like "
        "this",
        variable.name));
  }

  // The inputs and outputs of a subgraph, for an operator that is about to call it.
  const InlinedGraph& called(int subgraph) {
    if (std::ranges::count(callers_, subgraph) > 0) {
      throw Error(fmt::format("subgraph {} calls itself", subgraph));
    }
    return inlined(subgraph);
  }

  int add_tensor(tflite::Tensor tensor) {
    graph_.tensors.push_back(std::move(tensor));
    flat_.numbers_in_file.push_back(-1);
    return static_cast<int>(graph_.tensors.size()) - 1;
  }

  FlatGraph flat_;
  tflite::Graph& graph_;
  std::map<int, InlinedGraph> inlined_;  // by subgraph
  std::vector<int> callers_;
  std::size_t work_left_ = kMaxFlatWork;
  std::map<int, int> once_flags_;  // by subgraph
  bool initialising_ = false;
  // A handle is no data: which variable a tensor names is settled here, for each call.
  std::map<int, int> handles_;
  std::map<std::pair<std::string, std::string>, int> variable_numbers_;
  std::vector<Variable> variables_;
};

}  // namespace

FlatGraph flatten(tflite::Graph graph) { return Flattener(std::move(graph)).flatten(); }

StepTensors tensors_of(const Model& model, const Step& step) {
  StepTensors used;
  if (step.unit == Step::Unit::Npu) {
    const NpuStream& stream = model.streams[step.index];
    for (const StreamOperand& input : stream.inputs) used.read.push_back(input.tensor);
    for (const StreamOperand& output : stream.outputs) used.written.push_back(output.tensor);
  } else if (step.unit == Step::Unit::Cpu) {
    used = {model.graph.operators[step.index].inputs, model.graph.operators[step.index].outputs};
  } else {
    used.read = {step.tensor};
    if (step.unit == Step::Unit::Copy) used.written = {step.index};
  }
  std::erase(used.read, tflite::kAbsentTensor);
  return used;
}

bool is_control_operator(std::string_view name) {
  constexpr std::array<std::string_view, 6> kNames = {
      "IF", "WHILE", "CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"};
  return std::ranges::count(kNames, name) > 0;
}

}  // namespace npusim::driver
