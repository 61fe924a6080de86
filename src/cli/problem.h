#pragma once

#include "cli/call.h"
#include "driver/recipe.h"
#include "tune/workload.h"

namespace kirsch::core {

// What a call's options name.
Target target_of(const Call& call);
int threads_of(const Call& call);
std::optional<Store> store_of(const Call& call);

// The program of a call, with its data and its schedule.
class Problem {
 public:
  explicit Problem(const Call& call);

  [[nodiscard]] const std::string& title() const { return title_; }
  [[nodiscard]] std::string_view source() const {
    return kir() != nullptr ? std::string_view(kir()->source()) : "";
  }
  [[nodiscard]] StatementLines statement_lines() const {
    return kir() != nullptr ? kir()->statement_lines() : StatementLines{};
  }
  [[nodiscard]] const Recipe& recipe() const { return recipe_; }
  [[nodiscard]] const Graph& graph() const { return graph_; }

  // The tensor that `option` names, which has one of `roles`.
  [[nodiscard]] int tensor_named(const std::string& name, std::string_view option,
                                 std::initializer_list<Role> roles) const;

  enum class Rest : std::uint8_t { Refuse, Generate, Leave };
  // Memory for the tensors, with the files of --in; `rest` is for the inputs that have none. Schedules made
  // afterwards may rely on what the constants hold.
  Workload load_data(Rest rest);

  // The program after the steps of --schedule, but for a final search().
  [[nodiscard]] Schedule start() const;
  // That, searched, unless --schedule does not ask for it.
  [[nodiscard]] Answer answer() const;
  // The same, refusing a hole.
  [[nodiscard]] Answer complete_answer() const;

 private:
  [[nodiscard]] const KirProgram* kir() const { return recipe_.source ? &*recipe_.source->kir : nullptr; }
  std::shared_ptr<const Source> load_kir(const std::string& path);
  void read_input(int tensor, const std::string& path, void* first) const;

  const Call& call_;
  std::string title_;

  Graph graph_;
  Recipe recipe_;
};

}  // namespace kirsch::core
