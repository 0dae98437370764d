// Verilator's runtime in one translation unit, changed so that a design cannot end the process: a
// failed assertion, $stop or $finish becomes the result of the clock cycle.
#define VL_USER_FATAL
#define VL_USER_FINISH
#define VL_USER_STOP
#define VL_PRINTF npusim_rtl_print

[[gnu::format(printf, 1, 2)]] static void npusim_rtl_print(const char* format, ...);

#include "runtime.h"

#include <algorithm>
#include <stdexcept>
#include <verilated.cpp>
#include <verilated_save.cpp>
#include <verilated_threads.cpp>
#include <verilated_vcd_c.cpp>

namespace {

// The failure text of the instance that is in a clock cycle.
thread_local std::string* current_failure = nullptr;
// A restored instance repeats cycles, whose messages have been printed once already.
thread_local bool repeating = false;

void note_failure(const std::string& text) {
  if (current_failure != nullptr && current_failure->empty()) *current_failure = text;
}

std::string at_line(const char* file, int line, const char* what) {
  return std::string(file) + ":" + std::to_string(line) + ": " + what;
}

}  // namespace

// A design's own $display goes to standard error, which keeps npusim's results apart.
static void npusim_rtl_print(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const std::string text = _vl_string_vprintf(format, arguments);
  va_end(arguments);
  const std::string mark = "%Error: ";
  const std::size_t error = text.find(mark);
  if (error == std::string::npos) {
    if (!repeating) std::fputs(text.c_str(), stderr);
    return;
  }
  const std::size_t begin = error + mark.size();
  note_failure(text.substr(begin, text.find('\n', begin) - begin));
}

void vl_finish(const char* file, int line, const char* /*scope*/) {
  note_failure(at_line(file, line, "$finish"));
}

void vl_stop(const char* file, int line, const char* /*scope*/) {
  note_failure(at_line(file, line, "$stop"));
}

// Must not return: Verilator calls it to leave a combinational loop that does not settle.
void vl_fatal(const char* file, int line, const char* /*scope*/, const char* message) {
  throw std::runtime_error(at_line(file, line, message));
}

namespace npusim::rtl_abi {

struct Instance::Waves final : VerilatedVcdFile {
  explicit Waves(Sink target) : sink(target), vcd(this) {}
  bool open(const std::string& /*name*/) override { return true; }
  void close() override {}
  ssize_t write(const char* bytes, ssize_t count) override {
    sink.write(sink.context, bytes, count);
    return count;
  }

  Sink sink;
  VerilatedVcdC vcd;
};

class Instance::Saver final : public VerilatedSerialize {
 public:
  void flush() override {
    sink.write(sink.context, reinterpret_cast<const char*>(m_bufp), m_cp - m_bufp);
    m_cp = m_bufp;
  }

  Sink sink = {};
};

namespace {

class Restorer final : public VerilatedDeserialize {
 public:
  Restorer(const char* bytes, std::size_t count) : next_(bytes), left_(count) { m_endp = m_bufp; }

 private:
  void fill() override {
    if (left_ == 0) return;
    m_endp = std::copy(m_cp, m_endp, m_bufp);
    m_cp = m_bufp;
    const std::size_t count = std::min<std::size_t>(left_, m_bufp + bufferSize() - m_endp);
    m_endp = std::copy_n(next_, count, m_endp);
    next_ += count;
    left_ -= count;
  }

  const char* next_;
  std::size_t left_;
};

// Verilator's runtime finds the time and the random seed through the thread.
Instance& enter(void* instance, VerilatedContext Instance::*context) {
  Instance& self = *static_cast<Instance*>(instance);
  Verilated::threadContextp(&(self.*context));
  return self;
}

}  // namespace

Instance::Instance(std::uint32_t seed) {
  context_.threads(1);
  context_.traceEverOn(true);
  context_.randReset(2);
  context_.randSeed(static_cast<int>(seed % 0x7FFFFFFF) + 1);  // 0 would ask for the time of day
}

Instance::~Instance() = default;

void Instance::destroy(void* instance) {
  Instance& self = enter(instance, &Instance::context_);
  self.waves_.reset();
  self.end();
  delete &self;
  repeating = false;
}

const char* Instance::tick(void* instance, const std::uint32_t* inputs, std::uint32_t* outputs,
                           std::uint64_t time) {
  Instance& self = enter(instance, &Instance::context_);
  self.failure_.clear();
  current_failure = &self.failure_;
  try {
    self.context_.time(10 * time);
    self.settle(inputs, outputs);
    if (self.waves_) self.waves_->vcd.dump(10 * time);
    self.rise();
    if (self.waves_) self.waves_->vcd.dump(10 * time + 5);
  } catch (const std::exception& error) {
    note_failure(error.what());
  }
  current_failure = nullptr;
  return self.failure_.empty() ? nullptr : self.failure_.c_str();
}

void Instance::trace(void* instance, Sink sink) {
  Instance& self = enter(instance, &Instance::context_);
  self.waves_ = std::make_unique<Waves>(sink);
  self.attach(self.waves_->vcd);
  self.waves_->vcd.open("waves");
}

void Instance::flush(void* instance) {
  Instance& self = enter(instance, &Instance::context_);
  if (self.waves_) self.waves_->vcd.flush();
}

void Instance::save(void* instance, Sink sink) {
  Instance& self = enter(instance, &Instance::context_);
  if (!self.saver_) self.saver_ = std::make_unique<Saver>();
  self.saver_->sink = sink;
  self.write_state(*self.saver_);
  self.saver_->flush();
}

void Instance::restore(void* instance, const char* bytes, std::size_t count) {
  repeating = true;
  Restorer restorer(bytes, count);
  enter(instance, &Instance::context_).read_state(restorer);
}

}  // namespace npusim::rtl_abi
