// A saved kernel is a magic string, a version, its fields, and a checksum of all those. A number is eight
// little-endian bytes; a string or a list is its length and then its items. `transfer` lists the fields.

#include "api/saved_kernel.h"

#include <bit>

#include "api/internals.h"
#include "arrays/views.h"
#include "base/interrupts.h"
#include "call/kernel_state.h"
#include "target/host.h"
#include "target/target_file.h"

namespace kirsch::core {
namespace {

static_assert(std::endian::native == std::endian::little);
constexpr std::string_view saved_magic = "KirschKn";
constexpr int max_saved_depth = 256;

// Row-major, whatever its declared layout: sizes follow a constant's shape, and blocks would hide that.
struct SavedConstant {
  Tensor tensor;
  std::string_view bytes;
};

struct SavedKernel {
  std::shared_ptr<const Source> source;
  Options options;
  std::string target_file;  // Its text, for a target that has no name.
  std::vector<SavedConstant> constants;
};

// Part of the format, so it never changes.
u64 saved_checksum(std::string_view bytes) {
  u64 sum = bytes.size();
  for (std::size_t at = 0; at < bytes.size(); at += 8) {
    u64 word = 0;
    std::memcpy(&word, bytes.data() + at, std::min<std::size_t>(8, bytes.size() - at));
    sum = (std::rotl(sum, 23) ^ word) * 0x100000001b3;
  }
  return sum;
}

[[noreturn]] void refuse_damaged() { refuse("the saved kernel is damaged or cut short"); }

struct SaveWriter {
  std::string bytes{saved_magic};

  void number(i64 value) { bytes.append(reinterpret_cast<const char*>(&value), sizeof(value)); }
  template <class T>
  void choice(T value, T /*last*/) {
    number(static_cast<i64>(value));
  }
  void text(std::string_view value) {
    number(std::ssize(value));
    bytes += value;
  }
  template <class Items, class Each>
  void list(Items& items, Each each) {
    number(std::ssize(items));
    for (auto& item : items) each(item);
  }
  void source(const std::shared_ptr<const Source>& source);
};

struct SaveReader {
  std::string_view rest;
  int depth = 0;

  std::string_view take(u64 count) {
    if (count > rest.size()) refuse_damaged();
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }
  i64 next() {
    i64 value = 0;
    std::memcpy(&value, take(sizeof(value)).data(), sizeof(value));
    return value;
  }

