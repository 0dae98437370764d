#include <fmt/format.h>
#include <fmt/ranges.h>
#include <xxhash.h>

#include <set>

#include "model/base/pending_file.h"
#include "traces/memory_image.h"
#include "traces/register_names.h"
#include "traces/text_form.h"
#include "traces/text_line.h"

namespace npusim::traces {
namespace {

std::string option_text(std::string_view key, const std::optional<std::uint64_t>& value) {
  return value ? fmt::format(" {}={}", key, *value) : "";
}

std::string option_text(std::string_view key, const Shape& shape) {
  return shape.empty() ? "" : fmt::format(" {}={}", key, fmt::join(shape, ","));
}

std::string register_comment(const NpuConfig& config, std::uint32_t offset) {
  const std::string name = register_name(config, offset);
  return name.empty() ? "" : " # " + name;
}

struct LineFormatter {
  const NpuConfig& config;

  std::string operator()(const MapEvent& e) const {
    return fmt::format("map {:#x} {:#x} {}", e.address, e.bytes, quoted_text(e.name));
  }
  std::string operator()(const UnmapEvent& e) const {
    return fmt::format("unmap {:#x}", e.address);
  }
  std::string operator()(const LoadEvent& e) const {
    return fmt::format("load {:#x} ({} bytes)", e.address, e.bytes.size());
  }
  std::string operator()(const CompareEvent& e) const {
    return fmt::format("compare {:#x} ({} bytes)", e.address, e.bytes.size());
  }
  std::string operator()(const PoisonEvent& e) const {
    return fmt::format("poison {:#x} {:#x}", e.address, e.bytes);
  }
  std::string operator()(const DescribeEvent& e) const {
    const StorageDescriptor& d = e.descriptor;
    return fmt::format("describe {} {:#x} {:#x} {} role={} type={} format={}{}{}{}", e.id,
                       d.range.begin, d.range.size(), quoted_text(d.name), name_of(d.role),
                       name_of(d.type), name_of(d.format), option_text("shape", d.shape),
                       option_text("padded_shape", d.padded_shape),
                       option_text("strides", d.strides));
  }
  std::string operator()(const ReleaseEvent& e) const { return fmt::format("release {}", e.id); }
  std::string operator()(const WriteEvent& e) const {
    return fmt::format("write {:#05x} {:#010x}{}", e.offset, e.value,
                       register_comment(config, e.offset));
  }
  std::string operator()(const PollEvent& e) const {
    if (e.mask == 0) {
      return fmt::format("read {:#05x} {:#010x}{}", e.offset, e.value,
                         register_comment(config, e.offset));
    }
    return fmt::format("poll {:#05x} {:#010x} {:#010x}{}", e.offset, e.value, e.mask,
                       register_comment(config, e.offset));
  }
  std::string operator()(const WaitEvent& e) const { return e.raised ? "wait_irq" : "wait_idle"; }
  std::string operator()(const ResultEvent& e) const {
    return fmt::format("result {:#x} {} {:#018x}{}{}", e.offset, e.kind, e.hash,
                       option_text("start", e.start), option_text("end", e.end));
  }
  std::string operator()(const StreamEndEvent& e) const {
    return fmt::format(
        "stream_end{}{}",
        e.fault ? fmt::format(" fault={} offset={:#x}", name_of(*e.fault), e.offset) : "",
        option_text("cycles", e.cycles));
  }
};

class TextWriter final : public EventWriter {
 public:
  TextWriter(const std::filesystem::path& path, const NpuConfig& config)
      : config_(config),
        file_(path, kMaxTraceBytes),
        folder_(path.string() + ".images"),
        inline_images_(is_stream_output(path)) {
    std::error_code ignored;
    made_folder_ = !std::filesystem::exists(folder_, ignored);
    file_.write(fmt::format("{} {}\nnpu {}\n", kTextMagic, kFormatVersion, config.name()));
  }

  ~TextWriter() override {
    std::error_code ignored;
    for (const std::filesystem::path& image : new_images_) std::filesystem::remove(image, ignored);
    if (made_folder_) std::filesystem::remove(folder_, ignored);
  }
  TextWriter(const TextWriter&) = delete;
  TextWriter& operator=(const TextWriter&) = delete;

  void write(const Event& event) override {
    if (const auto* load = std::get_if<LoadEvent>(&event)) {
      write_image("load", load->address, load->bytes);
    } else if (const auto* compare = std::get_if<CompareEvent>(&event)) {
      write_image("compare", compare->address, compare->bytes);
    } else {
      file_.write(event_text(config_, event) + '\n');
    }
  }

  void finish() override {
    file_.write("end\n");
    file_.commit();
    new_images_.clear();
    made_folder_ = false;
  }

 private:
  // Images are named by their content, so a repeated one is stored once and those of an older
  // trace stay valid until the new text is in place.
  void write_image(std::string_view command, std::uint64_t address,
                   std::span<const std::uint8_t> bytes) {
    if (inline_images_) {
      return file_.write(
          fmt::format("{} {:#x} hex={:02x}\n", command, address, fmt::join(bytes, "")));
    }
    const std::uint64_t hash = XXH3_64bits(bytes.data(), bytes.size());
    const std::string name = fmt::format("{:016x}.hex", hash);
    if (written_.insert(hash).second) {
      std::error_code ignored;
      if (!std::filesystem::exists(folder_ / name, ignored)) new_images_.push_back(folder_ / name);
      PendingFile image(folder_ / name);
      image.write(to_memory_image(bytes));
      image.commit();
    }
    file_.write(fmt::format("{} {:#x} {} bytes={}\n", command, address,
                            quoted_text((folder_.filename() / name).string()), bytes.size()));
  }

  NpuConfig config_;
  PendingFile file_;
  std::filesystem::path folder_;
  bool inline_images_;  // a pipe has no folder beside it
  bool made_folder_ = false;
  std::set<std::uint64_t> written_;
  std::vector<std::filesystem::path> new_images_;
};

}  // namespace

std::string event_text(const NpuConfig& config, const Event& event) {
  return std::visit(LineFormatter{config}, event);
}

std::unique_ptr<EventWriter> make_text_writer(const std::filesystem::path& path,
                                              const NpuConfig& config) {
  return std::make_unique<TextWriter>(path, config);
}

}  // namespace npusim::traces
