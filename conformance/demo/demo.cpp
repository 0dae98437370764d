#include <fmt/format.h>
#include <npusim/conformance/demo.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <string_view>

#include "model/base/bytes.h"
#include "model/base/files.h"

namespace npusim::conformance {
namespace {

// The golden case "digits". The last two hold ten .npy files each, all of one size.
constexpr std::uint8_t kDemoModel[] = {
#include "demo_model.inc"
};
constexpr std::uint8_t kDemoImages[] = {
#include "demo_images.inc"
};
constexpr std::uint8_t kDemoScores[] = {
#include "demo_scores.inc"
};
constexpr int kDemoDigits = 10;

std::string_view file_of_digit(ByteSpan files, int digit) {
  const std::size_t bytes = files.size() / kDemoDigits;
  return as_text(files.subspan(digit * bytes, bytes));
}

std::string picture_of(std::string_view npy_file) {
  constexpr std::size_t kSide = 8;
  constexpr std::string_view kInks = " .:+*#@@";
  std::string picture;
  const std::string_view pixels = npy_file.substr(npy_file.size() - kSide * kSide);
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    picture.append(3, kInks[(static_cast<std::int8_t>(pixels[i]) + 128) / 32]);
    if (i % kSide == kSide - 1) picture += '\n';
  }
  return picture;
}

// The folder that was asked for, or a temporary one.
class DemoFolder {
 public:
  explicit DemoFolder(const std::string& wanted) : path_(wanted), temporary_(wanted.empty()) {
    if (!temporary_) return;
    path_ = std::filesystem::temp_directory_path() / "npusim-demo-XXXXXX";
    if (mkdtemp(path_.data()) == nullptr) throw Error(path_ + ": cannot make this folder");
  }
  ~DemoFolder() {
    std::error_code ignored;
    if (temporary_) std::filesystem::remove_all(path_, ignored);
  }
  DemoFolder(const DemoFolder&) = delete;
  DemoFolder& operator=(const DemoFolder&) = delete;

  std::string write(const std::string& name, std::string_view contents) const {
    std::string path = std::filesystem::path(path_) / name;
    write_whole(path, contents);
    return path;
  }

 private:
  std::string path_;
  bool temporary_;
};

}  // namespace

DemoResult demo(const DemoOptions& options) {
  if (options.digit < 0 || options.digit >= kDemoDigits) {
    throw Error(fmt::format("the demo takes a digit from 0 to 9, not {}", options.digit));
  }
  const std::string_view image = file_of_digit(kDemoImages, options.digit);
  const DemoFolder folder(options.output_directory);
  RunOptions files = {.model = folder.write("digits.tflite", as_text(kDemoModel)),
                      .inputs = {folder.write(fmt::format("digit{}.npy", options.digit), image)},
                      .expected = {folder.write(fmt::format("scores{}.npy", options.digit),
                                                file_of_digit(kDemoScores, options.digit))},
                      .output_directory = options.output_directory};
  if (!options.output_directory.empty()) {
    files.html = std::filesystem::path(options.output_directory) / "profile.html";
  }

  DemoResult result = {.run = run(files), .picture = picture_of(image)};
  if (result.run.fault) throw DeviceFault(*result.run.fault);
  if (options.output_directory.empty()) result.run.model = "digits.tflite";
  const Array& scores = result.run.outputs[0];
  for (int digit = 1; digit < kDemoDigits; ++digit) {
    if (scores.integer(digit) > scores.integer(result.answer)) result.answer = digit;
  }
  // A softmax's int8 codes count in steps of 1/256 from -128.
  result.confidence = static_cast<double>(scores.integer(result.answer) + 128) / 256;
  return result;
}

std::string DemoResult::summary() const {
  return fmt::format("{}\n{}\nIt is a {} ({:.1f}% sure).\n", picture, run.summary(), answer,
                     100 * confidence);
}

}  // namespace npusim::conformance
