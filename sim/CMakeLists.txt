npusim_library(sim EXCLUDE "^rtl/" PUBLIC npusim::model PkgConfig::SYSTEMC
               PRIVATE nlohmann_json::nlohmann_json Threads::Threads)
# Debian's SystemC is built as C++17, and links only with files that say the same.
target_compile_definitions(npusim_sim PUBLIC SC_CPLUSPLUS=201703L)
# SystemC cannot load without an sc_main, so the stub must leave the archive if there is no other.
target_link_options(npusim_sim INTERFACE LINKER:--undefined=sc_main)
target_compile_options(npusim_sim PRIVATE $<$<CONFIG:Release>:-O3>)

# QEMU loads the shim, so it takes none of the project's flags, such as those of the sanitizers.
set(shim "${CMAKE_CURRENT_BINARY_DIR}/qemu_shim.so")
add_custom_command(OUTPUT "${shim}" DEPENDS firmware/shim/shim.c firmware/shim/protocol.h VERBATIM
                   COMMAND "${CMAKE_CXX_COMPILER}" -x c -O2 -Wall -fPIC -shared -s -Wl,--as-needed
                           "${CMAKE_CURRENT_SOURCE_DIR}/firmware/shim/shim.c" -o "${shim}" -ldl)
npusim_embed(npusim_sim qemu_shim.inc "${shim}")

npusim_tests(sim EXCLUDE "^rtl/" LIBRARIES npusim::sim)
if(NPUSIM_BUILD_TESTS)
  # SystemC's threads make AddressSanitizer lose track of the main stack, and it would then misjudge
  # other tests' exceptions. So the tests that have threads get a process of their own.
  set_tests_properties(sim PROPERTIES ENVIRONMENT "GTEST_FILTER=-NpuModule*")
  add_test(NAME sim_sockets COMMAND sim_tests --gtest_brief=1 --gtest_filter=NpuModule*)
endif()

add_subdirectory(rtl)
