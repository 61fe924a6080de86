#pragma once

#include <cstdio>
#include <string>

#include "graph/graph.h"

// NumPy's .npy files, versions 1 to 3. NumPy has no bf16, which is stored as two raw bytes ('<V2').
namespace kirsch::core {

struct NpyHeader {
  std::string descriptor;     // As the file spells its type.
  std::optional<DType> type;  // Absent for one that Kirsch lacks.
  bool is_big_endian = false;
  bool is_fortran_order = false;
  Sizes shape;
};

// Leaves `file` at the data. `name` is for messages.
NpyHeader read_npy_header(std::FILE* file, const std::string& name);

// Reads the data into the tensor whose first element is at `first`. Refuses another type or shape.
void read_npy_data(std::FILE* file, const std::string& name, const NpyHeader& header,
                   const TensorInfo& tensor, void* first);

// The bytes of a row-major file. The data is in `first`'s own memory if that is row-major, and else is
// gathered in `spare`.
std::string npy_header_for(const TensorInfo& tensor);
std::string_view npy_data_of(const TensorInfo& tensor, const void* first, std::string& spare);

// "f32[8, 4]"
std::string print_type(std::string_view type, const Sizes& shape);

}  // namespace kirsch::core
