#include "conformance/check/processes.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "conformance/check/wire.h"
#include "model/base/errors.h"

namespace npusim::conformance {
namespace {

// Both return false once the other side is gone.
bool send_bytes(int socket, const void* data, std::size_t size) {
  for (const auto* bytes = static_cast<const char*>(data); size > 0;) {
    const ssize_t count = send(socket, bytes, size, MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    bytes += count;
    size -= count;
  }
  return true;
}

bool receive_bytes(int socket, void* data, std::size_t size) {
  for (auto* bytes = static_cast<char*>(data); size > 0;) {
    const ssize_t count = recv(socket, bytes, size, 0);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    bytes += count;
    size -= count;
  }
  return true;
}

// The parent sends an item's index; the worker answers with the length of its result, and that.
class ProcessPool {
 public:
  ProcessPool(std::span<const CheckItem> items,
              const std::function<CaseResult(const CheckItem&)>& check, const PoolOptions& options)
      : items_(items),
        check_(check),
        options_(options),
        results_(items.size()),
        workers_(std::min<std::size_t>(std::max(options.jobs, 1), items.size())) {}
  ProcessPool(const ProcessPool&) = delete;
  ProcessPool& operator=(const ProcessPool&) = delete;

  ~ProcessPool() {
    for (Worker& worker : workers_) {
      if (worker.socket < 0) continue;
      kill(worker.pid, SIGKILL);
      retire(worker);
    }
  }

  std::vector<CaseResult> run() {
    for (Worker& worker : workers_) assign(worker);
    std::vector<pollfd> polled(workers_.size());
    while (finished_ < items_.size()) {
      std::ranges::transform(workers_, polled.begin(), [](const Worker& worker) {
        return pollfd{worker.socket, POLLIN, 0};
      });
      if (poll(polled.data(), polled.size(), -1) < 0 && errno != EINTR) throw system_failure();
      for (std::size_t i = 0; i < workers_.size(); ++i) {
        if (polled[i].revents == 0) continue;
        collect(workers_[i]);
        assign(workers_[i]);
      }
    }
    return std::move(results_);
  }

 private:
  struct Worker {
    pid_t pid = 0;
    int socket = -1;
    std::size_t item = 0;
  };

  static Error system_failure() {
    return Error(fmt::format("cannot run worker processes: {}; try a lower {}",
                             std::strerror(errno), option("jobs")));
  }

  [[noreturn]] void serve(int socket) const noexcept {
    for (std::size_t index = 0; receive_bytes(socket, &index, sizeof index);) {
      alarm(options_.timeout_seconds);
      const CaseResult result = check_(items_[index]);
      alarm(0);
      const std::string reply = to_wire(result);
      const std::size_t size = reply.size();
      send_bytes(socket, &size, sizeof size);
      send_bytes(socket, reply.data(), size);
    }
    _exit(0);
  }

  void spawn(Worker& worker) {
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0) throw system_failure();
    std::fflush(nullptr);
    worker.pid = fork();
    if (worker.pid == 0) {
      close(sockets[0]);
      for (const Worker& other : workers_) {
        if (other.socket >= 0) close(other.socket);
      }
      serve(sockets[1]);
    }
    close(sockets[1]);
    if (worker.pid < 0) {
      close(sockets[0]);
      throw system_failure();
    }
    worker.socket = sockets[0];
  }

  // Returns its exit status.
  static int retire(Worker& worker) {
    close(worker.socket);
    worker.socket = -1;
    int status = 0;
    while (waitpid(worker.pid, &status, 0) < 0 && errno == EINTR) {
    }
    return status;
  }

  void assign(Worker& worker) {
    if (next_ == items_.size()) {
      if (worker.socket >= 0) retire(worker);
      return;
    }
    if (worker.socket < 0) spawn(worker);
    worker.item = next_++;
    send_bytes(worker.socket, &worker.item, sizeof worker.item);
  }

  std::string cause_of_death(int status) const {
    if (!WIFSIGNALED(status)) return fmt::format("crashed with exit code {}", WEXITSTATUS(status));
    if (WTERMSIG(status) == SIGALRM) {
      return fmt::format("took over {} s; raise {}", options_.timeout_seconds, option("timeout"));
    }
    return fmt::format("crashed with signal {} ({})", WTERMSIG(status),
                       strsignal(WTERMSIG(status)));
  }

  void collect(Worker& worker) {
    CaseResult& result = results_[worker.item];
    std::size_t size = 0;
    const bool began = receive_bytes(worker.socket, &size, sizeof size);
    std::string reply(began ? size : 0, '\0');
    if (began && receive_bytes(worker.socket, reply.data(), size)) {
      from_wire(reply, result);
    } else {
      const CheckItem& item = items_[worker.item];
      result = {.id = item.id,
                .message = cause_of_death(retire(worker)),
                .is_view_case = !item.view_case.empty()};
    }
    ++finished_;
    if (options_.on_result) options_.on_result(result);
  }

  std::span<const CheckItem> items_;
  const std::function<CaseResult(const CheckItem&)>& check_;
  const PoolOptions& options_;
  std::vector<CaseResult> results_;
  std::vector<Worker> workers_;
  std::size_t next_ = 0;
  std::size_t finished_ = 0;
};

}  // namespace

std::vector<CaseResult> check_in_processes(std::span<const CheckItem> items,
                                           const std::function<CaseResult(const CheckItem&)>& check,
                                           const PoolOptions& options) {
  return ProcessPool(items, check, options).run();
}

}  // namespace npusim::conformance
