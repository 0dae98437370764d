#pragma once

#include <npusim/driver/session.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace npusim::conformance {

// For SessionOptions::host: runs a model's CPU operators on the reference kernels. It keeps no
// state, so sessions and threads may share one.
std::shared_ptr<driver::HostExecutor> make_host_executor();

// An ExecuTorch operator gets the arguments of its PyTorch schema, without those that take its
// results. A TFLite operator gets its input tensors.
using OperatorValue = std::variant<std::monostate, bool, std::int64_t, double, std::string, Array>;
using OperatorArgument = std::variant<OperatorValue, std::vector<OperatorValue>>;
using OperatorCallback = std::function<std::vector<Array>(std::vector<OperatorArgument>)>;

// Like make_host_executor(), but the callbacks run the operators that they are named for:
// "mine::scale.out", or "mine::scale" for every overload.
std::shared_ptr<driver::HostExecutor> make_callback_executor(
    std::map<std::string, OperatorCallback> callbacks);

}  // namespace npusim::conformance
