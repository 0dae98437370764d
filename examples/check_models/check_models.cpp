// Checks and verifies a case from C++, and runs its model in a session, CPU operators included.
// Usage: check_models CASE_FOLDER
#include <npusim/conformance/check.h>
#include <npusim/conformance/host.h>
#include <npusim/conformance/verify.h>
#include <npusim/driver/files.h>

#include <iostream>
#include <string>

namespace conformance = npusim::conformance;
namespace driver = npusim::driver;

namespace {

bool run_in_session(const std::string& folder) {
  const driver::Model model = driver::load_model(folder + "/u55-128.tflite");
  const auto device = npusim::make_fast_device(model.config);
  driver::Session session(model, *device, {.host = conformance::make_host_executor()});
  const std::vector inputs = {driver::read_npy(folder + "/input0.npy")};
  const auto mismatch =
      conformance::compare(driver::read_npy(folder + "/expected0.npy"), session.run(inputs).at(0));
  std::cout << "with " << model.steps.size() - model.streams.size()
            << " CPU operator(s): " << (mismatch ? mismatch->message() : "exact") << '\n';
  return !mismatch;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: check_models CASE_FOLDER\n";
    return 2;
  }
  const std::string folder = argv[1];
  try {
    const conformance::CheckResult checked =
        conformance::check({.paths = {folder}, .device = {.mode = conformance::Mode::Both}});
    const conformance::Verification verified = conformance::verify(
        {.source = folder + "/model.tflite", .compiled = folder + "/u55-128.tflite"});
    std::cout << checked.summary() << verified.summary();
    return run_in_session(folder) && checked.passed() && verified.passed() ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
