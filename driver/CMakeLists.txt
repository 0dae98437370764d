set(schema_headers "")
foreach(schema tflite_schema pte_schema tosa_schema)
  set(header "${PROJECT_BINARY_DIR}/generated/${schema}_generated.h")
  add_custom_command(OUTPUT "${header}"
                     COMMAND "${NPUSIM_FLATC}" --cpp --scoped-enums
                             -o "${PROJECT_BINARY_DIR}/generated"
                             "${CMAKE_CURRENT_SOURCE_DIR}/formats/${schema}.fbs"
                     DEPENDS "formats/${schema}.fbs" VERBATIM)
  list(APPEND schema_headers "${header}")
endforeach()
add_custom_target(npusim_schemas DEPENDS ${schema_headers})

npusim_library(driver PUBLIC npusim::model
               PRIVATE PkgConfig::FLATBUFFERS PkgConfig::MINIZIP PkgConfig::XXHASH
                       nlohmann_json::nlohmann_json)
add_dependencies(npusim_driver npusim_schemas)
target_include_directories(npusim_driver SYSTEM PUBLIC
                           "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/generated>")
npusim_tests(driver LIBRARIES npusim::driver PkgConfig::FLATBUFFERS PkgConfig::ZIP
                              nlohmann_json::nlohmann_json)
