#include "emit/x86/listing.h"

#include <Zydis/Zydis.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/interrupts.h"
#include "emit/x86/abi.h"
#include "ir/print.h"

namespace kirsch::core::x86 {
namespace {

// Where the code is taken to be, so that every address in it is easy to find in an instruction's text.
constexpr u64 listing_address = 0x7000'0000'0000;

// The data has no types, so a word is also shown as a float where it looks like one.
std::string describe_word(u64 bits, int bytes) {
  std::string text = fmt::format("0x{:0{}x}", bits, 2 * bytes);
  const DType type = bytes == 4 ? DType::F32 : DType::F64;
  if (bytes >= 4 && (bits << (65 - (8 * bytes))) >> 56 != 0 && bits != ~u64{0} >> (64 - (8 * bytes))) {
    text += fmt::format(" ({})", print_scalar(bits, type));
  }
  return text;
}

std::string describe_data(const std::vector<std::uint8_t>& bytes) {
  const int size = static_cast<int>(bytes.size());
  const auto word_at = [&](int at, int width) {
    u64 bits = 0;
    std::memcpy(&bits, &bytes[at], width);
    return bits;
  };
  for (const int width : {2, 4, 8}) {
    if (width > size || (width == 2 && size != 2) ||
        !std::equal(bytes.begin() + width, bytes.end(), bytes.begin()))
      continue;
    const std::string word = describe_word(word_at(0, width), width);
    return width == size ? word : fmt::format("{} x {}", size / width, word);
  }
  std::string text;
  for (int at = 0; at < size; at += 4)
    text += fmt::format("{}{}", at == 0 ? "" : ", ", static_cast<std::int32_t>(word_at(at, 4)));
  return text;
}

class Disassembler {
 public:
  Disassembler(const Image& image, const ir::Module& module) : image_(image), module_(module) {
    ZydisDecoderInit(&decoder_, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisFormatterInit(&formatter_, ZYDIS_FORMATTER_STYLE_INTEL);
    for (const auto property : {ZYDIS_FORMATTER_PROP_DISP_BASE, ZYDIS_FORMATTER_PROP_IMM_BASE}) {
      ZydisFormatterSetProperty(&formatter_, property, ZYDIS_NUMERIC_BASE_DEC);
    }
    for (const auto property : {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_FORMATTER_PROP_IMM_PADDING,
                                ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE}) {
      ZydisFormatterSetProperty(&formatter_, property, ZYDIS_PADDING_DISABLED);
    }
    ZydisFormatterSetProperty(&formatter_, ZYDIS_FORMATTER_PROP_IMM_SIGNEDNESS, ZYDIS_SIGNEDNESS_AUTO);
    for (const auto& [bytes, offset] : image.data.entries()) data_.emplace(-offset, &bytes);
    int number = 0;
    for (const auto& [depth, bytes] : data_) names_.emplace(-depth, fmt::format("c{}", number++));
    for (const Image::Label& label : image.labels) names_[label.offset] = label.name;
  }

  std::vector<ListingLine> run() {
    auto label = image_.labels.begin();
    auto note = image_.notes.begin();
    for (int offset = 0; offset < image_.gate;) {
      note_progress();
      while (note + 1 != image_.notes.end() && note[1].offset <= offset) ++note;
      const int origin = note->instruction == nullptr ? -1 : note->instruction->origin;
      for (; label != image_.labels.end() && label->offset <= offset; ++label)
        list_label(*label, *note, origin);
      offset += list_instruction(offset, *note, origin);
    }
    if (!data_.empty()) lines_.insert(lines_.end(), {{""}, {"data:"}});
    for (const auto& [depth, bytes] : data_)
      lines_.push_back({fmt::format("    {}: {}", names_.at(-depth), describe_data(*bytes))});
    return std::move(lines_);
  }

 private:
  void list_label(const Image::Label& label, const Image::Note& note, int origin) {
    if (label.name.front() == '.') {
      if (names_.at(label.offset) == label.name) lines_.push_back({label.name + ":", origin});
      return;
    }
    if (!lines_.empty()) lines_.push_back({""});
    std::string text = label.name + ":";
    if (note.function >= 0) {
      int position = 0;
      for (const std::string& name : module_.functions[note.function].parameters) {
        text += position == 0 ? "  ; [rdi]: "
                              : (position == structure_parameter_count ? "; on the stack: " : ", ");
        text += name;
        ++position;
      }
    }
    lines_.push_back({text});
  }

  // Returns its length.
  int list_instruction(int offset, const Image::Note& note, int origin) {
    ZydisDecodedInstruction decoded;
    std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands{};
    KIRSCH_CHECK(ZYAN_SUCCESS(ZydisDecoderDecodeFull(
        &decoder_, &image_.code[offset], image_.code.size() - offset, &decoded, operands.data())));
    if (decoded.mnemonic == ZYDIS_MNEMONIC_NOP) {
      if (lines_.back().text != "    align") lines_.push_back({"    align", origin});
      return decoded.length;
    }
    std::array<char, 160> buffer{};
    ZydisFormatterFormatInstruction(&formatter_, &decoded, operands.data(), decoded.operand_count_visible,
                                    buffer.data(), buffer.size(), listing_address + offset, nullptr);
    std::string text = buffer.data();
    std::string comment = parameter_of(note);
    if (const std::size_t at = text.find("0x"); at != std::string::npos) {
      std::size_t length = 0;
      const auto target = static_cast<int>(std::stoull(text.substr(at), &length, 16) - listing_address);
      text.replace(at, length, names_.at(target));
      if (target < 0) comment = describe_data(*data_.at(-target));
    }
    lines_.push_back(
        {comment.empty() ? "    " + text : fmt::format("    {:<52} ; {}", text, comment), origin});
    return decoded.length;
  }

  // The name of a parameter that the instruction writes, addresses by or reads.
  [[nodiscard]] std::string parameter_of(const Image::Note& note) const {
    if (note.instruction == nullptr) return "";
    const std::vector<std::string>& names = module_.functions[note.function].parameters;
    for (const Operand& operand :
         {note.instruction->result, note.instruction->memory.base, note.instruction->inputs[0]}) {
      if (operand.is_value() && std::cmp_less(operand.value, names.size())) return names[operand.value];
    }
    return "";
  }

  const Image& image_;
  const ir::Module& module_;
  ZydisDecoder decoder_{};
  ZydisFormatter formatter_{};
  std::map<int, const std::vector<std::uint8_t>*> data_;  // By distance before the code.
  std::map<int, std::string> names_;                      // By offset.
  std::vector<ListingLine> lines_;
};

}  // namespace

std::vector<ListingLine> disassemble(const Image& image, const ir::Module& module) {
  return Disassembler(image, module).run();
}

}  // namespace kirsch::core::x86
