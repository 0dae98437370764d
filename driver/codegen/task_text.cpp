#include <fmt/format.h>
#include <npusim/driver/program.h>
#include <npusim/model/stream.h>

#include <string>

namespace npusim::driver {

std::string to_string(const Task& task) {
  std::string text = npusim::to_string(Command(task.operation));
  if (task.filter) {
    const Shape3& taps = task.filter->taps();
    text += fmt::format("\n  filter   {} outputs of {}x{}x{} weights",
                        task.filter->channels().size(), taps.height, taps.width, taps.depth);
  }
  if (!task.table.empty()) text += fmt::format("\n  table    {} bytes", task.table.size());
  if (task.schedule != Schedule()) text += fmt::format("\n  schedule {}", to_string(task.schedule));
  return text;
}

}  // namespace npusim::driver
