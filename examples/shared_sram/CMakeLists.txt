add_executable(shared_sram shared_sram.cpp)
target_compile_options(shared_sram PRIVATE ${NPUSIM_WARNINGS})
target_link_libraries(shared_sram PRIVATE npusim::driver npusim::sim)
add_test(NAME shared_sram COMMAND shared_sram conformance/golden/cases/digits/u55-128.tflite
         WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
