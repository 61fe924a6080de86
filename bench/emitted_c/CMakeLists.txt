# kirsch_emitted_c races standalone C against the JIT. It calls the C as the tests do.

add_executable(kirsch_emitted_c main.cc ${PROJECT_SOURCE_DIR}/test/emit/standalone_kernel.cc
               ${PROJECT_SOURCE_DIR}/test/support/guarded.cc ${PROJECT_SOURCE_DIR}/test/support/random.cc)
set_target_properties(kirsch_emitted_c PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(kirsch_emitted_c PRIVATE ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(kirsch_emitted_c PRIVATE kirsch_core)
