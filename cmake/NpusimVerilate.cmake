# A script for `cmake -P`, run by the rules of NpusimRtl.cmake. It Verilates TOP once for each of
# VARIANTS, and writes OUTPUT: one C++ file with all the code, the tables of ports, and the function
# ENTRY. One file parses Verilator's headers once, and holds no path that would defeat ccache.
cmake_minimum_required(VERSION 3.20)

function(run_verilator prefix variant directory)
  string(REGEX MATCHALL "[^, ]+=[^, ]+" parameters "${variant}")
  list(TRANSFORM parameters PREPEND -G)
  file(REMOVE_RECURSE "${directory}")
  file(MAKE_DIRECTORY "${directory}")
  execute_process(COMMAND "${VERILATOR}" --cc --assert --trace --no-timing -O3 --output-split 0
                          --top-module "${TOP}" --prefix "${prefix}" -Mdir "${directory}"
                          ${parameters} ${ARGUMENTS}
                  RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "Verilator refused the module ${TOP}")
  endif()
endfunction()

function(describe_ports result prefix header)
  file(READ "${header}" text)
  string(REGEX MATCHALL "VL_(IN|OUT)[0-9W]*\\([^\n;]*\\)" ports "${text}")
  set(IN_words 0)
  set(OUT_words 0)
  set(has_clock FALSE)
  foreach(port IN LISTS ports)
    if(NOT port MATCHES "VL_(IN|OUT)[0-9W]*\\(\\(?&([A-Za-z0-9_]+)\\)?,([0-9]+),([0-9]+)")
      message(FATAL_ERROR "Every port of ${TOP} must be a packed vector. This is not: ${port}")
    endif()
    set(side ${CMAKE_MATCH_1})
    set(name ${CMAKE_MATCH_2})
    math(EXPR bits "${CMAKE_MATCH_3} - ${CMAKE_MATCH_4} + 1")
    if(name STREQUAL "clk")
      set(has_clock TRUE)
      continue()
    elseif(side STREQUAL "IN")
      string(APPEND table "      {\"${name}\", ${bits}, 0, ${IN_words}},\n")
      string(APPEND loads "    load_port(model.${name}, words + ${IN_words});\n")
    else()
      string(APPEND table "      {\"${name}\", ${bits}, 1, ${OUT_words}},\n")
      string(APPEND stores "    store_port(model.${name}, words + ${OUT_words});\n")
    endif()
    math(EXPR ${side}_words "${${side}_words} + (${bits} + 31) / 32")
  endforeach()
  if(NOT has_clock)
    message(FATAL_ERROR "The module ${TOP} needs a clock input named clk")
  endif()
  set(${result} "struct ${prefix}Ports {
  using Model = ${prefix};
  static constexpr std::uint32_t kInputWords = ${IN_words};
  static constexpr std::uint32_t kOutputWords = ${OUT_words};
  static constexpr Port kPorts[] = {\n${table}  };
  static void load(Model& model, const std::uint32_t* words) {\n${loads}  }
  static void store(const Model& model, std::uint32_t* words) {\n${stores}  }\n};\n" PARENT_SCOPE)
endfunction()

get_filename_component(output_directory "${OUTPUT}" DIRECTORY)
set(index 0)
foreach(variant IN LISTS VARIANTS)
  set(prefix Vnpusim_${UNIT}${index})
  math(EXPR index "${index} + 1")
  run_verilator(${prefix} "${variant}" "${output_directory}/${prefix}")
  file(GLOB files RELATIVE "${output_directory}" "${output_directory}/${prefix}/*.cpp")
  # Every model has a static function of the first name. From Verilator 5.020 on, each also has a
  # header that refuses to follow another model's, by the second.
  string(APPEND includes "#define trace_init ${prefix}_trace_init\n#undef VL_PCH_INCLUDED\n")
  foreach(file IN LISTS files)
    string(APPEND includes "#include \"${file}\"\n")
  endforeach()
  string(APPEND includes "#undef trace_init\n")
  describe_ports(ports ${prefix} "${output_directory}/${prefix}/${prefix}.h")
  string(APPEND structs "${ports}")
  string(APPEND modules "make_module<${prefix}Ports>(), ")
endforeach()

file(WRITE "${OUTPUT}" "#include \"module.h\"\n${includes}
namespace npusim::rtl_abi {
namespace {
${structs}constexpr Module kModules[] = {${modules}};
constexpr Plugin kPlugin = {kVersion, ${index}, \"${UNIT}\", kModules};
}
extern \"C\" [[gnu::visibility(\"default\")]] const Plugin* ${ENTRY}() { return &kPlugin; }
}\n")
