# The shared library, and what `cmake --install` installs.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(kirsch_shared SHARED $<TARGET_OBJECTS:kirsch_core>)
add_library(kirsch::kirsch ALIAS kirsch_shared)
set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
set_target_properties(kirsch_shared PROPERTIES
  OUTPUT_NAME kirsch EXPORT_NAME kirsch LINKER_LANGUAGE CXX LINK_DEPENDS ${exports}
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_options(kirsch_shared PRIVATE LINKER:--version-script=${exports})
target_link_libraries(kirsch_shared PRIVATE kirsch_dependencies)
target_compile_features(kirsch_shared INTERFACE cxx_std_20)
target_include_directories(kirsch_shared INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/kirsch)
install(TARGETS kirsch_shared EXPORT kirsch)
install(TARGETS kirsch)
install(DIRECTORY include/kirsch TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT kirsch NAMESPACE kirsch:: FILE kirsch-config.cmake DESTINATION ${config_folder})
write_basic_package_version_file(kirsch-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/kirsch-config-version.cmake DESTINATION ${config_folder})

# kirsch.pc finds the headers relative to itself, so it holds under any `cmake --install --prefix`.
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/kirsch.pc.in kirsch.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/kirsch.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
