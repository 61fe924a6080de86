find_package(Python REQUIRED COMPONENTS Interpreter)
add_test(NAME layers COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/check_includes.py)
