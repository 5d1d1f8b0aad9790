cmake_minimum_required(VERSION 3.15)
project(network CXX)
find_package(polydev 0.1 REQUIRED)

add_executable(network network.cpp)
target_link_libraries(network polydev::polydev)

add_executable(network-static network.cpp)
target_link_libraries(network-static polydev::static)
