#include "front/complex_contraction.h"

#include "front/complex_value.h"
#include "front/part_index.h"

namespace kirsch::core {
namespace {

// Expanding an element writes it twice, which pays once it is read this often.
constexpr double least_reuse = 8;

bool has_index(const std::vector<int>& indices, int index) {
  return std::ranges::find(indices, index) != indices.end();
}

// A factor whose parts are plain reads, which may be converted, and are 0 outside their tensors.
struct StoredParts {
  Use real;
  Use imag;
};

// One side of the product. If it is a conjugate, this is what it is the conjugate of.
struct Factor {
  NodeId real = no_node;
  NodeId imag = no_node;
  bool is_conjugate = false;
  std::vector<int> indices = {};
  std::optional<StoredParts> stored = std::nullopt;
  // It is stored and read through a window, as `x[h + r]`, so a copy follows its tensor and not its indices.
  bool is_windowed = false;
  // How the sum would read each dimension of a copy, and their extents.
  std::vector<Access> accesses = {};
  Shape shape = {};
};

// Where a dimension of a copy goes, from the outermost. Vectors run along the result's contiguous index if
// the copy has that and the result's parts, and otherwise along the sum.
enum class Place : std::uint8_t { OuterPart, Batch, Summed, FactorPart, Own, Contiguous, InnerPart };

class Contractor {
 public:
  Contractor(GraphBuilder& graph, ValueBuilder& values, PartIndices& parts, const std::string& name,
             const std::vector<int>& reduced, const Value& term)
      : graph_(graph),
        values_(values),
        statement_(values.statement()),
        parts_(parts),
        name_(name),
        reduced_(reduced),
        type_(part_type_of(term.type)),
        factors_{factor_of(term.parts()->factors[0]), factor_of(term.parts()->factors[1])} {
    for (const int index : reduced) {
      const Access leaves = statement_.indices.resolve(Access::of_index(index));
      for (const Term& leaf : leaves.terms) summed_.push_back(leaf.index);
    }
    for (const int index : statement_.indices.leaves()) {
      if (!has_index(factors_[0].indices, index) && !has_index(factors_[1].indices, index)) continue;
      points_ *= static_cast<double>(typical_extent(statement_.indices.size(index)));
      if (has_index(summed_, index)) continue;
      kept_.push_back(index);
      if (statement_.indices.size(index) != 1) contiguous_ = index;
    }
  }

  std::optional<Value> contract() {
    const auto merit = [&](const Factor& factor) {
      return std::tuple(is_reused(factor), has_index(factor.indices, contiguous_), -element_count_of(factor));
    };
    const int side = merit(factors_[0]) > merit(factors_[1]) ? 0 : 1;
    const Factor& expanded = factors_.at(side);
    const Factor& other = factors_.at(1 - side);
    const auto has_room = [](std::size_t rank) { return rank + 2 <= max_rank; };
    if (!is_reused(expanded) || !has_room(expanded.shape.size()) || !has_room(other.shape.size()) ||
        !has_room(kept_.size()))
      return std::nullopt;
    NodeId plain = other.stored ? zip_parts(statement_, parts_.factor(), other.real, other.imag) : no_node;
    if (plain == no_node && !is_reused(other)) return std::nullopt;
    if (plain == no_node) plain = read_copy(other, nullptr);
    const NodeId product = statement_.nodes.apply(Op::Multiply, type_, plain, read_copy(expanded, &other));

    std::vector<int> reduced = reduced_;
    reduced.push_back(parts_.factor());
    std::vector<int> indices = kept_;
    indices.push_back(parts_.result());
    Use sum{store(statement_, indices, statement_.reduce({Op::Add, reduced}, product)), {}};
    for (const int index : kept_) sum.accesses.push_back(Access::of_index(index));
    sum.accesses.emplace_back();
    const Value real = values_.read(sum, type_);
    sum.accesses.back().offset = 1;
    return complex_value({real, values_.read(sum, type_)});
  }

