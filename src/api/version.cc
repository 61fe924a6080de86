#include <kirsch/program.hpp>

const char* kirsch::version() { return KIRSCH_VERSION; }
