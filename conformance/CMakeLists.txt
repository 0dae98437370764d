set(libraries npusim::driver nlohmann_json::nlohmann_json pugixml::pugixml PkgConfig::XXHASH
              Threads::Threads)
npusim_glob(reference_sources "reference/*.cpp" "_test\\.cpp$")
if(reference_sources)
  add_subdirectory(reference)
endif()
foreach(part reference sim traces)
  if(TARGET npusim::${part})
    list(APPEND libraries npusim::${part})
  endif()
endforeach()

npusim_library(conformance EXCLUDE "^reference/" PUBLIC ${libraries})
npusim_tests(conformance LIBRARIES npusim::conformance)
