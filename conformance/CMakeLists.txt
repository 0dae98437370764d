add_subdirectory(reference)

npusim_library(conformance EXCLUDE "^reference/"
               PUBLIC npusim::driver npusim::reference npusim::sim npusim::traces
                      nlohmann_json::nlohmann_json pugixml::pugixml PkgConfig::XXHASH
                      Threads::Threads)
npusim_tests(conformance SHARDS 4 LIBRARIES npusim::conformance)
