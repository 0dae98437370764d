add_subdirectory(reference)

npusim_library(conformance EXCLUDE "^reference/"
               PUBLIC npusim::driver npusim::sim npusim::traces
               PRIVATE npusim::reference nlohmann_json::nlohmann_json pugixml::pugixml
                       PkgConfig::XXHASH Threads::Threads)
npusim_tests(conformance SHARDS 4
             LIBRARIES npusim::conformance npusim::reference nlohmann_json::nlohmann_json)

# The profile page is compiled in as a string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS run/profile.html)
file(READ run/profile.html page)
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/profile_page.inc"
     CONTENT "R\"page(@page@)page\"\n" @ONLY)

set(digits "${CMAKE_CURRENT_SOURCE_DIR}/golden/cases/digits")
file(GLOB images "${digits}/samples/digit?.npy")
file(GLOB scores "${digits}/samples/scores?.npy")
npusim_embed(npusim_conformance demo_model.inc "${digits}/u55-128.tflite")
npusim_embed(npusim_conformance demo_images.inc ${images})
npusim_embed(npusim_conformance demo_scores.inc ${scores})
