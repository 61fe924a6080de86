#include "cli/npy.h"

#include <array>
#include <charconv>

#include "base/read_file.h"
#include "graph/complex_tensor.h"
#include "graph/shape_text.h"
#include "interpret/elements.h"

namespace kirsch::core {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr std::size_t max_header_bytes = 1 << 20;

// By DType.
constexpr std::array<std::string_view, 15> type_codes = {"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4",
                                                         "u8", "f2", "V2", "f4", "f8", "c8", "c16"};

// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (8, 4), }
class HeaderParser {
 public:
  HeaderParser(std::string_view text, const std::string& name) : rest_(text), name_(name) {}

  NpyHeader parse() {
    NpyHeader header;
    unsigned seen = 0;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        seen |= 1;
        if (accept("[")) refuse("'{}' holds records, and Kirsch takes plain numbers", name_);
        read_type(quoted(), header);
      } else if (key == "fortran_order") {
        seen |= 2;
        header.is_fortran_order = accept("True");
        if (!header.is_fortran_order) expect("False");
      } else if (key == "shape") {
        seen |= 4;
        header.shape = shape();
      } else {
        fail("descr, fortran_order or shape");
      }
      if (!accept(",") && !rest_.starts_with('}')) fail("',' or '}'");
    }
    if (seen != 7) fail("all of descr, fortran_order and shape");
    return header;
  }

 private:
  [[noreturn]] void fail(std::string_view expected) const {
    refuse("'{}' has a damaged .npy header: expected {}", name_, expected);
  }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(fmt::format("'{}'", token));
  }

  std::string_view quoted() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    const bool is_plain = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
    if (quote == '\0' || text.size() == rest_.size() || text.size() > 32 || !is_plain) fail("a short string");
    rest_.remove_prefix(text.size() + 1);
    return text;
  }

  static void read_type(std::string_view descriptor, NpyHeader& header) {
    header.descriptor = descriptor;
    header.is_big_endian = descriptor.starts_with('>');
    if (descriptor.find_first_of("<>|=") == 0) descriptor.remove_prefix(1);
    const auto* code = std::ranges::find(type_codes, descriptor);
    header.type = code == type_codes.end() ? std::nullopt
                                           : std::optional(static_cast<DType>(code - type_codes.begin()));
  }

  Sizes shape() {
    Sizes extents;
    expect("(");
    while (!accept(")")) {
      i64 extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc() || extent < 0) fail("an extent");
      rest_.remove_prefix(end - rest_.data());
      if (extents.size() == max_rank) refuse("'{}' has more than {} dimensions", name_, max_rank);
      extents.push_back(extent);
      accept("L");  // Python 2 marked long integers.
      if (!accept(",") && !rest_.starts_with(')')) fail("',' or ')'");
    }
    return extents;
  }

  std::string_view rest_;
  const std::string& name_;
};

std::string read_header_bytes(std::FILE* file, const std::string& name, std::size_t count) {
  std::string bytes(count, '\0');
  if (read_bytes(file, name, bytes.data(), count) < count)
    refuse("'{}' is cut short, inside its header", name);
  return bytes;
}

// As a file lays it out. The parts of a complex element stay together.
TensorInfo in_order(const TensorInfo& tensor, Layout (*order)(const Shape&)) {
  TensorInfo declared = as_declared(tensor);
  declared.layout = order(declared.shape);
  return as_real(declared);
}

}  // namespace

std::string print_type(std::string_view type, const Sizes& shape) {
  return fmt::format("{}[{}]", type, join_numbers(shape));
}

