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
if(NOT TARGET npusim::sim)
  target_include_directories(npusim_conformance PUBLIC
                             "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/sim/include>")
endif()
npusim_tests(conformance LIBRARIES npusim::conformance)
