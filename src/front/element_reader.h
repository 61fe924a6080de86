#pragma once

#include "front/tensor_reader.h"

namespace kirsch::core {

// A TensorReader for tensors as they are declared: it reads a complex one a part at a time.
class ElementReader {
 public:
  ElementReader(GraphBuilder& graph, ValueBuilder& values, const SourceText& source,
                const LiteralLets& literal_lets)
      : graph_(graph), values_(values), reader_(graph, values, source, literal_lets) {}

  Value read(const ReadSite& site);
  void begin_pad(const ReadSite& site);
  Value end_pad(const Value& other);
  TensorReader& parts() { return reader_; }

 private:
  // Calls `visit` with the site of a real tensor, or with that of each part in turn. Returns how often.
  template <class Visit>
  int for_each_part(const ReadSite& site, Visit visit) const;

  GraphBuilder& graph_;
  ValueBuilder& values_;
  TensorReader reader_;
  std::vector<int> part_counts_;  // For each open pad.
};

}  // namespace kirsch::core
