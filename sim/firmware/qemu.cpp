#include "sim/firmware/qemu.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <utility>

#include "model/base/bytes.h"

namespace npusim::sim::firmware {
namespace {

// The built shim is part of the library, so no installation can lose it or mix up its version.
constexpr std::uint8_t kShimFile[] = {
#include "qemu_shim.inc"
};

constexpr int kCannotRun = 127;  // as in a shell
constexpr int kQuietMilliseconds = 100;
constexpr int kMostQuietWaits = 300;

std::string qemu_program() {
  const char* chosen = std::getenv("NPUSIM_QEMU");
  if (chosen == nullptr || *chosen == '\0') return "qemu-system-arm";
  const std::filesystem::path path = chosen;
  return path.has_parent_path() ? std::filesystem::absolute(path) : path;
}

// QEMU's options are separated by commas, and a doubled one is text.
std::string doubled_commas(std::string_view text) {
  std::string escaped;
  for (const char letter : text) escaped.append(letter == ',' ? 2 : 1, letter);
  return escaped;
}

std::vector<std::string> qemu_command(const std::string& program, const QemuOptions& options,
                                      int shim_file, int shim_socket) {
  // With -icount, time is a count of instructions, 32 ns each, and skips over sleep.
  std::vector<std::string> command = {
      program,      "-M",
      "mps3-an547", "-no-user-config",
      "-display",   "none",
      "-monitor",   "none",
      "-nic",       "none",
      "-serial",    "null",
      "-icount",    "shift=5,sleep=off",
      "-plugin",    fmt::format("/proc/self/fd/{},socket={}", shim_file, shim_socket)};
  if (options.cortex_m85) {
    // Only the CPUID register changes. Arm's firmware checks it.
    command.insert(command.end(), {"-global", "cortex-m55-arm-cpu.midr=0x411fd230"});
  }
  if (options.semihosting) {
    command.insert(command.end(),
                   {"-semihosting-config", "enable=on,target=native,userspace=on,arg=" +
                                               doubled_commas(options.command_line)});
  }
  return command;
}

bool becomes_readable(int descriptor, int milliseconds) {
  pollfd watched = {descriptor, POLLIN, 0};
  return poll(&watched, 1, milliseconds) > 0;
}

std::string first_line_of_version(const std::string& program) {
  ChildProcess process({program, "-version"}, {}, {});
  becomes_readable(process.output_pipe(), kMostQuietWaits * kQuietMilliseconds);
  const std::string text = process.take_output();
  return text.empty() ? "no version" : text.substr(0, text.find('\n'));
}

}  // namespace

ChildProcess::ChildProcess(const std::vector<std::string>& command, const std::vector<int>& shared,
                           const std::string& directory) {
  std::array<int, 2> ends = {};
  checked(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  output_ = Descriptor(ends[0]);
  const Descriptor written(ends[1]);
  fcntl(output_.get(), F_SETFL, O_NONBLOCK);
  const Descriptor no_input(checked(open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null"));
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  const pid_t parent = getpid();
  id_ = checked(fork(), "start a process");
  if (id_ != 0) return;
  // Other threads may have held locks, so the child makes nothing but system calls.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  // In a group of its own, it does not take the terminal's signals for a request to exit with 0.
  setpgid(0, 0);
  const rlimit no_core = {0, 0};  // a lockup of the CPU aborts QEMU
  setrlimit(RLIMIT_CORE, &no_core);
  dup2(no_input.get(), STDIN_FILENO);
  dup2(written.get(), STDOUT_FILENO);
  dup2(written.get(), STDERR_FILENO);
  for (const int descriptor : shared) fcntl(descriptor, F_SETFD, 0);
  if (directory.empty() || chdir(directory.c_str()) == 0) execvp(arguments[0], arguments.data());
  _exit(kCannotRun);
}

ChildProcess::~ChildProcess() {
  if (id_ < 0) return;
  kill(id_, SIGKILL);
  wait();
}

std::string ChildProcess::take_output() {
  constexpr std::size_t kPipeBytes = 1 << 16;
  std::array<char, kPipeBytes> buffer;
  const ssize_t count = read(output_.get(), buffer.data(), buffer.size());
  return {buffer.data(), count > 0 ? static_cast<std::size_t>(count) : 0};
}

int ChildProcess::wait() {
  int status = SIGKILL;  // stands if the program lets its children be reaped unseen
  while (id_ >= 0 && waitpid(id_, &status, 0) < 0 && errno == EINTR) {
  }
  id_ = -1;
  return status;
}

Qemu::Qemu(const ShimSetup& setup, const QemuOptions& options) : program_(qemu_program()) {
  {
    const Descriptor shim(checked(memfd_create("shim", MFD_CLOEXEC), "make a file for the shim"));
    checked(write(shim.get(), kShimFile, sizeof kShimFile), "write the shim");
    std::array<int, 2> ends = {};
    checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "make a socket");
    socket_ = Descriptor(ends[0]);
    const Descriptor shim_socket(ends[1]);
    checked(send(socket_.get(), &setup, sizeof setup, MSG_NOSIGNAL), "write to a socket");
    process_.emplace(qemu_command(program_, options, shim.get(), shim_socket.get()),
                     std::vector{shim.get(), shim_socket.get(), setup.memory_file},
                     options.directory);
  }
  for (int waits = 0; !next_event(); ++waits) {
    if (ended_ || waits == kMostQuietWaits) refuse();
  }
  // It always warns that the board's network chip is not connected.
  output_.clear();
}

void Qemu::refuse() {
  if (ended_ && output_.empty() && exit_code() == kCannotRun) {
    throw Error(fmt::format(
        "cannot run {}, which is the firmware's CPU. On Debian or Ubuntu: sudo apt-get install "
        "qemu-system-arm",
        program_));
  }
  process_.reset();
  // The last line is the cause, after any warnings.
  output_.erase(output_.find_last_not_of('\n') + 1);
  const std::string cause = output_.substr(output_.rfind('\n') + 1);
  throw Error(fmt::format(
      "{} ({}) does not fit npusim's shim: {}; Debian's builds of QEMU 7.2 and 10.0 do, and "
      "NPUSIM_QEMU may name one",
      program_, first_line_of_version(program_), cause.empty() ? "it did not load it" : cause));
}

std::optional<ShimEvent> Qemu::next_event() {
  std::array<pollfd, 2> watched = {
      {{socket_.get(), POLLIN, 0}, {process_->output_pipe(), POLLIN, 0}}};
  if (poll(watched.data(), watched.size(), kQuietMilliseconds) <= 0) return std::nullopt;
  // Output comes first, which keeps semihosting's text in order with the UART's.
  if ((watched[1].revents & POLLIN) != 0) {
    output_ += process_->take_output();
    return std::nullopt;
  }
  ShimEvent event = {};
  if (watched[0].revents == 0) {
    // It has closed its output, and is about to end.
    becomes_readable(socket_.get(), kQuietMilliseconds);
  } else if (recv(socket_.get(), &event, sizeof event, 0) == sizeof event) {
    return event;
  } else {
    ended_ = true;
  }
  return std::nullopt;
}

std::string Qemu::take_output() { return std::exchange(output_, {}); }

std::optional<int> Qemu::exit_code() {
  const int status = process_->wait();
  return WIFEXITED(status) ? std::optional(WEXITSTATUS(status)) : std::nullopt;
}

// If QEMU is gone, next_event() will tell.
void Qemu::reply(const ShimReply& reply) {
  send(socket_.get(), &reply, sizeof reply, MSG_NOSIGNAL);
}

std::string Qemu::ask(ShimAction action, std::uint32_t value) {
  reply({.action = action, .value = value});
  std::string packet(kShimMaxText, '\0');
  ssize_t bytes = 0;
  do {
    bytes = recv(socket_.get(), packet.data(), packet.size(), 0);
  } while (bytes < 0 && errno == EINTR);
  if (bytes <= 0) throw Error(fmt::format("{} ended while npusim looked at the CPU", program_));
  packet.resize(bytes);
  return packet;
}

std::uint32_t Qemu::read_word(std::uint32_t address) {
  const std::string packet = ask(kShimSendWord, address);
  return ByteReader(as_byte_span(packet), "the shim's answer").read<std::uint32_t>();
}

std::string Qemu::register_dump() { return ask(kShimSendRegisters, 0); }

}  // namespace npusim::sim::firmware
