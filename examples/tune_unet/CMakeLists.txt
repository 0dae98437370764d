add_executable(tune_unet tune_unet.cpp)
target_compile_options(tune_unet PRIVATE ${NPUSIM_WARNINGS})
target_link_libraries(tune_unet PRIVATE npusim::driver npusim::sim)
add_test(NAME example_tune_unet COMMAND tune_unet 8)
