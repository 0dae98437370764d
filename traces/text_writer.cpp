#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/model/stream.h>
#include <xxhash.h>

#include <cstring>
#include <map>
#include <set>
#include <utility>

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
  TextWriter(const std::filesystem::path& path, const NpuConfig& config, StreamPlaces listed)
      : config_(config),
        listed_(std::move(listed)),
        file_(path, kMaxTraceBytes),
        folder_(path.string() + ".images"),
        inline_images_(is_stream_output(path)) {
    std::error_code ignored;
    made_folder_ = !std::filesystem::exists(folder_, ignored);
    file_.write(fmt::format("{} {}\nnpu {}\n", kTextMagic,
                            listed_.empty() ? kFormatVersion : kListingVersion, config.name()));
  }

  ~TextWriter() override {
    std::error_code ignored;
    for (const std::filesystem::path& image : new_images_) std::filesystem::remove(image, ignored);
    if (made_folder_) std::filesystem::remove(folder_, ignored);
  }
  TextWriter(const TextWriter&) = delete;
  TextWriter& operator=(const TextWriter&) = delete;

  void write(const Event& event) override {
    const auto place = listed_.find(events_++);
    const auto* write = std::get_if<WriteEvent>(&event);
    if (write != nullptr) registers_.see(*write);
    if (place != listed_.end()) {
      write_listing(std::get<LoadEvent>(event), place->second);
    } else if (write != nullptr && write->offset == reg::QSIZE && is_listed_size(write->value)) {
      file_.write("write QSIZE auto\n");
    } else if (const auto* load = std::get_if<LoadEvent>(&event)) {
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
  bool is_listed_size(std::uint32_t bytes) const {
    const auto found = listed_bytes_.find(registers_.address());
    return found != listed_bytes_.end() && found->second == bytes;
  }

  void write_listing(const LoadEvent& load, ByteRange stream) {
    const std::span before = std::span(load.bytes).first(stream.begin - load.address);
    const std::span after = std::span(load.bytes).subspan(stream.end - load.address);
    std::vector<std::uint32_t> words(stream.size() / 4);
    std::memcpy(words.data(), load.bytes.data() + before.size(), stream.size());
    if (!before.empty()) write_image("load", load.address, before);
    if (!after.empty()) write_image("load", stream.end, after);
    file_.write(
        fmt::format("stream {:#x}\n{}end_stream\n", stream.begin, disassemble(config_, words)));
    listed_bytes_[stream.begin] = stream.size();
  }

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
  StreamPlaces listed_;
  std::map<std::uint64_t, std::uint64_t> listed_bytes_;  // by address
  StreamRegisters registers_;
  std::uint64_t events_ = 0;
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
                                              const NpuConfig& config, StreamPlaces listed) {
  return std::make_unique<TextWriter>(path, config, std::move(listed));
}

}  // namespace npusim::traces
