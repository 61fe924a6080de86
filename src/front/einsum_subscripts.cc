#include "front/einsum_subscripts.h"

#include <map>

#include "front/graph_builder.h"
#include "front/source_text.h"

namespace kirsch::core {
namespace {

// Names a label before it has a number: a letter, or -1, -2, ... for an ellipsis's dimensions from its last.
using LabelKey = int;

// One operand's subscripts, or the output's.
struct SubscriptList {
  std::string letters;
  std::optional<std::size_t> ellipsis;  // How many letters are before it.

  [[nodiscard]] std::vector<LabelKey> keys(int ellipsis_rank) const {
    std::vector<LabelKey> all(letters.begin(), letters.end());
    for (int key = -1; key >= -ellipsis_rank; --key) {
      all.insert(all.begin() + static_cast<std::ptrdiff_t>(ellipsis.value_or(0)), key);
    }
    return all;
  }
};

struct WrittenEinsum {
  std::vector<SubscriptList> operands;
  std::optional<SubscriptList> output;
};

WrittenEinsum read_subscripts(std::string_view text) {
  const auto refuse_here = [&](std::size_t at, std::string_view message) {
    SourceText(std::string(text), "<subscripts>").refuse_with(static_cast<Offset>(at), message);
  };
  WrittenEinsum written{{{}}, std::nullopt};
  for (std::size_t at = 0; at < text.size(); ++at) {
    SubscriptList& list = written.output ? *written.output : written.operands.back();
    const char c = text[at];
    if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) {
      list.letters += c;
    } else if (text.substr(at).starts_with("...")) {
      if (list.ellipsis) refuse_here(at, "an operand may have only one '...'");
      list.ellipsis = list.letters.size();
      at += 2;
    } else if (c == ',' || text.substr(at).starts_with("->")) {
      if (written.output) refuse_here(at, "an einsum has only one output");
      if (c == ',') {
        written.operands.emplace_back();
      } else {
        written.output.emplace();
        ++at;
      }
    } else if (c != ' ') {
      refuse_here(at, "expected a letter, '...', ',' or '->'");
    }
  }
  return written;
}

std::string name_of_label(LabelKey key) {
  return key > 0 ? std::string(1, static_cast<char>(key)) : fmt::format("e{}", -key);
}

class EquationBuilder {
 public:
  explicit EquationBuilder(const std::vector<EinsumOperand>& operands) : operands_(operands) {}

  void add_operand(const SubscriptList& list) {
    const std::size_t number = equation_.operands.size();
    const Shape& shape = operands_[number].shape;
    if (list.ellipsis ? list.letters.size() > shape.size() : list.letters.size() != shape.size()) {
      refuse("einsum: operand {} has shape {}, but {}", number, shape_text(shape),
             counted(list.letters.size(), "subscript"));
    }
    const int own_ellipsis_rank = static_cast<int>(shape.size() - list.letters.size());
    ellipsis_rank_ = std::max(ellipsis_rank_, own_ellipsis_rank);
    std::vector<int>& labels = equation_.operands.emplace_back();
    for (const LabelKey key : list.keys(own_ellipsis_rank)) {
      const Size extent = shape[labels.size()];
      const int label = note_label(key, extent, number);
      const auto repeat = std::ranges::find(labels, label);
      if (repeat != labels.end() && shape[repeat - labels.begin()] != extent) {
        refuse("einsum: '{}' repeats in operand {} {}, so those extents must be equal", name_of_label(key),
               number, shape_text(shape));
      }
      labels.push_back(label);
    }
  }

  // NumPy's rule: any ellipsis, then the letters that occur once, in ASCII order.
  [[nodiscard]] SubscriptList implicit_output() const {
    SubscriptList list{"", 0};
    for (const auto& [key, label] : labels_) {
      if (key > 0 && label.occurrences == 1) list.letters += static_cast<char>(key);
    }
    return list;
  }

  EinsumEquation finish(const SubscriptList& output) && {
    if (!output.ellipsis && ellipsis_rank_ > 0) {
      refuse("einsum: the operands' '...' stands for {}, so the output needs a '...' too",
             counted(ellipsis_rank_, "dimension"));
    }
    for (const LabelKey key : output.keys(ellipsis_rank_)) {
      const auto entry = labels_.find(key);
      if (entry == labels_.end()) refuse("einsum: the output's '{}' is in no operand", name_of_label(key));
      if (std::ranges::count(equation_.output, entry->second.number) > 0) {
        refuse("einsum: the output has '{}' more than once", name_of_label(key));
      }
      equation_.output.push_back(entry->second.number);
    }
    for (std::size_t number = 0; number < operands_.size(); ++number) {
      for (std::size_t d = 0; d < operands_[number].shape.size(); ++d) {
        int& label = equation_.operands[number][d];
        if (operands_[number].shape[d] != equation_.labels[label].size) label = EinsumEquation::no_label;
      }
    }
    return std::move(equation_);
  }

 private:
  struct Label {
    int number = 0;
    int occurrences = 0;
    std::size_t sized_by = 0;
  };

  int note_label(LabelKey key, Size extent, std::size_t operand) {
    const auto [entry, is_new] = labels_.try_emplace(key, Label{static_cast<int>(labels_.size())});
    if (labels_.size() > max_indices)
      refuse("einsum: there may be at most {} different indices", max_indices);
    if (is_new) equation_.labels.push_back({name_of_label(key), 1});
    Label& label = entry->second;
    ++label.occurrences;
    Size& size = equation_.labels[label.number].size;
    if (size == 1) {
      size = extent;
      label.sized_by = operand;
    } else if (extent != 1 && extent != size) {
      refuse("einsum: '{}' has extent {} in operand {} {}, but {} in operand {} {}",
             key > 0 ? name_of_label(key) : "...", size, label.sized_by,
             shape_text(operands_[label.sized_by].shape), extent, operand,
             shape_text(operands_[operand].shape));
    }
    return label.number;
  }

  const std::vector<EinsumOperand>& operands_;
  EinsumEquation equation_;
  std::map<LabelKey, Label> labels_;
  int ellipsis_rank_ = 0;
};

}  // namespace

EinsumEquation parse_einsum(std::string_view subscripts, const std::vector<EinsumOperand>& operands) {
  const WrittenEinsum written = read_subscripts(subscripts);
  if (written.operands.size() != operands.size()) {
    refuse("einsum: the subscripts are for {}, but there {} {}", counted(written.operands.size(), "operand"),
           operands.size() == 1 ? "is" : "are", operands.size());
  }
  EquationBuilder builder(operands);
  for (const SubscriptList& list : written.operands) builder.add_operand(list);
  const SubscriptList output = written.output.value_or(builder.implicit_output());
  return std::move(builder).finish(output);
}

}  // namespace kirsch::core
