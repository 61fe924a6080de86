#include "front/lexer.h"

#include <charconv>
#include <cmath>

#include "base/interrupts.h"

namespace kirsch::core {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

int base_of(std::string_view number) {
  if (number.size() < 2 || number[0] != '0') return 10;
  switch (number[1]) {
    case 'x':
    case 'X':
      return 16;
    case 'o':
    case 'O':
      return 8;
    case 'b':
    case 'B':
      return 2;
    default:
      return 10;
  }
}

// These give the length of the token that `rest` starts with, or 0.

std::size_t name_bytes(std::string_view rest, Dialect dialect) {
  std::size_t end = 0;
  while (end < rest.size()) {
    if (is_letter(rest[end]) || (end > 0 && is_digit(rest[end]))) {
      ++end;
    } else if (dialect == Dialect::NumPy && character_bytes(rest.substr(end)) > 1) {
      end += character_bytes(rest.substr(end));
    } else {
      break;
    }
  }
  return end;
}

// Takes the letters that follow too, so that "2x" is one bad number.
std::size_t number_bytes(std::string_view rest) {
  if (!is_digit(rest[0]) && (rest[0] != '.' || rest.size() < 2 || !is_digit(rest[1]))) return 0;
  std::size_t end = 1;
  for (; end < rest.size(); ++end) {
    const char c = rest[end];
    const bool is_exponent_sign =
        (c == '+' || c == '-') && (rest[end - 1] == 'e' || rest[end - 1] == 'E') && base_of(rest) == 10;
    if (!is_digit(c) && !is_letter(c) && c != '.' && !is_exponent_sign) break;
  }
  return end;
}

std::size_t symbol_bytes(std::string_view rest, Dialect dialect) {
  if (rest[0] == '.' && dialect == Dialect::NumPy) return 1;
  for (const std::string_view pair : {"**", "//", "<<", ">>", "<=", ">=", "==", "!="}) {
    if (rest.starts_with(pair)) return 2;
  }
  return std::string_view("+-*/%&|^~<>=()[],:").find(rest[0]) == std::string_view::npos ? 0 : 1;
}

[[noreturn]] void refuse_character(const SourceText& source, Offset at) {
  const std::string_view rest = std::string_view(source.text()).substr(at);
  const std::size_t bytes = character_bytes(rest);
  const auto byte = static_cast<unsigned char>(rest[0]);
  if (bytes == 0 || byte < ' ' || byte == 0x7f) source.refuse_at(at, "unexpected byte 0x{:02x}", byte);
  std::string_view fix;
  if (rest[0] == '!') fix = "; write ~ for 'not'";
  if (rest[0] == '\\') fix = "; a statement goes on to the next line while a bracket is open";
  if (rest[0] == '"' || rest[0] == '\'') fix = "; there are no strings";
  source.refuse_at(at, "unexpected character '{}'{}", rest.substr(0, bytes), fix);
}

// Keeps `open`, the positions of the unclosed brackets, in step with the last token.
void match_bracket(const SourceText& source, std::vector<Token>& tokens, std::vector<std::size_t>& open) {
  const Token& token = tokens.back();
  if (token.text == "(" || token.text == "[") {
    if (open.size() == max_bracket_depth) {
      source.refuse_at(token.at, "brackets nest more than {} deep", max_bracket_depth);
    }
    open.push_back(tokens.size() - 1);
  } else if (token.text == ")" || token.text == "]") {
    if (open.empty()) source.refuse_at(token.at, "'{}' closes nothing", token.text);
    Token& opener = tokens[open.back()];
    const std::string_view wanted = opener.text == "(" ? ")" : "]";
    if (token.text != wanted) source.refuse_at(token.at, "expected '{}', but found '{}'", wanted, token.text);
    opener.closer = tokens.size() - 1;
    open.pop_back();
  }
}

}  // namespace

std::vector<Token> tokenize(const SourceText& source, Dialect dialect) {
  const std::string_view text = source.text();
  std::vector<Token> tokens;
  std::vector<std::size_t> open;
  Offset at = source.start();
  const auto take = [&](TokenKind kind, std::size_t bytes) {
    if (bytes > 0) tokens.push_back({kind, at, text.substr(at, bytes)});
    at += bytes;
    return bytes > 0;
  };
  while (at < text.size()) {
    const std::string_view rest = text.substr(at);
    const char c = rest[0];
    note_progress();
    if (c == '#') {
      at += std::min(rest.find('\n'), rest.size());
    } else if (c == '\n' && dialect == Dialect::Kir && open.empty()) {
      take(TokenKind::EndOfLine, 1);
    } else if (c == ' ' || c == '\t' || c == '\r' || c == '\n' || c == '\f') {
      ++at;
    } else if (!take(TokenKind::Name, name_bytes(rest, dialect)) &&
               !take(TokenKind::Number, number_bytes(rest))) {
      if (!take(TokenKind::Symbol, symbol_bytes(rest, dialect))) refuse_character(source, at);
      match_bracket(source, tokens, open);
    }
  }
  if (!open.empty()) {
    source.refuse_at(tokens[open.back()].at, "this '{}' is never closed", tokens[open.back()].text);
  }
  tokens.push_back({TokenKind::EndOfText, at, {}});
  return tokens;
}

Literal read_number(const SourceText& source, const Token& token, Dialect dialect) {
  std::string digits(token.text);
  std::erase(digits, '_');
  const int base = base_of(digits);
  const bool is_imaginary = digits.ends_with('j') || digits.ends_with('J');
  if (is_imaginary) digits.pop_back();
  const char* first = digits.data() + (base == 10 ? 0 : 2);
  const char* last = digits.data() + digits.size();

  u64 integer = 0;
  if (const auto [end, error] = std::from_chars(first, last, integer, base);
      end == last && first != last && !is_imaginary) {
    if (error == std::errc()) return {static_cast<Number>(integer), DType::I64};
    // As in Python, it will do beside a float.
    double large = 0;
    if (dialect == Dialect::NumPy && base == 10 && std::from_chars(first, last, large).ec == std::errc())
      return {large, DType::I64};
    source.refuse_at(token.at, "this integer needs more than 64 bits; write a float");
  }
  double real = 0;
  if (const auto [end, error] = std::from_chars(first, last, real); end == last && base == 10) {
    if (error != std::errc()) real = digits.find('-') == std::string::npos ? HUGE_VAL : 0;
    return {real, is_imaginary ? DType::C128 : DType::F64};
  }
  source.refuse_at(token.at, "'{}' is not a number", token.text.substr(0, 40));
}

}  // namespace kirsch::core
