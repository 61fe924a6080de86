# kirsch_bench races matmuls and convolutions against the libraries in the peers' folder. It builds without
# them too, and then names them as missing.

set(KIRSCH_PEERS ${PROJECT_SOURCE_DIR}/build/peers CACHE PATH "Where bench/install_peers.py put the peers")

file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
add_executable(kirsch_bench ${sources})
kirsch_unite_folders(kirsch_bench)
set_target_properties(kirsch_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(kirsch_bench PRIVATE kirsch_core)
target_compile_definitions(kirsch_bench PRIVATE KIRSCH_SHAPES="${CMAKE_CURRENT_SOURCE_DIR}/shapes")
# The folder has its own {fmt} and SQLite, which must not shadow the system's while compiling and linking.
target_link_options(kirsch_bench PRIVATE LINKER:-rpath,${KIRSCH_PEERS}/lib LINKER:--allow-shlib-undefined)

file(GLOB onednn CONFIGURE_DEPENDS ${KIRSCH_PEERS}/lib/libdnnl.so)
if(onednn)
  target_compile_definitions(kirsch_bench PRIVATE KIRSCH_HAS_ONEDNN)
  target_compile_options(kirsch_bench PRIVATE -idirafter${KIRSCH_PEERS}/include)
  target_link_libraries(kirsch_bench PRIVATE -Wl,${onednn})
endif()

set(debian ${KIRSCH_PEERS}/debian/usr)
file(GLOB xsmm CONFIGURE_DEPENDS ${debian}/lib/libxsmm.a ${debian}/lib/libxsmmnoblas.a)
if(xsmm)
  target_compile_definitions(kirsch_bench PRIVATE KIRSCH_HAS_XSMM)
  target_include_directories(kirsch_bench SYSTEM PRIVATE ${debian}/include)
  target_link_libraries(kirsch_bench PRIVATE ${xsmm})
endif()

file(GLOB others CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(other IN LISTS others)
  cmake_path(GET other PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
