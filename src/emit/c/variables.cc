#include "emit/c/variables.h"

#include "base/match.h"
#include "ir/fields.h"

namespace kirsch::core::c {
namespace {

// Registers and vectors have one numbering here, the registers first.
class UseFinder {
 public:
  explicit UseFinder(const ir::Function& function)
      : register_count_(function.register_count),
        uses_(register_count_ + function.vectors.size()),
        first_blocks_(uses_.size()) {}

  void walk(const ir::Block& block) {
    const auto number = static_cast<int>(is_open_.size());
    is_open_.push_back(true);
    for (const ir::Statement& statement : block) {
      std::visit([&](const auto& node) { visit(node, number); }, statement.node);
    }
    is_open_[number] = false;
  }

  [[nodiscard]] VariableUses result() const {
    return {{uses_.begin(), uses_.begin() + register_count_}, {uses_.begin() + register_count_, uses_.end()}};
  }

 private:
  static int number_of(ir::Reg reg) { return reg.id; }
  [[nodiscard]] int number_of(ir::Vec vector) const {
    return vector.id < 0 ? -1 : register_count_ + vector.id;
  }

  void visit(const auto& node, int block) {
    int own = -1;
    if constexpr (requires { node.result; }) own = number_of(node.result);
    const auto read = [&](auto variable) {
      const int number = number_of(variable);
      if (number < 0) return;
      appear(number, block);
      uses_[number].is_read |= number != own;
    };
    ir::for_each_field(node,
                       Overloaded{[&](ir::Reg reg) { read(reg); }, [&](ir::Vec vector) { read(vector); },
                                  [&](const ir::Scalar& scalar) { read(scalar.reg); },
                                  [&](const ir::Address& address) { read(address.base); },
                                  [&](const ir::Lanes& lanes) {
                                    read(lanes.end.reg);
                                    read(lanes.start.reg);
                                  },
                                  [&](const ir::Block& inner) { walk(inner); }, [](const auto&) {}});
    if (own < 0) return;
    if (!uses_[own].appears) uses_[own].is_local = true;
    appear(own, block);
  }

  void appear(int number, int block) {
    if (!uses_[number].appears) first_blocks_[number] = block;
    uses_[number].appears = true;
    if (!is_open_[first_blocks_[number]]) uses_[number].is_local = false;
  }

  int register_count_;
  std::vector<VariableUse> uses_;
  std::vector<int> first_blocks_;
  std::vector<bool> is_open_;  // For each block, in the order in which they begin.
};

}  // namespace

VariableUses find_variable_uses(const ir::Function& function) {
  UseFinder finder(function);
  finder.walk(function.body);
  return finder.result();
}

}  // namespace kirsch::core::c
