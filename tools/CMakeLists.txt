# A folder with a CMakeLists.txt of its own builds itself; the rest make up npusim::cli.
file(GLOB subprojects CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" "*/CMakeLists.txt")
list(TRANSFORM subprojects REPLACE "/CMakeLists.txt$" "")
set(exclude "^cli/main\\.cpp$")
foreach(folder IN LISTS subprojects)
  string(APPEND exclude "|^${folder}/")
endforeach()

# Loading spdlog's shared library would cost more at each start than the few lines that are logged.
npusim_library(cli EXCLUDE "${exclude}" PUBLIC npusim::conformance
               PRIVATE PkgConfig::XXHASH CLI11::CLI11 spdlog::spdlog_header_only)

npusim_tests(tools EXCLUDE "${exclude}" LIBRARIES npusim::cli nlohmann_json::nlohmann_json)

add_executable(npusim cli/main.cpp)
npusim_configure_target(npusim)
target_link_libraries(npusim PRIVATE npusim::cli)
# A library that is not called would still be loaded at each start.
target_link_options(npusim PRIVATE LINKER:--as-needed)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_compile_definitions(npusim PRIVATE NPUSIM_SANITIZED)
endif()

foreach(folder IN LISTS subprojects)
  add_subdirectory(${folder})
endforeach()
