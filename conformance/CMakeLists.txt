add_subdirectory(reference)

npusim_library(conformance EXCLUDE "^reference/"
               PUBLIC npusim::driver npusim::sim npusim::traces
               PRIVATE npusim::reference nlohmann_json::nlohmann_json pugixml::pugixml
                       PkgConfig::XXHASH Threads::Threads)
npusim_tests(conformance SHARDS 4
             LIBRARIES npusim::conformance npusim::reference nlohmann_json::nlohmann_json)

set(digits "${CMAKE_CURRENT_SOURCE_DIR}/golden/cases/digits")
file(GLOB images "${digits}/samples/digit?.npy")
file(GLOB scores "${digits}/samples/scores?.npy")
npusim_embed(npusim_conformance demo_model.inc "${digits}/u55-128.tflite")
npusim_embed(npusim_conformance demo_images.inc ${images})
npusim_embed(npusim_conformance demo_scores.inc ${scores})

# The pages are compiled in as strings.
foreach(file run/profile.html sweep/sweep.html report/page.css report/page.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} page)
  get_filename_component(name ${file} NAME)
  string(MAKE_C_IDENTIFIER ${name} name)
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/${name}.inc"
       CONTENT "R\"page(@page@)page\"\n" @ONLY)
endforeach()
