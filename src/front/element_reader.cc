#include "front/element_reader.h"

#include "front/complex_value.h"

namespace kirsch::core {

template <class Visit>
int ElementReader::for_each_part(const ReadSite& site, Visit visit) const {
  const std::optional<Planes> planes = graph_.planes_of(site.tensor);
  if (!planes) {
    visit(site);
    return 1;
  }
  for (const int part : {0, 1}) {
    std::vector<Value> subscripts(site.subscripts.begin(), site.subscripts.end());
    ReadSite own = site;
    own.tensor = planes->at(part);
    if (graph_.tensor(own.tensor).is_complex) subscripts.push_back(Value::of_integer(part));
    own.subscripts = subscripts;
    visit(own);
  }
  return 2;
}

Value ElementReader::read(const ReadSite& site) {
  std::array<Value, 2> parts;
  auto* next = parts.begin();
  const int count = for_each_part(site, [&](const ReadSite& own) { *next++ = reader_.read(own); });
  return count == 1 ? parts[0] : complex_value({parts[0], parts[1]});
}

void ElementReader::begin_pad(const ReadSite& site) {
  part_counts_.push_back(for_each_part(site, [&](const ReadSite& own) { reader_.begin_pad(own); }));
}

Value ElementReader::end_pad(const Value& other) {
  const int count = part_counts_.back();
  part_counts_.pop_back();
  if (count == 1) return reader_.end_pad(other);
  const ComplexParts outside = parts_of(other);
  const Value imag = reader_.end_pad(outside.imag);
  return complex_of(values_, reader_.end_pad(outside.real), imag);
}

}  // namespace kirsch::core
