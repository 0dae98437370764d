#include "conformance/bench/workers.h"

#include <fmt/format.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <vector>

#include "model/base/errors.h"
#include "sim/systemc/private_kernel.h"

namespace npusim::conformance {
namespace {

constexpr std::size_t kWaitingOutcomesPerWorker = 4;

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

// The parent sends a task's number, and the worker answers with a Reply and its bytes.
class WorkerProcesses {
 public:
  using Work = std::function<std::string(std::size_t)>;
  using Take = std::function<void(std::size_t, const WorkOutcome&)>;

  WorkerProcesses(std::size_t tasks, const Work& work, const Take& take,
                  const WorkerOptions& options)
      : tasks_(tasks),
        work_(work),
        take_(take),
        options_(options),
        workers_(std::min<std::size_t>(std::max(options.jobs, 1), tasks)) {}
  WorkerProcesses(const WorkerProcesses&) = delete;
  WorkerProcesses& operator=(const WorkerProcesses&) = delete;

  ~WorkerProcesses() {
    for (Worker& worker : workers_) {
      if (worker.socket < 0) continue;
      kill(worker.pid, SIGKILL);
      retire(worker);
    }
  }

  void run() {
    std::vector<pollfd> polled(workers_.size());
    while (taken_ < tasks_) {
      for (Worker& worker : workers_) assign(worker);
      std::ranges::transform(workers_, polled.begin(), [](const Worker& worker) {
        return pollfd{worker.busy ? worker.socket : -1, POLLIN, 0};
      });
      if (poll(polled.data(), polled.size(), -1) < 0 && errno != EINTR) throw system_failure();
      for (std::size_t i = 0; i < workers_.size(); ++i) {
        if (polled[i].revents == 0) continue;
        collect(workers_[i]);
        assign(workers_[i]);
      }
      while (!waiting_.empty() && (!options_.in_order || waiting_.begin()->first == taken_)) {
        const auto entry = waiting_.extract(waiting_.begin());
        ++taken_;
        take_(entry.key(), entry.mapped());
      }
    }
  }

 private:
  struct Worker {
    pid_t pid = 0;
    int socket = -1;
    std::size_t task = 0;
    bool busy = false;
  };

  struct Reply {
    std::size_t bytes = 0;
    std::size_t threw = 0;  // the bytes are then its message
  };

  static Error system_failure() {
    return Error(
        fmt::format("cannot run worker processes: {}; try fewer of them", std::strerror(errno)));
  }

  [[noreturn]] void serve(int socket) const noexcept {
    std::signal(SIGALRM, SIG_DFL);  // the parent may have had a handler
    for (std::size_t task = 0; receive_bytes(socket, &task, sizeof task);) {
      std::string bytes;
      Reply reply;
      alarm(options_.timeout_seconds);
      try {
        bytes = work_(task);
      } catch (const std::exception& error) {
        bytes = error.what();
        reply.threw = 1;
      }
      alarm(0);
      reply.bytes = bytes.size();
      send_bytes(socket, &reply, sizeof reply);
      send_bytes(socket, bytes.data(), bytes.size());
    }
    _exit(0);
  }

  void spawn(Worker& worker) {
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) throw system_failure();
    std::fflush(nullptr);
    const pid_t parent = getpid();
    sim::pause_kernels();
    worker.pid = fork();
    sim::resume_kernels(worker.pid == 0);
    if (worker.pid == 0) {
      end_with_parent(parent);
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
    const bool too_far_ahead =
        options_.in_order && next_ >= taken_ + kWaitingOutcomesPerWorker * workers_.size();
    if (worker.busy || next_ == tasks_ || too_far_ahead) return;
    if (worker.socket < 0) spawn(worker);
    worker.task = next_++;
    worker.busy = true;
    send_bytes(worker.socket, &worker.task, sizeof worker.task);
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
    worker.busy = false;
    WorkOutcome& outcome = waiting_[worker.task];
    Reply reply;
    const bool began = receive_bytes(worker.socket, &reply, sizeof reply);
    std::string bytes(began ? reply.bytes : 0, '\0');
    if (began && receive_bytes(worker.socket, bytes.data(), bytes.size())) {
      (reply.threw != 0 ? outcome.failure : outcome.bytes) = std::move(bytes);
    } else {
      outcome.failure = cause_of_death(retire(worker));
    }
  }

  std::size_t tasks_;
  const Work& work_;
  const Take& take_;
  const WorkerOptions& options_;
  std::vector<Worker> workers_;
  std::map<std::size_t, WorkOutcome> waiting_;  // by task
  std::size_t next_ = 0;
  std::size_t taken_ = 0;
};

}  // namespace

void run_in_workers(std::size_t tasks, const std::function<std::string(std::size_t)>& work,
                    const std::function<void(std::size_t, const WorkOutcome&)>& take,
                    const WorkerOptions& options) {
  WorkerProcesses(tasks, work, take, options).run();
}

int usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return static_cast<int>(std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L));
}

void end_with_parent(int parent_id) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent_id) _exit(1);  // it has ended already
}

}  // namespace npusim::conformance
