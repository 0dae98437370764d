#pragma once

#include <npusim/conformance/firmware.h>

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace npusim::cli {

struct FirmwareCommandOptions {
  conformance::FirmwareOptions firmware;
  std::vector<std::string> loads;  // FILE@ADDRESS
  std::vector<std::string> dumps;  // FILE@ADDRESS,BYTES
};

int firmware_command(const FirmwareCommandOptions& given);

// These throw Error, which names the flag. A number is decimal, or hexadecimal after 0x.
std::uint64_t parse_board_number(std::string_view flag, std::string_view text);
double parse_seconds(std::string_view flag, std::string_view text);
conformance::FirmwareOptions::Load parse_load(std::string_view flag, std::string_view text);
conformance::FirmwareOptions::Dump parse_dump(std::string_view flag, std::string_view text);

// Passes the firmware's bytes on as they are, since its callers search them.
void print_firmware_output(std::FILE* file, std::string_view text);

}  // namespace npusim::cli
