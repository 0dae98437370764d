// Vela's configuration files, by the rules of Python's ConfigParser, which Vela reads them with.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace npusim::sim {

using IniSection = std::map<std::string, std::string>;  // keys are in lower case
using IniFile = std::map<std::string, IniSection>;

inline constexpr std::string_view kSystemPrefix = "System_Config.";

// Adds a file's sections. Its keys take the place of those of earlier files. Throws Error.
void read_ini(std::string_view file_text, IniFile& file);

// A section's keys, then those of [DEFAULT], then those that it inherits. A parent that the file
// lacks may be one of Arm's. Throws Error.
IniSection with_inherited(const IniFile& file, std::string name);

// The systems that Vela knows without a file of the user's.
const IniFile& arm_systems();

}  // namespace npusim::sim
