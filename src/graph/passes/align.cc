#include "graph/passes/align.h"

#include <algorithm>

namespace kirsch::core {
namespace {

Ends span_over(const Access& access, const std::vector<IndexInfo>& indices) {
  return ends_of(access, extents_of(indices));
}

// An access read as a number in mixed radix: the terms that vary, the least significant first.
SmallVector<Term, 2> digits_of(const Access& access, const std::vector<IndexInfo>& indices) {
  SmallVector<Term, 2> digits;
  for (const Term& term : access.terms) {
    if (indices[term.index].size != 1) digits.push_back(term);
  }
  std::ranges::sort(digits, {}, &Term::coefficient);
  return digits;
}

Access substitute_in(const Access& access, const IndexValues& values) {
  if (access.is_plain()) return values[access.terms[0].index];
  Access result{{}, access.offset, access.reach};
  for (const Term& term : access.terms) result = add_scaled(result, values[term.index], term.coefficient);
  return result;
}

std::string unused_index_name(std::string name, const std::vector<IndexInfo>& indices) {
  while (std::ranges::find(indices, name, &IndexInfo::name) != indices.end()) name += '_';
  return name;
}

// Makes `index` the outer of two, and returns the old indices in terms of the new.
IndexValues split_index(std::vector<IndexInfo>& indices, int index, i64 inner_size) {
  IndexValues values = identity_values(indices.size() + 1);
  values.erase(values.begin() + index + 1);
  values[index].terms = {{index, inner_size}, {index + 1, 1}};
  const IndexInfo whole = indices[index];
  indices[index] = {unused_index_name(whole.name + "1", indices), floor_div(whole.size, inner_size),
                    whole.is_reduction};
  indices.insert(indices.begin() + index + 1,
                 {unused_index_name(whole.name + "0", indices), inner_size, whole.is_reduction});
  return values;
}

class Aligner {
 public:
  Aligner(const std::vector<IndexInfo>& reader, Use read, std::size_t writer_count)
      : alignment_{reader, {}, IndexValues(writer_count)}, read_(std::move(read)) {}

  // Takes the digits of one dimension off the position that is read, from the lowest up.
  bool align_dimension(std::size_t dimension, const Access& written, const std::vector<IndexInfo>& writer) {
    Access& position = read_.accesses[dimension];
    const SmallVector<Term, 2> digits = digits_of(written, writer);
    if (digits.empty()) {
      if (!written.terms.empty() && span_over(position, alignment_.indices).extent() == 1) {
        alignment_.writer[written.terms[0].index].terms = position.terms;
      }
      return true;
    }
    if (position.reach != 0) return false;
    for (std::size_t i = 0; i + 1 < digits.size(); ++i) {
      const i64 radix = writer[digits[i].index].size.fixed();
      while (!take_digit(position, radix, alignment_.writer[digits[i].index])) {
        if (!split_at(position, radix)) return false;
      }
    }
    alignment_.writer[digits.back().index] = position;
    return true;
  }

  Alignment take() { return std::move(alignment_); }

 private:
  // Divides `position` by `radix`, if the remainder is affine.
  bool take_digit(Access& position, i64 radix, Access& digit) const {
    Access quotient;
    Access remainder{{}, position.offset};
    for (const Term& term : position.terms) {
      if (term.coefficient % radix == 0) {
        quotient.terms.push_back({term.index, term.coefficient / radix});
      } else {
        remainder.terms.push_back(term);
      }
    }
    const Ends span = span_over(remainder, alignment_.indices);
    quotient.offset = floor_div(span.first, radix);
    if (!is_at_most(span.last + 1, (quotient.offset + 1) * radix)) return false;
    remainder.offset -= quotient.offset * radix;
    position = quotient;
    digit = remainder;
    return true;
  }

