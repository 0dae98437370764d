#include "sim/rtl/plugins.h"

#include <dlfcn.h>
#include <elf.h>
#include <fmt/format.h>
#include <link.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#ifdef NPUSIM_HAS_BUILT_IN_RTL
extern "C" const npusim::rtl_abi::Plugin* npusim_rtl_built_in_mac();
extern "C" const npusim::rtl_abi::Plugin* npusim_rtl_built_in_output();
extern "C" const npusim::rtl_abi::Plugin* npusim_rtl_built_in_dma();
#endif

namespace npusim::sim::cosim {
namespace {

constexpr std::string_view kHowToBuild = "build one with npusim_add_rtl_plugin() in CMake";

// The dynamic loader would map a cut-off library and then crash on it. The section headers come
// last in the file.
bool is_cut_off_library(const std::string& file) {
  std::ifstream stream(file, std::ios::binary);
  ElfW(Ehdr) header = {};
  stream.read(reinterpret_cast<char*>(&header), sizeof header);
  if (!stream || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return false;
  const std::uint64_t size = stream.seekg(0, std::ios::end).tellg();
  return size < header.e_shoff + std::uint64_t{header.e_shnum} * header.e_shentsize;
}

// The library stays loaded: Verilator's runtime leaves thread-local objects behind.
const rtl_abi::Plugin* open_plugin(std::string_view unit, const std::string& file) {
  if (is_cut_off_library(file)) throw Error(fmt::format("the RTL plug-in {} is cut off", file));
  // Without a slash the loader would search the system's folders instead of this one.
  const std::string path = file.find('/') == std::string::npos ? "./" + file : file;
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw Error(fmt::format("cannot load the RTL plug-in {}; {}", dlerror(), kHowToBuild));
  }
  using Entry = const rtl_abi::Plugin* (*)();
  const auto entry = reinterpret_cast<Entry>(dlsym(library, rtl_abi::kEntryName));
  if (entry == nullptr) throw Error(fmt::format("{} is no RTL plug-in; {}", file, kHowToBuild));
  const rtl_abi::Plugin* plugin = entry();
  if (plugin->version != rtl_abi::kVersion) {
    throw Error(fmt::format("{} has version {} of the plug-in interface, and npusim has {}; {}",
                            file, plugin->version, rtl_abi::kVersion, kHowToBuild));
  }
  if (plugin->unit != unit) {
    throw Error(fmt::format("{} is a plug-in for the {} unit, not for the {} unit", file,
                            plugin->unit, unit));
  }
  return plugin;
}

UnitSource load_unit(std::string_view item) {
  const std::string_view unit = item.substr(0, item.find('='));
  if (std::ranges::find(kUnitNames, unit) == kUnitNames.end()) {
    throw Error(fmt::format(
        "unknown RTL unit '{}'; choose from mac, output and dma, separated by commas", unit));
  }
  if (unit != item) {
    const std::string file(item.substr(unit.size() + 1));
    if (file.empty()) throw Error(fmt::format("'{}' needs the path of a plug-in", item));
    return {file, open_plugin(unit, file)};
  }
  if (built_in_plugin(unit) == nullptr) {
    throw Error(fmt::format(
        "this npusim was built without Verilator, so it has no RTL {} unit; install Verilator 5 "
        "(sudo apt-get install verilator), then configure and build npusim again",
        unit));
  }
  return {std::string(kBuiltIn), built_in_plugin(unit)};
}

}  // namespace

const rtl_abi::Plugin* built_in_plugin([[maybe_unused]] std::string_view unit) {
#ifdef NPUSIM_HAS_BUILT_IN_RTL
  if (unit == "mac") return npusim_rtl_built_in_mac();
  if (unit == "output") return npusim_rtl_built_in_output();
  if (unit == "dma") return npusim_rtl_built_in_dma();
#endif
  return nullptr;
}

std::vector<UnitSource> load_units(std::string_view list) {
  std::vector<UnitSource> sources;
  for (std::size_t begin = 0; begin <= list.size();) {
    const std::size_t end = std::min(list.find(',', begin), list.size());
    UnitSource source = load_unit(list.substr(begin, end - begin));
    for (const UnitSource& earlier : sources) {
      if (std::strcmp(earlier.plugin->unit, source.plugin->unit) == 0) {
        throw Error(fmt::format("the RTL unit '{}' is chosen twice", source.plugin->unit));
      }
    }
    sources.push_back(std::move(source));
    begin = end + 1;
  }
  return sources;
}

}  // namespace npusim::sim::cosim
