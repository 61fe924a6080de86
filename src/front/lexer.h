#pragma once

#include "front/functions.h"
#include "front/source_text.h"

namespace kirsch::core {

constexpr std::size_t max_bracket_depth = 256;

enum class TokenKind : std::uint8_t { Name, Number, Symbol, EndOfLine, EndOfText };

struct Token {
  TokenKind kind = TokenKind::EndOfText;
  Offset at = 0;
  std::string_view text;
  std::size_t closer = 0;  // For an opening bracket, the position of the token that closes it.
};

// Brackets are known to match afterwards. Lines end only outside them, and only in `.kir`.
std::vector<Token> tokenize(const SourceText& source, Dialect dialect);

// The value of a Number token, written as in Python.
Literal read_number(const SourceText& source, const Token& token, Dialect dialect);

}  // namespace kirsch::core
