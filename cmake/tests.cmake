# test/DIR/*.cc becomes the GoogleTest program DIR_test. A folder with a CMakeLists.txt says for itself what
# it is. Tests are not optimised, since they spend their time in the core or in compiled kernels.

enable_testing()
find_package(GTest REQUIRED)

add_library(kirsch_test_settings INTERFACE)
target_compile_options(kirsch_test_settings INTERFACE -O0)
target_include_directories(kirsch_test_settings INTERFACE test)
target_compile_definitions(kirsch_test_settings INTERFACE KIRSCH_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(kirsch_test_settings INTERFACE kirsch_core GTest::gmock GTest::gtest_main)

file(GLOB support_sources CONFIGURE_DEPENDS test/support/*.cc)
add_library(kirsch_test_support OBJECT ${support_sources})
target_link_libraries(kirsch_test_support PRIVATE kirsch_test_settings)
kirsch_unite_folders(kirsch_test_support)

file(GLOB test_folders CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/test test/*)
list(REMOVE_ITEM test_folders support)
foreach(folder IN LISTS test_folders)
  file(GLOB test_sources CONFIGURE_DEPENDS test/${folder}/*.cc)
  if(EXISTS ${PROJECT_SOURCE_DIR}/test/${folder}/CMakeLists.txt)
    add_subdirectory(test/${folder})
  elseif(test_sources)
    add_executable(${folder}_test ${test_sources})
    target_link_libraries(${folder}_test PRIVATE kirsch_test_support kirsch_test_settings)
    kirsch_unite_folders(${folder}_test)
    add_test(NAME ${folder} COMMAND ${folder}_test --gtest_brief=1)
  endif()
endforeach()

target_link_libraries(cli_test PRIVATE kirsch_cli)
target_compile_definitions(cli_test PRIVATE KIRSCH_PROGRAM="$<TARGET_FILE:kirsch>")
add_dependencies(cli_test kirsch)

if(KIRSCH_PYTHON)
  add_test(NAME python COMMAND Python::Interpreter -m pytest -q WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(python PROPERTIES COST 100 ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()
