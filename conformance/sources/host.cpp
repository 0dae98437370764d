#include <npusim/conformance/host.h>

#include "conformance/sources/tflite/host_executor.h"

namespace npusim::conformance {

std::shared_ptr<driver::HostExecutor> make_host_executor() { return make_tflite_executor(); }

}  // namespace npusim::conformance
