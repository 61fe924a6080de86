#include "arrays/constant_set.h"

#include <set>

#include <atomic>
#include "arrays/overlap.h"
#include "arrays/value_facts.h"
#include "arrays/views.h"
#include "graph/complex_tensor.h"
#include "interpret/elements.h"
#include "runtime/lru.h"

namespace kirsch::core {
namespace {

OffsetRange stored_range(const TensorInfo& tensor) {
  return byte_range(View(static_cast<const void*>(nullptr), describe_tensor(tensor)));
}

bool has_gaps(const TensorInfo& tensor) {
  const OffsetRange range = stored_range(tensor);
  return (range.end - range.begin) / bytes_of(tensor.type) != element_count(tensor.shape);
}

// Memory for a tensor, with the first element aligned and zeros in the gaps.
std::shared_ptr<void> allocate_constant(const TensorInfo& tensor) {
  const OffsetRange range = stored_range(tensor);
  const i64 lead = round_up(-range.begin, 64);
  const i64 bytes = checked_add(lead, range.end);
  const std::shared_ptr<void> buffer(std::aligned_alloc(64, (static_cast<u64>(bytes) | 63) + 1), std::free);
  if (!buffer) refuse("out of memory: cannot keep the {} bytes of constant '{}'", bytes, tensor.name);
  if (has_gaps(tensor)) std::memset(buffer.get(), 0, bytes);
  return {buffer, static_cast<std::byte*>(buffer.get()) + lead};
}

Memory convert_layout(const void* first, const TensorInfo& from, const TensorInfo& to) {
  const std::shared_ptr<void> copy = allocate_constant(to);
  copy_between_layouts(from, first, to, copy.get());
  return copy;
}

bool have_equal_elements(const View& a, const View& b) {
  const auto dense_bytes = [](const View& view) {
    std::string bytes(byte_range(View(view.data(), view.type(), view.shape())).end, '\0');
    copy_elements(view, View(bytes.data(), view.type(), view.shape()));
    return bytes;
  };
  return dense_bytes(a) == dense_bytes(b);
}

Memory copy_constant(const View& view, const TensorInfo& tensor) {
  const Tensor stored = describe_tensor(tensor);
  if (stored.shape.size() != view.shape().size()) {
    TensorInfo plain = tensor;
    plain.layout = row_major(tensor.shape);
    return convert_layout(copy_constant(view, plain).get(), plain, tensor);
  }
  const std::shared_ptr<void> copy = allocate_constant(tensor);
  const View held(copy.get(), stored);
  copy_elements(view, held);
  if (overlap_within(held) != Overlap::No && !have_equal_elements(view, held)) {
    refuse("constant '{}' is declared with strides that repeat elements, but its values do not repeat",
           tensor.name);
  }
  return copy;
}

struct Scan {
  u64 checksum = 0;
  bool is_finite = false;
};

// Reads eight bytes at a time. Adding 1 to an exponent carries into the sign just when the exponent is all
// ones, which marks a NaN or an infinity.
Scan scan_constant(const void* first, const TensorInfo& tensor) {
  const u64 exponents = tensor.type == DType::F64    ? 0x7ff0000000000000
                        : tensor.type == DType::F32  ? 0x7f8000007f800000
                        : tensor.type == DType::BF16 ? 0x7f807f807f807f80
                                                     : 0x7c007c007c007c00;
  const u64 ones = exponents & ~(exponents << 1);
  const OffsetRange range = stored_range(tensor);
  const auto* bytes = static_cast<const std::byte*>(first);
  u64 carries = 0;
  u64 sum = 0;
  u64 sum_of_sums = 0;
  const auto take = [&](i64 at, i64 count) {
    u64 word = 0;
    std::memcpy(&word, bytes + at, count);
    carries |= (word & exponents) + ones;
    sum += word ^ (word >> 29);
    sum_of_sums += sum;
  };
  i64 at = range.begin;
  for (; at + 8 <= range.end; at += 8) take(at, 8);
  if (at < range.end) take(at, range.end - at);
  return {mix_hash(sum, mix_hash(sum_of_sums, 0)), is_float(tensor.type) && (carries & ~exponents) == 0};
}

}  // namespace

bool is_all_finite(const void* first, const TensorInfo& tensor) {
  return scan_constant(first, tensor).is_finite;
}

ConstantSet::ConstantSet(const Graph& graph, const Constants& constants, Custody custody,
                         const KeptConstants& kept)
    : custody_(custody) {
  std::set<std::string_view> names;
  for (const TensorInfo& tensor : graph.tensors) {
    if (tensor.role == Role::Constant) names.insert(tensor.name);
  }
  for (const auto& given : constants) {
    if (!names.contains(given.first)) {
      refuse("a value is given for '{}', but the program has no constant of that name", given.first);
    }
  }
  for (const TensorInfo& tensor : graph.tensors) {
    if (tensor.role != Role::Constant) continue;
    bytes_ += element_count(tensor.shape).fixed() * bytes_of(tensor.type);
    if (const auto known = kept.find(tensor.name); known != kept.end()) {
      const TensorInfo& held = values_.emplace_back(known->second)->tensor;
      KIRSCH_CHECK(held.type == tensor.type && held.shape == tensor.shape);
      continue;
    }
    const auto found = constants.find(tensor.name);
    if (found == constants.end())
      refuse("constant '{}' has no value; give it one when compiling", tensor.name);
    const auto& [view, owner] = found->second;
    const TensorInfo declared = as_declared(tensor);
    check_view(view, declared);
    if (byte_range(view).end > 0 && view.data() == nullptr)
      refuse("constant '{}' is a null pointer", tensor.name);
    const bool is_kept =
        owner && view.data() != nullptr && layout_of(view, declared) == declared.layout && !has_gaps(tensor);
    Value value{tensor,
                0,
                {is_kept ? Memory(owner, view.data()) : copy_constant(view, tensor),
                 is_kept && custody == Custody::Shared}};
    const Scan scan = scan_constant(value.holding.memory.get(), tensor);
    static std::atomic<u64> last_id = 0;
    value.id = ++last_id;
    value.checksum = scan.checksum;
    value.tensor.is_finite = scan.is_finite;
    value.tensor.values = value_facts_of(value.holding.memory.get(), tensor);
    values_.push_back(std::make_shared<const Value>(std::move(value)));
  }
}

void ConstantSet::describe_in(Graph& graph) const {
  auto value = values_.begin();
  for (TensorInfo& tensor : graph.tensors) {
    if (tensor.role != Role::Constant) continue;
    std::string name = std::move(tensor.name);
    tensor = (*value++)->tensor;
    tensor.name = std::move(name);
  }
}

void ConstantSet::describe_packed_in(Graph& graph) const {
  // A blocked dimension needs one whole index, or none.
  std::vector<u64> unblockable(graph.tensors.size());
  for (const Stage& stage : graph.stages) {
    for (const Use& use : stage.inputs) {
      for (std::size_t d = 0; d < use.accesses.size(); ++d) {
        if (!use.accesses[d].is_plain()) unblockable[use.tensor] |= u64{1} << d;
      }
    }
  }
  auto value = values_.begin();
  for (std::size_t number = 0; number < graph.tensors.size(); ++number) {
    TensorInfo& tensor = graph.tensors[number];
    if (tensor.role != Role::Constant) continue;
    const Value& own = **value++;
    if (const std::scoped_lock lock(cache_mutex()); !own.packed) continue;
    bool is_readable = true;
    for (std::size_t d = 0; d < tensor.layout.size(); ++d)
      is_readable &= own.packed_layout[d].block == 0 || ((unblockable[number] >> d) & 1) == 0;
    if (!is_readable) continue;
    tensor.layout = own.packed_layout;
    tensor.alignment_bytes = 64;
    tensor.is_packed = true;
  }
}

ConstantSet::Holding ConstantSet::hold(std::size_t number) const {
  const Value& value = *values_[number];
  std::unique_lock lock(cache_mutex());
  Holding holding = value.holding;
  lock.unlock();
  if (!holding.memory) {
    TensorInfo packed = value.tensor;
    packed.layout = value.packed_layout;
    return {convert_layout(value.packed.get(), packed, value.tensor), false};
  }
  if (holding.is_callers && !is_trusted_ &&
      scan_constant(holding.memory.get(), value.tensor).checksum != value.checksum) {
    refuse("constant '{}' has changed since the kernel was compiled; compile it again", value.tensor.name);
  }
  return holding;
}

Memory ConstantSet::borrow(std::size_t number) const { return hold(number).memory; }

Memory ConstantSet::borrow_as(std::size_t number, const TensorInfo& tensor) const {
  if (tensor.is_packed) return values_[number]->packed;
  const Memory memory = borrow(number);
  const TensorInfo& held = values_[number]->tensor;
  return held.layout == tensor.layout ? memory : convert_layout(memory.get(), held, tensor);
}

Memory ConstantSet::own(std::size_t number, const TensorInfo& tensor) const {
  const Value& value = *values_[number];
  if (tensor.is_packed) return value.packed;
  const Holding holding = hold(number);
  if (!holding.is_callers) return holding.memory;
  Memory copy = copy_constant(View(holding.memory.get(), describe_tensor(value.tensor)), value.tensor);
  const std::scoped_lock lock(cache_mutex());
  if (value.holding.is_callers) value.holding = {copy, false};
  return copy;
}

void ConstantSet::offer_packed(std::size_t number, const Layout& layout, Memory memory) const {
  const Value& value = *values_[number];
  const std::scoped_lock lock(cache_mutex());
  if (value.packed) return;
  value.packed_layout = layout;
  value.packed = std::move(memory);
}

std::string ConstantSet::derived_key(std::span<const std::size_t> sources, std::string recipe) const {
  for (const std::size_t number : sources) recipe += fmt::format(" {}", values_[number]->id);
  return recipe;
}

Memory ConstantSet::find_derived(std::span<const std::size_t> sources, const std::string& recipe) const {
  const std::string key = derived_key(sources, recipe);
  const std::scoped_lock lock(cache_mutex());
  const auto& known = values_[sources[0]]->derived;
  const auto found = known.find(key);
  return found == known.end() ? nullptr : found->second.lock();
}

void ConstantSet::offer_derived(std::span<const std::size_t> sources, const std::string& recipe,
                                const Memory& memory) const {
  const std::string key = derived_key(sources, recipe);
  const std::scoped_lock lock(cache_mutex());
  auto& known = values_[sources[0]]->derived;
  std::erase_if(known, [](const auto& entry) { return entry.second.expired(); });
  known[key] = memory;
}

void ConstantSet::let_go(std::size_t number) const {
  Holding released;  // It is destroyed after the lock is.
  const std::scoped_lock lock(cache_mutex());
  if (is_handed_over() && values_[number]->packed) std::swap(released, values_[number]->holding);
}

}  // namespace kirsch::core