 private:
  static double element_count_of(const Factor& factor) {
    double count = 1;
    for (const Size extent : factor.shape) count *= static_cast<double>(typical_extent(extent));
    return count;
  }
  [[nodiscard]] bool is_reused(const Factor& factor) const {
    return points_ >= least_reuse * element_count_of(factor);
  }

  [[nodiscard]] std::optional<Use> use_read_by(NodeId id) const {
    const NodeBuilder& nodes = statement_.nodes;
    const bool widens = nodes[id].op == Op::Convert;
    const FormulaNode& node = nodes[widens ? nodes[id].arguments[0] : id];
    if (node.op != Op::Read || node.arguments[0] != no_node || statement_.counted_by(node) != nullptr)
      return std::nullopt;
    Use use = statement_.use(node.immediate);
    for (Access& access : use.accesses) access = statement_.indices.resolve(access);
    return use.fill.value_or(0) == 0 ? std::optional(use) : std::nullopt;
  }

  // Whether one set of coordinates reads both.
  [[nodiscard]] bool are_read_alike(const Use& real, const Use& imag) const {
    return real.fill == imag.fill && graph_.tensor(real.tensor).shape == graph_.tensor(imag.tensor).shape &&
           std::ranges::equal(real.accesses, imag.accesses, [](const Access& a, const Access& b) {
             return a == b || (a.terms.empty() && b.terms.empty());
           });
  }

  [[nodiscard]] Factor factor_of(const Value& value) const {
    Factor factor{values_.node_as(value.parts()->real, type_), values_.node_as(value.parts()->imag, type_)};
    NodeBuilder& nodes = statement_.nodes;
    const bool widens = nodes[factor.imag].op == Op::Convert;
    if (const FormulaNode inner = nodes[widens ? nodes[factor.imag].arguments[0] : factor.imag];
        inner.op == Op::Negate && is_float(inner.type)) {
      factor.imag = nodes.convert(inner.arguments[0], type_);
      factor.is_conjugate = true;
    }
    factor.indices = free_indices(graph_, statement_, std::array{factor.real, factor.imag});
    const std::optional<Use> real = use_read_by(factor.real);
    const std::optional<Use> imag = use_read_by(factor.imag);
    if (real && imag && are_read_alike(*real, *imag)) {
      factor.stored = {*real, *imag};
      factor.is_windowed =
          std::ranges::any_of(real->accesses, [](const Access& access) { return access.terms.size() > 1; });
    }
    for (std::size_t d = 0; factor.is_windowed && d < real->accesses.size(); ++d) {
      if (real->accesses[d].terms.empty()) continue;
      factor.accesses.push_back(real->accesses[d]);
      factor.shape.push_back(graph_.tensor(real->tensor).shape[d]);
    }
    for (std::size_t d = 0; !factor.is_windowed && d < factor.indices.size(); ++d) {
      factor.accesses.push_back(Access::of_index(factor.indices[d]));
      factor.shape.push_back(statement_.indices.size(factor.indices[d]));
    }
    return factor;
  }

  // `other` is null for a copy that the sum's indices should end.
  [[nodiscard]] Place place_of(const Access& access, const Factor* other) const {
    const auto all_in = [&](const std::vector<int>& indices) {
      return std::ranges::all_of(access.terms, [&](Term term) { return has_index(indices, term.index); });
    };
    if (all_in(summed_)) return Place::Summed;
    if (other == nullptr) return Place::Batch;
    if (access.coefficient_of(contiguous_) != 0) return Place::Contiguous;
    return all_in(other->indices) ? Place::Batch : Place::Own;
  }

  int store(Definition& statement, const std::vector<int>& indices, NodeId value) {
    Shape shape;
    for (const int index : indices) shape.push_back(statement.indices.size(index));
    const GraphBuilder::Result result{
        make_tensor(graph_.unused_name(name_ + ".c"), type_, Role::Intermediate, shape), value};
    return graph_.define({result}, statement, indices);
  }