NpyHeader read_npy_header(std::FILE* file, const std::string& name) {
  std::string magic(npy_magic.size(), '\0');
  magic.resize(read_bytes(file, name, magic.data(), magic.size()));
  if (magic.empty()) refuse("'{}' is empty, and a .npy file is needed", name);
  if (magic.starts_with("PK"))
    refuse("'{}' is a zip archive, such as .npz; write one array with numpy.save", name);
  if (magic != npy_magic) refuse("'{}' is not a .npy file; numpy.save writes one", name);

  const int version = static_cast<unsigned char>(read_header_bytes(file, name, 2)[0]);
  if (version < 1 || version > 3)
    refuse("'{}' is of .npy version {}, and Kirsch reads 1 to 3", name, version);
  const std::string digits = read_header_bytes(file, name, version == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, digits.data(), digits.size());
  if (length > max_header_bytes) refuse("'{}' has a damaged .npy header: it claims {} bytes", name, length);
  return HeaderParser(read_header_bytes(file, name, length), name).parse();
}

void read_npy_data(std::FILE* file, const std::string& name, const NpyHeader& header,
                   const TensorInfo& tensor, void* first) {
  const TensorInfo declared = as_declared(tensor);
  const std::string needed = print_type(name_of(declared.type), fixed_sizes(declared.shape));
  if (header.type != declared.type || header.shape != fixed_sizes(declared.shape)) {
    refuse("'{}' holds {}, and '{}' needs {}", name,
           print_type(header.type ? name_of(*header.type) : header.descriptor, header.shape), tensor.name,
           needed);
  }
  const TensorInfo stored = in_order(tensor, header.is_fortran_order ? column_major : row_major);
  const std::size_t element_bytes = bytes_of(tensor.type);
  const std::size_t bytes = checked_multiply(element_count(tensor.shape).fixed(), bytes_of(tensor.type));
  const bool is_direct = stored.layout == tensor.layout;
  std::string spare(is_direct ? 0 : bytes, '\0');
  char* const data = is_direct ? static_cast<char*>(first) : spare.data();
  if (const std::size_t count = read_bytes(file, name, data, bytes); count < bytes) {
    refuse("'{}' is cut short: it has {} bytes of data, and {} needs {}", name, count, needed, bytes);
  }
  if (header.is_big_endian) {
    for (std::size_t at = 0; at < bytes; at += element_bytes)
      std::reverse(data + at, data + at + element_bytes);
  }
  if (is_direct) return;
  copy_between_layouts(stored, data, tensor, first);
  for_each_position(fixed_sizes(tensor.shape), [&](const Sizes& position) {
    if (load_element(tensor, first, position) == load_element(stored, data, position)) return;
    refuse("the strides of '{}' make element [{}] share its memory, and '{}' gives different values for it",
           tensor.name, join_numbers(Sizes(position.begin(), position.begin() + header.shape.size())), name);
  });
}

std::string npy_header_for(const TensorInfo& tensor) {
  if (tensor.is_complex) return npy_header_for(as_declared(tensor));
  std::string text = fmt::format(
      "{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
      bytes_of(tensor.type) == 1 ? '|' : '<', type_codes.at(static_cast<std::size_t>(tensor.type)),
      join_numbers(fixed_sizes(tensor.shape)), tensor.shape.size() == 1 ? "," : "");
  // The data starts at a multiple of 64 bytes.
  constexpr i64 prefix_bytes = npy_magic.size() + 4;
  text.resize(round_up(prefix_bytes + std::ssize(text) + 1, 64) - prefix_bytes, ' ');
  text.back() = '\n';
  return std::string(npy_magic) + '\1' + '\0' + static_cast<char>(text.size() & 0xff) +
         static_cast<char>(text.size() >> 8) + text;
}

std::string_view npy_data_of(const TensorInfo& tensor, const void* first, std::string& spare) {
  const TensorInfo stored = in_order(tensor, row_major);
  const std::size_t bytes = element_count(tensor.shape).fixed() * bytes_of(tensor.type);
  if (stored.layout == tensor.layout) return {static_cast<const char*>(first), bytes};
  spare.resize(bytes);
  copy_between_layouts(tensor, first, stored, spare.data());
  return spare;
}

}  // namespace kirsch::core
