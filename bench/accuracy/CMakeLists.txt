# kirsch_accuracy measures the math functions' errors. It shares its cases with their tests.

set(shared ${PROJECT_SOURCE_DIR}/test/math)
add_executable(kirsch_accuracy main.cc errors.cc timing.cc ${shared}/function_cases.cc ${shared}/run_formula.cc)
set_target_properties(kirsch_accuracy PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(kirsch_accuracy PRIVATE ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(kirsch_accuracy PRIVATE kirsch_core)
