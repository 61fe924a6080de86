#include "winograd/winograd.h"

#include <algorithm>

#include "graph/passes/align.h"
#include "graph/passes/new_tensors.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"
#include "sweep/halves.h"
#include "winograd/transforms.h"

namespace kirsch::core {
namespace {

// The transformed weights lie in panels of one line, which suit every register tile.
constexpr i64 panel_bytes = 64;

// A place in a tile, or in its transform, along each window that is transformed.
using Place = std::array<int, 2>;
using Source = std::function<NodeId(Place)>;

struct Slide {
  Window window;
  int results = 0;
  int taps = 0;
  Size tiles;
  Transforms transforms;

  [[nodiscard]] int points() const { return results + taps - 1; }
};

// The contraction keeps the convolution's index numbers: a position counts tiles, and a tap counts points.
class Restater {
 public:
  Restater(Graph& graph, const WinogradTiles& tiles)
      : tensors_(graph.tensors),
        stage_(graph.stages[0]),
        convolution_(find_convolution(stage_, tensors_).value()),
        type_(accumulator_type(stage_)),
        stem_(tensors_[stage_.outputs[0].tensor].name),
        weights_(stage_.inputs[convolution_.weights]),
        weight_indices_(varying_indices(weights_, stage_)),
        indices_(stage_.indices) {
    for (const auto [position, results] : tiles) {
      const Window& window = *std::ranges::find(convolution_.windows, position, &Window::position);
      const auto taps = static_cast<int>(indices_[window.tap].size.fixed());
      const Slide& slide =
          slides_.emplace_back(window, results, taps, ceil_div(indices_[position].size, results),
                               derive_transforms(results, taps));
      indices_[position].size = slide.tiles;
      indices_[window.tap] = {indices_[window.tap].name, slide.points(), false};
      weight_indices_ &= ~(u64{1} << window.tap);
    }
    lanes_index_ = likely_lanes_index(stage_, weight_indices_, tensors_);
  }

  std::vector<Stage> restate() && {
    const Use weights = transform_weights();
    const Use data = transform_data();
    transform_products(multiply_points(data, weights));
    return std::move(stages_);
  }

 private:
  // The matrix of each window in turn, applied to the values that `source` gives. The last window's rows are
  // finished one by one, so that few values wait in registers.
  void transform(StageBuilder& builder, Matrix Transforms::* matrix, const Source& source,
                 const std::function<void(Place, NodeId)>& take) const {
    const Pairs pairs = matrix == &Transforms::output ? Pairs::OfColumns : Pairs::OfRows;
    const Matrix& first = slides_[0].transforms.*matrix;
    const Matrix& second = slides_.size() > 1 ? slides_[1].transforms.*matrix : Matrix{{1}};
    std::vector<std::vector<NodeId>> rows(first.size());
    for (int column = 0; column < std::ssize(second[0]); ++column) {
      std::vector<NodeId> values;
      for (int row = 0; row < std::ssize(first[0]); ++row) values.push_back(source({row, column}));
      values = multiply(builder.nodes(), first, pairs, values);
      for (std::size_t row = 0; row < rows.size(); ++row) rows[row].push_back(values[row]);
    }
    for (int row = 0; row < std::ssize(rows); ++row) {
      if (slides_.size() > 1) rows[row] = multiply(builder.nodes(), second, pairs, rows[row]);
      for (int column = 0; column < std::ssize(rows[row]); ++column) take({row, column}, rows[row][column]);
    }
  }

  // The indices, with each that counts points fixed at a place.
  [[nodiscard]] IndexValues at_point(Place place) const {
    IndexValues values = identity_values(indices_.size());
    for (std::size_t n = 0; n < slides_.size(); ++n) values[slides_[n].window.tap] = {.offset = place.at(n)};
    return values;
  }

  // For a stage with no reduction. Tidying drops those that its outputs lack.
  static std::vector<IndexInfo> all_parallel(std::vector<IndexInfo> indices) {
    for (IndexInfo& index : indices) index.is_reduction = false;
    return indices;
  }

  [[nodiscard]] std::vector<int> point_indices() const {
    std::vector<int> points;
    for (const Slide& slide : slides_) points.push_back(slide.window.tap);
    return points;
  }

