#pragma once

#include <fmt/format.h>
#include <npusim/model/error.h>
#include <unistd.h>

#include <cerrno>
#include <string_view>
#include <system_error>
#include <utility>

namespace npusim::sim::firmware {

// Returns the result of a system call, or throws Error if it is negative.
template <typename Result>
Result checked(Result result, std::string_view action) {
  if (result >= 0) return result;
  throw Error(fmt::format("cannot {}: {}", action, std::generic_category().message(errno)));
}

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }

  int get() const { return number_; }

 private:
  int number_;
};

}  // namespace npusim::sim::firmware