  // Splits an index that runs over several periods of `radix`.
  bool split_at(const Access& position, i64 radix) {
    if (alignment_.indices.size() == max_indices) return false;
    for (const Term term : position.terms) {
      const i64 period = radix / std::abs(term.coefficient);
      const Size size = alignment_.indices[term.index].size;
      if (radix % term.coefficient != 0 || period == 1 || is_at_most(size, period) ||
          size.divisor() % period != 0)
        continue;
      if (alignment_.reader.empty()) alignment_.reader = identity_values(alignment_.indices.size());
      const IndexValues values = split_index(alignment_.indices, term.index, period);
      for (IndexValues* accesses : {&alignment_.reader, &alignment_.writer, &read_.accesses}) {
        for (Access& access : *accesses) access = substitute_in(access, values);
      }
      return true;
    }
    return false;
  }

  Alignment alignment_;
  Use read_;
};

}  // namespace

IndexValues identity_values(std::size_t count) {
  IndexValues values;
  for (std::size_t index = 0; index < count; ++index)
    values.push_back(Access::of_index(static_cast<int>(index)));
  return values;
}

Use substitute_indices(Use use, const IndexValues& values) {
  for (Access& access : use.accesses) access = substitute_in(access, values);
  return use;
}

void substitute_indices(Stage& stage, const IndexValues& values) {
  for (Use& use : stage.inputs) use = substitute_indices(std::move(use), values);
  for (Use& use : stage.outputs) use = substitute_indices(std::move(use), values);
}

bool keeps_blocks_whole(const Stage& stage, const IndexValues& values,
                        const std::vector<TensorInfo>& tensors) {
  const auto is_whole = [&](const Use& use) {
    for (std::size_t d = 0; d < use.accesses.size(); ++d) {
      if (tensors[use.tensor].layout[d].block == 0) continue;
      const Access access = substitute_in(use.accesses[d], values);
      if (!access.terms.empty() && !access.is_plain()) return false;
    }
    return true;
  };
  return values.empty() ||
         (std::ranges::all_of(stage.inputs, is_whole) && std::ranges::all_of(stage.outputs, is_whole));
}

std::optional<Alignment> align(const std::vector<IndexInfo>& reader, const Use& read,
                               const std::vector<IndexInfo>& writer, const Use& write) {
  if (std::ranges::any_of(writer, [](const IndexInfo& index) { return index.size == 0; }))
    return std::nullopt;
  Aligner aligner(reader, read, writer.size());
  for (std::size_t d = 0; d < write.accesses.size(); ++d) {
    if (!aligner.align_dimension(d, write.accesses[d], writer)) return std::nullopt;
  }
  return aligner.take();
}

bool is_one_to_one(const Use& use, const std::vector<IndexInfo>& indices, const Shape& shape) {
  u64 seen = 0;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    const Access& access = use.accesses[d];
    if (access.offset != 0 || access.reach != 0) return false;
    Size covered = 1;
    for (const Term& digit : digits_of(access, indices)) {
      const u64 bit = u64{1} << digit.index;
      if (digit.coefficient != covered || (seen & bit) != 0) return false;
      seen |= bit;
      covered *= indices[digit.index].size;
    }
    if (covered != shape[d] || covered == 0) return false;
  }
  for (std::size_t i = 0; i < indices.size(); ++i) {
    if (((seen >> i) & 1) != u64{!indices[i].is_reduction && indices[i].size != 1}) return false;
  }
  return true;
}

Use without_unit_terms(Use use, const std::vector<IndexInfo>& indices) {
  for (Access& access : use.accesses) {
    const auto* end = std::remove_if(access.terms.begin(), access.terms.end(), [&](const Term& term) {
      return indices[term.index].size == 1 && !indices[term.index].is_reduction;
    });
    access.terms.resize(end - access.terms.begin());
  }
  return use;
}

bool falls_outside(const Access& access, const std::vector<IndexInfo>& indices, Size extent) {
  return !span_over(access, indices).are_within(extent);
}

bool falls_outside(const Use& use, const std::vector<IndexInfo>& indices, const TensorInfo& tensor) {
  if (tensor.role == Role::Counter) return false;
  for (std::size_t d = 0; d < use.accesses.size(); ++d) {
    if (falls_outside(use.accesses[d], indices, tensor.shape[d])) return true;
  }
  return false;
}

}  // namespace kirsch::core
