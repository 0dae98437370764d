#include <npusim/conformance/host.h>

#include "conformance/sources/executorch/executor.h"
#include "conformance/sources/tflite/host_executor.h"
#include "conformance/sources/tosa/executor.h"

namespace npusim::conformance {
namespace {

class AnyDialectExecutor final : public driver::HostExecutor {
 public:
  void prepare(const driver::tflite::Graph& graph, int index) override {
    executor_for(graph).prepare(graph, index);
  }

  std::vector<Array> run(const driver::tflite::Graph& graph, int index,
                         std::span<Array* const> inputs) override {
    return executor_for(graph).run(graph, index, inputs);
  }

 private:
  driver::HostExecutor& executor_for(const driver::tflite::Graph& graph) const {
    if (graph.dialect == driver::tflite::Dialect::ExecuTorch) return *executorch_;
    return graph.dialect == driver::tflite::Dialect::Tosa ? *tosa_ : *tflite_;
  }

  std::shared_ptr<driver::HostExecutor> tflite_ = make_tflite_executor();
  std::shared_ptr<driver::HostExecutor> executorch_ = make_executorch_executor();
  std::shared_ptr<driver::HostExecutor> tosa_ = make_tosa_executor();
};

}  // namespace

std::shared_ptr<driver::HostExecutor> make_host_executor() {
  return std::make_shared<AnyDialectExecutor>();
}

}  // namespace npusim::conformance