  void add_sliced(StageBuilder& builder) {
    stages_.push_back(builder.finish());
    stages_.back().formula.is_sliced = true;
  }

  // A tensor that is not dense is laid out as a buffer is, so its rows do not crowd a few sets of the caches.
  void space_rows(int tensor) {
    Shape room = tensors_[tensor].shape;
    room.back() += 1;
    tensors_[tensor].layout = row_major(room);
  }

  Use add_transformed_weights(bool is_derived) {
    std::vector<int> order = point_indices();
    if (lanes_index_ >= 0) order.push_back(lanes_index_);
    const int lanes_dimension = static_cast<int>(slides_.size());
    for (const int index : indices_in(weight_indices_)) {
      if (index != lanes_index_) order.push_back(index);
    }
    const Use use = add_tensor_over(tensors_, stem_ + ".weights", type_, {.indices = indices_}, order);
    TensorInfo& tensor = tensors_[use.tensor];
    tensor.is_derived = tensor.is_packed = is_derived;
    if (lanes_index_ < 0) return use;
    if (is_derived) {
      tensor.layout = blocked(tensor.shape, lanes_dimension, panel_bytes / bytes_of(type_));
    } else {
      Shape shape = tensor.shape;
      std::rotate(shape.begin() + lanes_dimension, shape.begin() + lanes_dimension + 1, shape.end());
      tensor.layout = row_major(shape);
      std::rotate(tensor.layout.begin() + lanes_dimension, tensor.layout.end() - 1, tensor.layout.end());
    }
    return use;
  }

  // At compile time there is time to round only once.
  Use transform_weights() {
    const bool is_derived = is_known(weights_, stage_, tensors_);
    const Use transformed = add_transformed_weights(is_derived);
    StageBuilder builder(all_parallel(indices_));
    const auto tap_at = [&](Place place) {
      for (std::size_t n = 0; n < slides_.size(); ++n) {
        if (is_reversed(slides_[n])) place.at(n) = slides_[n].taps - 1 - place.at(n);
      }
      const NodeId tap = builder.read(substitute_indices(weights_, at_point(place)), type_);
      return builder.nodes().convert(tap, is_derived ? DType::F64 : type_);
    };
    transform(builder, &Transforms::weights, tap_at, [&](Place place, NodeId value) {
      builder.write(substitute_indices(transformed, at_point(place)), builder.nodes().convert(value, type_));
    });
    add_sliced(builder);
    return transformed;
  }

  [[nodiscard]] bool is_reversed(const Slide& slide) const {
    return stage_.inputs[convolution_.data].accesses[slide.window.dimension].coefficient_of(
               slide.window.tap) < 0;
  }

  [[nodiscard]] const Slide* slide_along(int dimension) const {
    const auto slide =
        std::ranges::find(slides_, dimension, [](const Slide& s) { return s.window.dimension; });
    return slide == slides_.end() ? nullptr : &*slide;
  }

  // One dimension of the data, from the first position that the convolution reads.
  struct DataDimension {
    int number = 0;
    IndexInfo index;  // Over its tiles, or over all that is read of it.
    Size first;
    bool is_channel = false;  // The weights have all its indices.
  };

  // Positions come first, in the order of the result's, and then the channels, the reduced ones last.
  [[nodiscard]] std::vector<DataDimension> data_dimensions() const {
    const Use& data = stage_.inputs[convolution_.data];
    std::vector<DataDimension> dimensions;
    for (int d = 0; d < std::ssize(data.accesses); ++d) {
      const Access& access = data.accesses[d];
      const Ends ends = ends_of(access, extents_of(stage_.indices));
      const Slide* slide = slide_along(d);
      const auto is_in_weights = [&](Term term) { return ((weight_indices_ >> term.index) & 1) != 0; };
      const std::string name = access.terms.empty() ? "unit" : indices_[access.terms[0].index].name;
      dimensions.push_back({d,
                            {name, slide != nullptr ? slide->tiles : ends.extent()},
                            ends.first,
                            !access.terms.empty() && std::ranges::all_of(access.terms, is_in_weights)});
    }
    std::ranges::stable_sort(dimensions, {}, [&](const DataDimension& dimension) {
      const SmallVector<Term, 2>& terms = data.accesses[dimension.number].terms;
      return std::pair(dimension.is_channel,
                       terms.empty() ? -1 : (dimension.is_channel ? terms.back() : terms[0]).index);
    });
    return dimensions;
  }

