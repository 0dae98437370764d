// Refusals in the place of parts that have only their headers so far.
#include <npusim/model/sanitizer.h>
#include <npusim/traces/recorder.h>

namespace npusim {

#ifdef NO_SANITIZER
class Sanitizer::Checker {};
Sanitizer::Sanitizer(Device&) { throw Error("this build has no sanitizer"); }
Sanitizer::~Sanitizer() = default;
const std::vector<Finding>& Sanitizer::findings() const { throw Error("no sanitizer"); }
std::string Finding::message() const { return problem; }
std::string_view to_string(FindingKind) { return {}; }
#endif

#ifdef NO_TRACES
class traces::Recorder::Observer {};
traces::Recorder::Recorder(Device&, const std::filesystem::path&) {
  throw Error("this build has no traces");
}
traces::Recorder::~Recorder() = default;
void traces::Recorder::finish() {}
#endif

}  // namespace npusim
