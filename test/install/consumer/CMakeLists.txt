# A project of a user's, which knows Kirsch only as an installed package.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C CXX)

find_package(kirsch 0.1 REQUIRED)

add_executable(from_c multiply.c)
target_link_libraries(from_c PRIVATE kirsch::kirsch)
add_executable(from_cpp multiply.cc)
target_link_libraries(from_cpp PRIVATE kirsch::kirsch)
