cmake_minimum_required(VERSION 3.21)
project(stream LANGUAGES CXX)

find_package(covary 0.1 REQUIRED)
find_package(Threads REQUIRED)
add_executable(stream stream.cpp)
target_link_libraries(stream PRIVATE covary::covary Threads::Threads)