  void number(i64& value) { value = next(); }
  template <class T>
  void choice(T& value, T last) {
    const u64 read = next();
    if (read > static_cast<u64>(last)) refuse_damaged();
    value = static_cast<T>(read);
  }
  template <class Text>
  void text(Text& value) {
    value = take(next());
  }
  template <class Items, class Each>
  void list(Items& items, Each each) {
    for (u64 left = next(); left > 0; --left) each(items.emplace_back());
  }
  void source(std::shared_ptr<const Source>& source);
};

template <class Archive>
void transfer(Archive& archive, Tensor& tensor) {
  archive.text(tensor.name);
  archive.choice(tensor.type, DType::C128);
  archive.choice(tensor.is_constant, true);
  for (std::vector<i64>* numbers : {&tensor.shape, &tensor.strides}) {
    archive.list(*numbers, [&](i64& number) { archive.number(number); });
  }
}

template <class Archive>
void transfer(Archive& archive, Source& source) {
  archive.choice(source.kind, Source::Kind::Compose);
  archive.text(source.text);
  archive.text(source.file_name);
  std::vector<std::pair<std::string, i64>> sizes(source.sizes.begin(), source.sizes.end());
  archive.list(sizes, [&](auto& size) {
    archive.text(size.first);
    archive.number(size.second);
  });
  source.sizes = {sizes.begin(), sizes.end()};
  archive.list(source.operands, [&](Tensor& operand) { transfer(archive, operand); });
  std::vector<DType> type(source.type ? 1 : 0, source.type.value_or(DType::F32));
  archive.list(type, [&](DType& only) { archive.choice(only, DType::C128); });
  if (!type.empty()) source.type = type[0];
  archive.list(source.parts, [&](auto& part) { archive.source(part); });
}

template <class Archive>
void transfer(Archive& archive, SavedKernel& kernel, i64 version) {
  archive.source(kernel.source);
  archive.text(kernel.options.target);
  archive.text(kernel.target_file);
  archive.choice(kernel.options.threads, std::numeric_limits<int>::max());
  archive.choice(kernel.options.tile_sizes, TileSizes::All);
  archive.text(kernel.options.schedule);
  archive.list(kernel.constants, [&](SavedConstant& constant) {
    transfer(archive, constant.tensor);
    archive.text(constant.bytes);
  });
  if (version >= 2) archive.choice(kernel.options.math, Math::Fast);
}

void SaveWriter::source(const std::shared_ptr<const Source>& source) {
  Source copy = *source;
  transfer(*this, copy);
}

void SaveReader::source(std::shared_ptr<const Source>& source) {
  if (++depth > max_saved_depth) refuse("the saved kernel nests programs more than {} deep", max_saved_depth);
  Source read;
  transfer(*this, read);
  source = make_source(std::move(read));
  --depth;
}

}  // namespace

Kernel load_kernel(std::string_view saved, std::function<void()> poll) {
  if (!saved.starts_with(saved_magic)) refuse("these bytes are not a saved Kirsch kernel");
  SaveReader reader{saved.substr(saved_magic.size())};
  const i64 version = reader.next();
  if (version < 1 || version > saved_kernel_version) {
    refuse("the saved kernel has format version {}, and this Kirsch reads versions 1 to {}; upgrade it",
           version, saved_kernel_version);
  }
  const std::size_t summed = saved.size() - sizeof(u64);
  if (static_cast<u64>(SaveReader{saved.substr(summed)}.next()) != saved_checksum(saved.substr(0, summed)))
    refuse_damaged();
  const PollScope polling(poll);
  SavedKernel kernel;
  transfer(reader, kernel, version);
  kernel.options.poll = std::move(poll);

  Constants constants;
  for (const SavedConstant& constant : kernel.constants) {
    const View view(constant.bytes.data(), constant.tensor.type, constant.tensor.shape);
    if (byte_range(view).end != std::ssize(constant.bytes)) refuse_damaged();
    constants.emplace(constant.tensor.name, Constant{view});
  }
  std::optional<Target> target = kernel.target_file.empty()
                                     ? target_named(kernel.options.target)
                                     : parse_target_file(kernel.target_file, kernel.options.target);
  if (!target) refuse("the saved kernel is for the unknown target '{}'", kernel.options.target);
  return Internals::kernel(std::make_shared<const KernelState>(
      make_recipe(kernel.source, kernel.options, std::move(target)), constants));
}

}  // namespace kirsch::core

namespace kirsch {

std::string Kernel::save() const {
  const core::Recipe& recipe = state_->recipe();
  core::SavedKernel kernel{recipe.source, recipe.options};
  if (recipe.is_by_hand()) kernel.options.schedule = core::print_chain(recipe.steps);
  if (!core::target_named(recipe.options.target))
    kernel.target_file = core::print_target_file(*recipe.target);
  std::vector<core::Memory> held;
  for (std::size_t n = 0; n < state_->constants().size(); ++n) {
    core::TensorInfo plain = state_->constants().tensor(n);
    plain.layout = core::row_major(plain.shape);
    const Tensor tensor = core::describe_tensor(plain);
    const auto* first =
        static_cast<const char*>(held.emplace_back(state_->constants().borrow_as(n, plain)).get());
    kernel.constants.push_back({tensor, {first, first + core::byte_range(View(first, tensor)).end}});
  }
  core::SaveWriter writer;
  writer.number(core::saved_kernel_version);
  core::transfer(writer, kernel, core::saved_kernel_version);
  writer.number(static_cast<core::i64>(core::saved_checksum(writer.bytes)));
  return std::move(writer.bytes);
}

Kernel Kernel::load(std::string_view saved) { return core::load_kernel(saved, nullptr); }

}  // namespace kirsch
