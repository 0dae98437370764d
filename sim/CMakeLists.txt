npusim_library(sim EXCLUDE "^rtl/" PUBLIC npusim::model PkgConfig::SYSTEMC
               PRIVATE nlohmann_json::nlohmann_json PkgConfig::INIH Threads::Threads)
# Debian's SystemC is built as C++17, and links only with files that say the same.
target_compile_definitions(npusim_sim PUBLIC SC_CPLUSPLUS=201703L)
npusim_tests(sim EXCLUDE "^rtl/" LIBRARIES npusim::sim)

add_subdirectory(rtl)
