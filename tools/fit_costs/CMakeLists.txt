file(GLOB fit_sources CONFIGURE_DEPENDS *.cc)
add_executable(kirsch_fit ${fit_sources})
target_include_directories(kirsch_fit PRIVATE ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(kirsch_fit PRIVATE kirsch_core)
set_target_properties(kirsch_fit PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
kirsch_unite_folders(kirsch_fit)

if(KIRSCH_TESTS)
  add_test(NAME kept_timings COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/check_kept_timings.sh $<TARGET_FILE:kirsch_fit>
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endif()
