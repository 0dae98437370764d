// info, disasm, asm and convert.
#pragma once

#include <npusim/driver/model.h>

#include <optional>
#include <string>

namespace npusim::cli {

struct InfoOptions {
  std::string model;
  std::string report;
  driver::LoadOptions load;
};

struct DisasmOptions {
  std::string file;  // a model, a driver payload, or the words that asm writes
  std::optional<std::size_t> stream;
  std::string output;
  bool raw = false;  // take the file as words, whatever it holds
  driver::LoadOptions load;
  std::string npu;  // whose commands bare words are; a U55's if empty
};

struct AsmOptions {
  std::string listing;
  std::string npu;
  std::string output;
};

struct ConvertOptions {
  std::string trace;
  std::string output;
  std::string form;  // "text" or "binary"; if empty, text unless the output ends in ".trace"
};

int convert_command(const ConvertOptions& options);
int info_command(const InfoOptions& options);
int disasm_command(const DisasmOptions& options);
int asm_command(const AsmOptions& options);

}  // namespace npusim::cli
