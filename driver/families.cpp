// The registry of the families' code generators.
#include <npusim/model/error.h>

#include "driver/codegen/u55/target.h"
#include "driver/codegen/u85/target.h"

namespace npusim::driver {

const CodegenTarget& codegen_target(const NpuConfig& config) {
  switch (config.product) {
    case Product::U55:
    case Product::U65:
      return u55::target();
    case Product::U85:
      return u85::target();
  }
  throw Error("the NpuConfig names no product; use NpuConfig::from_name");
}

}  // namespace npusim::driver
