cmake_minimum_required(VERSION 3.25)
project(npusim_validate_kernel_example LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(npusim REQUIRED)
endif()

add_executable(validate_kernel validate_kernel.cpp)
target_link_libraries(validate_kernel PRIVATE npusim::driver npusim::sim)
add_test(NAME validate_kernel COMMAND validate_kernel)
