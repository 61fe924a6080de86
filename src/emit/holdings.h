#pragma once

#include <vector>

#include "ir/ir.h"

namespace kirsch::core {

// The form in which a back end holds a vector of the IR. Where all its readers want another form than its
// lanes, the statement that assigns it makes that form at once, which is often less work.
enum class Holding : std::uint8_t {
  Lanes,
  Widened,  // As Op::WidenBytes gives it.
  Dense,    // Integers that are only stored: as memory has them.
};

class Holdings {
 public:
  explicit Holdings(const ir::Function& function);

  [[nodiscard]] Holding of(ir::Vec vector) const;
  // Whether `copy`, which is assigned from `source`, equals it wherever it is read.
  [[nodiscard]] bool may_share(ir::Vec copy, ir::Vec source) const;

 private:
  struct Facts {
    std::optional<Holding> wanted;  // By all the readers so far.
    int assignments = 0;
    const ir::Block* assigned_in = nullptr;
  };

  void walk(const ir::Block& block);

  const ir::Function& function_;
  std::vector<Facts> facts_;
};

}  // namespace kirsch::core
