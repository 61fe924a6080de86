# Defines kirsch_dependencies, the libraries that the core is built on. They are looked for under
# CMAKE_PREFIX_PATH, in the active conda environment, and then in the system. KIRSCH_NAME_INCLUDE and
# KIRSCH_NAME_LIBRARY give one by its own paths.

add_library(kirsch_dependencies INTERFACE)
if(DEFINED ENV{CONDA_PREFIX} AND SKBUILD)
  list(APPEND CMAKE_PREFIX_PATH $ENV{CONDA_PREFIX})
endif()

set(FMT_header fmt/core.h)
set(CLI11_header CLI/CLI.hpp)
set(JSON_header nlohmann/json.hpp)
set(SQLITE_header sqlite3.h)
set(HWLOC_header hwloc.h)
set(XBYAK_header xbyak/xbyak.h)
set(libraries FMT CLI11 JSON SQLITE HWLOC)
set(KIRSCH_HAS_XBYAK 0)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(KIRSCH_HAS_XBYAK 1)
  list(APPEND libraries XBYAK)
endif()

# Sets `missing` to the libraries whose headers are not found.
macro(kirsch_find_headers)
  set(missing "")
  foreach(name IN LISTS libraries)
    find_path(KIRSCH_${name}_INCLUDE ${${name}_header})
    if(NOT KIRSCH_${name}_INCLUDE)
      list(APPEND missing ${name})
    endif()
  endforeach()
endmacro()

option(KIRSCH_FETCH_DEPENDENCIES "Unpack the libraries' Debian packages into the build folder" OFF)
if(NOT KIRSCH_FETCH_DEPENDENCIES)
  kirsch_find_headers()
endif()
# `pip install` has no set-up step and no root, so it fetches what the system lacks.
find_program(APT_GET apt-get)
if(KIRSCH_FETCH_DEPENDENCIES OR (SKBUILD AND missing AND APT_GET))
  execute_process(COMMAND sh ${PROJECT_SOURCE_DIR}/scripts/unpack_libraries.sh ${PROJECT_BINARY_DIR}/libraries)
  list(PREPEND CMAKE_PREFIX_PATH ${PROJECT_BINARY_DIR}/libraries/usr)
  kirsch_find_headers()
endif()
if(missing)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR "Cannot find these libraries: ${missing}. On Debian or Ubuntu, `make build` installs them. "
                      "Elsewhere, install those in scripts/packages/libraries.conda from conda-forge, or give "
                      "their folders in CMAKE_PREFIX_PATH; see docs/building.md.")
endif()

# Zydis only lists machine code, and conda-forge lacks it. The system's goes only with the system's Xbyak, since
# conda's compiler must not see /usr/include.
set(KIRSCH_HAS_ZYDIS 0)
if(KIRSCH_HAS_XBYAK)
  find_path(KIRSCH_ZYDIS_INCLUDE Zydis/Zydis.h HINTS ${KIRSCH_XBYAK_INCLUDE} NO_CMAKE_SYSTEM_PATH NO_SYSTEM_ENVIRONMENT_PATH)
endif()
if(KIRSCH_HAS_XBYAK AND KIRSCH_ZYDIS_INCLUDE)
  set(KIRSCH_HAS_ZYDIS 1)
  find_library(KIRSCH_ZYDIS_LIBRARY Zydis REQUIRED)
  target_link_libraries(kirsch_dependencies INTERFACE ${KIRSCH_ZYDIS_LIBRARY})
  list(APPEND libraries ZYDIS)
endif()
# Debian keeps this one of hwloc's headers in a folder for the architecture.
find_path(KIRSCH_HWLOC_CONFIG_INCLUDE hwloc/autogen/config.h HINTS ${KIRSCH_HWLOC_INCLUDE} REQUIRED)
foreach(name IN LISTS libraries ITEMS HWLOC_CONFIG)
  target_include_directories(kirsch_dependencies SYSTEM INTERFACE ${KIRSCH_${name}_INCLUDE})
endforeach()
target_compile_definitions(kirsch_dependencies INTERFACE KIRSCH_HAS_XBYAK=${KIRSCH_HAS_XBYAK}
                                                         KIRSCH_HAS_ZYDIS=${KIRSCH_HAS_ZYDIS})

if(SKBUILD OR CMAKE_CROSSCOMPILING)
  target_compile_definitions(kirsch_dependencies INTERFACE FMT_HEADER_ONLY)
else()
  find_library(KIRSCH_FMT_LIBRARY fmt REQUIRED)
  target_link_libraries(kirsch_dependencies INTERFACE ${KIRSCH_FMT_LIBRARY})
endif()
find_package(Threads REQUIRED)
find_library(KIRSCH_SQLITE_LIBRARY sqlite3 REQUIRED)
find_library(KIRSCH_HWLOC_LIBRARY hwloc REQUIRED)
target_link_libraries(kirsch_dependencies INTERFACE ${KIRSCH_SQLITE_LIBRARY} ${KIRSCH_HWLOC_LIBRARY}
                                                    Threads::Threads ${CMAKE_DL_LIBS})

if(SKBUILD)
  # The module finds the libraries where it was built on them. Those that were fetched go with the build folder, so
  # they are copied beside it. `make wheel` has auditwheel bundle the others.
  target_link_options(kirsch_dependencies INTERFACE -static-libstdc++ LINKER:--exclude-libs,ALL)
  set(CMAKE_INSTALL_RPATH "$ORIGIN/lib")
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
  foreach(library IN ITEMS ${KIRSCH_SQLITE_LIBRARY} ${KIRSCH_HWLOC_LIBRARY} ${KIRSCH_ZYDIS_LIBRARY})
    cmake_path(IS_PREFIX PROJECT_BINARY_DIR ${library} is_fetched)
    if(is_fetched AND NOT library MATCHES "\\.a$")
      execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${library} OUTPUT_VARIABLE headers)
      string(REGEX MATCH "SONAME +([^\n]+)" soname "${headers}")
      file(REAL_PATH ${library} file)
      install(FILES ${file} DESTINATION kirsch/lib RENAME ${CMAKE_MATCH_1})
    endif()
  endforeach()
endif()