  // The tiles of a window read past its end, if they do not divide it.
  [[nodiscard]] Size padded_extent(const DataDimension& dimension) const {
    const Slide* slide = slide_along(dimension.number);
    return slide == nullptr ? dimension.index.size : (slide->tiles * slide->results) + slide->taps - 1;
  }

  // What reads the data at each of the dimensions' positions. That is a copy, unless the transform can load
  // whole vectors from the data itself, and its loops can cut off the padding.
  Use read_data(const std::vector<DataDimension>& dimensions) {
    Use read = stage_.inputs[convolution_.data];
    std::vector<IndexInfo> indices;
    for (const DataDimension& dimension : dimensions) {
      read.accesses[dimension.number] = {{{static_cast<int>(indices.size()), 1}}, dimension.first};
      indices.push_back({dimension.index.name, padded_extent(dimension)});
    }
    const TensorInfo tensor = tensors_[read.tensor];
    bool is_copied = dimensions.back().is_channel && dimensions.back().index.size != 1 &&
                     tensor.layout[dimensions.back().number].stride != 1;
    for (std::size_t d = 0; d < read.accesses.size(); ++d) {
      if (!falls_outside(read.accesses[d], indices, tensor.shape[d])) continue;
      read.fill = read.fill.value_or(0);
      is_copied |= !is_fixed(read.accesses[d], extents_of(indices)) || !tensor.shape[d].is_fixed();
    }
    if (!is_copied) return read;
    StageBuilder builder(indices);
    const Use copy = add_tensor_over(tensors_, stem_ + ".padded", type_, {.indices = indices},
                                     indices_in((u64{1} << indices.size()) - 1));
    builder.write(copy, builder.read(read, type_));
    stages_.push_back(builder.finish());
    return copy;
  }

  Use transform_data() {
    const std::vector<DataDimension> dimensions = data_dimensions();
    const Use read = read_data(dimensions);
    std::vector<IndexInfo> indices;
    std::vector<Size> shape;
    Use written;
    Use multiplied;
    for (const DataDimension& dimension : dimensions) {
      const Slide* slide = slide_along(dimension.number);
      Access access = stage_.inputs[convolution_.data].accesses[dimension.number];
      access.offset -= dimension.first;
      multiplied.accesses.push_back(slide != nullptr ? Access::of_index(slide->window.position) : access);
      written.accesses.push_back(Access::of_index(static_cast<int>(indices.size())));
      indices.push_back(dimension.index);
      shape.push_back(dimension.index.size);
    }
    const auto first_point = std::ranges::count(dimensions, false, &DataDimension::is_channel);
    for (std::ptrdiff_t n = 0; n < std::ssize(slides_); ++n) {
      shape.insert(shape.begin() + first_point + n, slides_[n].points());
      written.accesses.insert(written.accesses.begin() + first_point + n, Access{});
      multiplied.accesses.insert(multiplied.accesses.begin() + first_point + n,
                                 Access::of_index(slides_[n].window.tap));
    }
    written.tensor = multiplied.tensor =
        add_intermediate(tensors_, stem_ + ".data", type_, {shape.begin(), shape.end()});
    space_rows(written.tensor);
    StageBuilder builder(indices);
    const auto data_at = [&](Place place) {
      IndexValues values = identity_values(indices.size());
      for (int index = 0; index < std::ssize(indices); ++index) {
        if (const Slide* slide = slide_along(dimensions[index].number))
          values[index] = {{{index, slide->results}}, place.at(slide - slides_.data())};
      }
      return builder.read(substitute_indices(read, values), type_);
    };
    transform(builder, &Transforms::input, data_at, [&](Place place, NodeId value) {
      for (std::size_t n = 0; n < slides_.size(); ++n) written.accesses[first_point + n].offset = place.at(n);
      builder.write(written, value);
    });
    add_sliced(builder);
    return multiplied;
  }

