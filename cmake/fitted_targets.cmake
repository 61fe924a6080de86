# Embeds the target files in fits/, which hold the costs and weights of the built-in targets.

foreach(fit icelake zen3 zen5)
  file(READ ${PROJECT_SOURCE_DIR}/fits/${fit}.json ${fit}_text)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/fits/${fit}.json)
endforeach()
file(CONFIGURE OUTPUT generated/fitted_targets.h @ONLY CONTENT [[
#pragma once
inline constexpr const char* icelake_target_file = R"json(@icelake_text@)json";
inline constexpr const char* zen3_target_file = R"json(@zen3_text@)json";
inline constexpr const char* zen5_target_file = R"json(@zen5_text@)json";
]])
target_include_directories(kirsch_core PRIVATE ${PROJECT_BINARY_DIR}/generated)
