# Defines kirsch_dependencies, the libraries that the core is built on.

add_library(kirsch_dependencies INTERFACE)

set(required_headers xbyak/xbyak.h fmt/core.h CLI/CLI.hpp sqlite3.h nlohmann/json.hpp Zydis/Zydis.h)

# Sets `missing_headers`, and `include_folders` to where the others are.
function(kirsch_find_headers)
  foreach(header IN LISTS required_headers)
    unset(folder)
    find_path(folder ${header} NO_CACHE)
    if(folder)
      list(APPEND found ${folder})
    else()
      list(APPEND missing ${header})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES found)
  set(include_folders ${found} PARENT_SCOPE)
  set(missing_headers ${missing} PARENT_SCOPE)
endfunction()

option(KIRSCH_FETCH_DEPENDENCIES "Unpack the libraries' Debian packages into the build folder" OFF)
kirsch_find_headers()
# `pip install` has no set-up step and no root, so it fetches what the system lacks.
find_program(APT_GET apt-get)
if(KIRSCH_FETCH_DEPENDENCIES OR (SKBUILD AND missing_headers AND APT_GET))
  execute_process(COMMAND sh ${PROJECT_SOURCE_DIR}/scripts/unpack_libraries.sh ${PROJECT_BINARY_DIR}/libraries)
  list(PREPEND CMAKE_PREFIX_PATH ${PROJECT_BINARY_DIR}/libraries/usr)
  kirsch_find_headers()
endif()
if(missing_headers)
  list(JOIN missing_headers ", " missing_headers)
  message(FATAL_ERROR "Cannot find ${missing_headers}. On Debian or Ubuntu, `make build` installs them. "
                      "Elsewhere, install the libraries in scripts/packages/libraries.txt.")
endif()

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
target_include_directories(kirsch_dependencies SYSTEM INTERFACE ${include_folders})

if(SKBUILD)
  # A wheel needs no system package: {fmt} and SQLite are linked in, and Zydis, which distributions ship
  # only as a shared library, is copied beside the module.
  find_library(SQLITE_ARCHIVE libsqlite3.a REQUIRED)
  target_link_libraries(kirsch_dependencies INTERFACE fmt::fmt-header-only ${SQLITE_ARCHIVE})
  target_link_options(kirsch_dependencies INTERFACE -static-libstdc++ LINKER:--exclude-libs,ALL)
  if(NOT ZYDIS_LIBRARY MATCHES "\\.a$")
    execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${ZYDIS_LIBRARY} OUTPUT_VARIABLE headers)
    string(REGEX MATCH "SONAME +([^\n]+)" soname "${headers}")
    file(REAL_PATH ${ZYDIS_LIBRARY} zydis_file)
    install(FILES ${zydis_file} DESTINATION kirsch/lib RENAME ${CMAKE_MATCH_1})
  endif()
  set(CMAKE_INSTALL_RPATH "$ORIGIN/lib;$ORIGIN/../lib")
else()
  find_package(SQLite3 REQUIRED)
  target_link_libraries(kirsch_dependencies INTERFACE fmt::fmt SQLite::SQLite3)
endif()
target_link_libraries(kirsch_dependencies INTERFACE Threads::Threads ${ZYDIS_LIBRARY} ${CMAKE_DL_LIBS})