  // The result's parallel indices: its positions, then `between`, and then those of the weights.
  [[nodiscard]] std::vector<int> result_order(const std::vector<int>& between) const {
    const u64 parallel = varying_indices(over_parallel_indices(stage_, 0), stage_);
    std::vector<int> order = indices_in(parallel & ~weight_indices_);
    for (const Slide& slide : slides_) {
      if (std::ranges::count(order, slide.window.position) == 0) order.push_back(slide.window.position);
    }
    order.insert(order.end(), between.begin(), between.end());
    for (const int index : indices_in(parallel & weight_indices_)) {
      if (index != lanes_index_) order.push_back(index);
    }
    if (lanes_index_ >= 0) order.push_back(lanes_index_);
    return order;
  }

  Use multiply_points(const Use& data, const Use& weights) {
    const Use products = add_tensor_over(tensors_, stem_ + ".products", type_, {.indices = indices_},
                                         result_order(point_indices()));
    space_rows(products.tensor);
    StageBuilder builder(indices_);
    const NodeId left = builder.read(data, type_);
    NodeId value = builder.nodes().apply(Op::Multiply, type_, left, builder.read(weights, type_));
    if (std::ranges::any_of(indices_, &IndexInfo::is_reduction)) {
      builder.formula().reduction = {Op::Add, value};
      value = builder.nodes().add({.op = Op::Reduced, .type = type_});
    }
    builder.write(products, value);
    stages_.push_back(builder.finish());
    return products;
  }

  // Whether whole tiles, in whole vectors, can go straight to the results.
  [[nodiscard]] bool do_tiles_fit() const {
    const auto divides = [&](const Slide& slide) {
      return slide.tiles * slide.results == stage_.indices[slide.window.position].size;
    };
    return std::ranges::all_of(slides_, divides) &&
           (lanes_index_ < 0 || stride_along(stage_.outputs[0], lanes_index_, tensors_) == 1);
  }

  void transform_products(const Use& products) {
    const bool is_cropped = !do_tiles_fit();
    std::vector<IndexInfo> whole = stage_.indices;
    for (const Slide& slide : slides_) whole[slide.window.position].size = slide.tiles * slide.results;
    const Use sums = add_tensor_over(tensors_, stem_ + ".tiles", type_, {.indices = whole}, result_order({}));
    const Stage epilogue = epilogue_from(stage_, sums);
    StageBuilder builder(all_parallel(indices_));
    const auto product_at = [&](Place place) {
      return builder.read(substitute_indices(products, at_point(place)), type_);
    };
    transform(builder, &Transforms::output, product_at, [&](Place place, NodeId sum) {
      IndexValues values = identity_values(indices_.size());
      for (std::size_t n = 0; n < slides_.size(); ++n) {
        const int position = slides_[n].window.position;
        values[position] = {{{position, slides_[n].results}}, place.at(n)};
      }
      if (is_cropped) return builder.write(substitute_indices(sums, values), sum);
      Stage one = epilogue;
      substitute_indices(one, values);
      const std::vector<NodeId> results = builder.import(one, [&](NodeId id) {
        const FormulaNode& node = one.formula.nodes[id];
        return node.op == Op::Read && one.inputs[node.immediate].tensor == sums.tensor ? sum : no_node;
      });
      for (std::size_t n = 0; n < results.size(); ++n) builder.write(one.outputs[n], results[n]);
    });
    add_sliced(builder);
    if (is_cropped) stages_.push_back(tidy(epilogue));
  }

  Tensors& tensors_;
  const Stage stage_;
  const Convolution convolution_;
  const DType type_;
  const std::string stem_;
  const Use weights_;
  u64 weight_indices_;  // But for the taps that are transformed.
  std::vector<IndexInfo> indices_;
  int lanes_index_ = -1;
  std::vector<Slide> slides_;
  std::vector<Stage> stages_;
};

}  // namespace

Graph restate_by_winograd(Graph graph, const WinogradTiles& tiles) {
  graph.stages = Restater(graph, tiles).restate();
  graph.is_fast = graph.is_exposed = false;
  return graph;
}

}  // namespace kirsch::core