  // The factor over the dimensions of its tensor, which become the indices of `own`.
  Factor over_its_tensor(const Factor& factor, Definition& own) const {
    std::vector<int> indices;
    StoredParts parts = *factor.stored;
    for (std::size_t d = 0; d < parts.real.accesses.size(); ++d) {
      if (parts.real.accesses[d].terms.empty()) continue;
      indices.push_back(own.indices.add(fmt::format("i{}", d), factor.shape[indices.size()]));
      parts.real.accesses[d] = parts.imag.accesses[d] = Access::of_index(indices.back());
    }
    const auto read = [&](const Use& use) {
      return own.nodes.convert(own.nodes.read(own.add_use(use), graph_.tensor(use.tensor).type), type_);
    };
    return {read(parts.real), read(parts.imag), factor.is_conjugate, indices};
  }

  // Stores a factor with its parts side by side or, given the other factor, expanded. Returns the sum's read.
  NodeId read_copy(const Factor& factor, const Factor* other) {
    Definition own;
    PartIndices own_parts(own);
    const Factor source = factor.is_windowed ? over_its_tensor(factor, own) : factor;
    Definition& statement = factor.is_windowed ? own : statement_;
    PartIndices& parts = factor.is_windowed ? own_parts : parts_;

    struct Dimension {
      Place place;
      int index;
      Access read;
    };
    const bool has_lanes = other != nullptr && has_index(factor.indices, contiguous_);
    std::vector<Dimension> dimensions = {
        {Place::FactorPart, parts.factor(), Access::of_index(parts_.factor())}};
    for (std::size_t d = 0; d < factor.accesses.size(); ++d) {
      dimensions.push_back(
          {place_of(factor.accesses[d], has_lanes ? other : nullptr), source.indices[d], factor.accesses[d]});
    }
    NodeId value = pick_part(statement, parts.factor(), source.real, source.imag);
    if (other != nullptr) {
      dimensions.push_back({has_lanes ? Place::InnerPart : Place::OuterPart, parts.result(),
                            Access::of_index(parts_.result())});
      const auto with_sign = [&](NodeId id, bool is_negated) {
        return is_negated ? statement.nodes.apply(Op::Negate, type_, id) : id;
      };
      // The factor multiplies the other's real part, and i times it the imaginary part.
      const NodeId real = pick_part(statement, parts.factor(), source.real,
                                    with_sign(source.imag, factor.is_conjugate == other->is_conjugate));
      const NodeId imag = with_sign(source.imag, factor.is_conjugate);
      value =
          pick_part(statement, parts.result(), real,
                    pick_part(statement, parts.factor(), imag, with_sign(source.real, other->is_conjugate)));
    }
    std::ranges::stable_sort(dimensions, {}, &Dimension::place);
    std::vector<int> indices;
    Use use{.fill = factor.is_windowed ? factor.stored->real.fill : std::nullopt};
    for (const Dimension& dimension : dimensions) {
      indices.push_back(dimension.index);
      use.accesses.push_back(dimension.read);
    }
    use.tensor = store(statement, indices, value);
    return statement_.nodes.read(statement_.add_use(std::move(use)), type_);
  }

  GraphBuilder& graph_;
  ValueBuilder& values_;
  Definition& statement_;
  PartIndices& parts_;
  const std::string& name_;
  const std::vector<int>& reduced_;
  DType type_;  // Of the parts.
  std::array<Factor, 2> factors_;
  // The indices that are not split: those of the sum, and the others that a factor has.
  std::vector<int> summed_;
  std::vector<int> kept_;
  int contiguous_ = -1;  // The last of those.
  double points_ = 1;
};

}  // namespace

int PartIndices::result() {
  if (!result_) result_ = add_part_index(statement_, "part");
  return *result_;
}

int PartIndices::factor() {
  if (!factor_) factor_ = add_part_index(statement_, "half");
  return *factor_;
}

std::optional<Value> contract_complex(GraphBuilder& graph, ValueBuilder& values, PartIndices& parts,
                                      const std::string& name, const std::vector<int>& reduced,
                                      const Value& term) {
  const ComplexParts* product = term.parts();
  if (product == nullptr || product->factors.empty() || term.is_weak || term.is_of_literals ||
      std::ranges::count(product->factors, nullptr, &Value::parts) != 0)
    return std::nullopt;
  return Contractor(graph, values, parts, name, reduced, term).contract();
}

}  // namespace kirsch::core
