cmake_minimum_required(VERSION 3.15)
project(scale C)
find_package(polydev 0.1 REQUIRED)

add_executable(scale scale.c)
target_link_libraries(scale polydev::polydev)

add_executable(scale-static scale.c)
target_link_libraries(scale-static polydev::static)
