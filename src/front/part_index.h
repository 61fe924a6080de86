#pragma once

#include "front/statement.h"

// An index of extent 2 that picks the real or the imaginary part.
namespace kirsch::core {

// Its name is `name`, unless the statement has used that.
int add_part_index(Definition& statement, std::string name);

// `if_first` where the index is 0, and `if_second` where it is 1.
NodeId pick_part(Definition& statement, int part, NodeId if_first, NodeId if_second);

// The same with no choice to make, if the two are one formula on the two parts of some complex tensors:
//   a[i, 0] + b[i, 0], a[i, 1] + b[i, 1]   =>   a[i, part] + b[i, part]
// Otherwise `no_node`.
NodeId zip_parts(Definition& statement, int part, NodeId real, NodeId imag);

}  // namespace kirsch::core
