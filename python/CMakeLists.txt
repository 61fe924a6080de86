# The extension module kirsch._core. In a checkout, `import kirsch` works with the build folder's python/ on
# PYTHONPATH: the module is put there, beside links to the package's sources.

execute_process(COMMAND ${Python_EXECUTABLE} -c "import numpy; print(numpy.get_include())"
                OUTPUT_VARIABLE numpy_headers OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

file(GLOB module_sources CONFIGURE_DEPENDS module/*.cc)
# Without a domain of its own, the module would translate other nanobind modules' exceptions too.
nanobind_add_module(kirsch_python NB_DOMAIN kirsch NOMINSIZE NB_SUPPRESS_WARNINGS ${module_sources})
target_include_directories(kirsch_python SYSTEM PRIVATE ${numpy_headers})
target_link_libraries(kirsch_python PRIVATE kirsch_cli)
target_link_options(kirsch_python PRIVATE LINKER:--exclude-libs,ALL)
# Without it, nanobind checks for the GIL at each change of a reference count.
target_compile_definitions(kirsch_python PRIVATE $<$<CONFIG:Release>:NDEBUG>)
kirsch_unite_folders(kirsch_python)

set(package ${PROJECT_BINARY_DIR}/python/kirsch)
set_target_properties(kirsch_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  install(TARGETS kirsch_python DESTINATION kirsch)
else()
  file(MAKE_DIRECTORY ${package})
  file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/kirsch kirsch/*)
  list(REMOVE_ITEM entries __pycache__)
  foreach(entry IN LISTS entries)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/kirsch/${entry} ${package}/${entry} SYMBOLIC)
  endforeach()
  # torch.compile finds its back ends in the metadata of the packages on the path.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/pyproject.toml)
  file(STRINGS ${PROJECT_SOURCE_DIR}/pyproject.toml back_end REGEX "^kirsch = \"kirsch._torch")
  string(REPLACE "\"" "" back_end "${back_end}")
  file(WRITE ${package}.dist-info/METADATA "Metadata-Version: 2.1\nName: kirsch\nVersion: ${PROJECT_VERSION}\n")
  file(WRITE ${package}.dist-info/entry_points.txt "[torch_dynamo_backends]\n${back_end}\n")
endif()
