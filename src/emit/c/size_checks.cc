#include "emit/c/size_checks.h"

#include <map>

#include "emit/c/text.h"

namespace kirsch::core::c {
namespace {

// Writes each factor once, as a variable.
class SizeWriter {
 public:
  // A magnitude is a double that no step of the exact arithmetic exceeds.
  enum class Form : std::uint8_t { Exact, Magnitude };

  SizeWriter(std::span<const std::string> names, Form form, std::string& body)
      : names_(names), form_(form), body_(body) {}

  std::string text_of(Size size) {
    std::string text = number(size.constant());
    for (const Product& product : size.products()) {
      text += " + " + number(product.coefficient);
      for (const Factor* factor : product.factors) text += " * " + text_of(*factor);
    }
    return text;
  }

 private:
  [[nodiscard]] std::string number(i64 value) const {
    return form_ == Form::Exact ? "(int64_t)" + integer_literal(value)
                                : fmt::format("{:.1f}", std::abs(static_cast<double>(value)));
  }

  std::string text_of(const Factor& factor) {
    if (factor.kind == Factor::Kind::Symbol)
      return form_ == Form::Exact ? names_[factor.symbol.number]
                                  : fmt::format("((double){} + 1)", names_[factor.symbol.number]);
    if (const auto known = variables_.find(&factor); known != variables_.end()) return known->second;
    const std::string a = text_of(factor.a);
    const std::string b = text_of(factor.b);
    const std::string name = fmt::format("{}{}", form_ == Form::Exact ? "exact" : "bound", variables_.size());
    if (form_ == Form::Magnitude) {
      body_ += fmt::format("  const double {} = {} + {};\n", name, a, b);
    } else {
      const std::string_view value = factor.kind == Factor::Kind::Quotient ? "{0}a / {0}b - ({0}a % {0}b < 0)"
                                     : factor.kind == Factor::Kind::Minimum ? "{0}a < {0}b ? {0}a : {0}b"
                                                                            : "{0}a < {0}b ? {0}b : {0}a";
      body_ += fmt::format("  const int64_t {0}a = {1}, {0}b = {2}, {0} = {3};\n", name, a, b,
                           fmt::format(fmt::runtime(value), name));
    }
    return variables_[&factor] = name;
  }

  std::span<const std::string> names_;
  Form form_;
  std::string& body_;
  std::map<const Factor*, std::string> variables_;
};

}  // namespace

std::string size_checks(std::span<const std::string> names, std::span<const Requirement> requirements,
                        Size scratch_bytes, std::size_t first_failure) {
  std::string body;
  const auto fail_if = [&](const std::string& condition, std::size_t failure) {
    body += fmt::format("  if ({}) return {};\n", condition, failure);
  };
  for (const std::string& name : names) fail_if(name + " < 0", first_failure);
  SizeWriter magnitudes(names, SizeWriter::Form::Magnitude, body);
  for (const Requirement& requirement : requirements)
    fail_if(magnitudes.text_of(requirement.never_negative) + " > 0x1p62", first_failure);
  fail_if(magnitudes.text_of(scratch_bytes) + " > 0x1p62", first_failure);
  SizeWriter exact(names, SizeWriter::Form::Exact, body);
  for (const Requirement& requirement : requirements)
    fail_if(exact.text_of(requirement.never_negative) + " < 0", ++first_failure);
  const std::string bytes = exact.text_of(scratch_bytes);
  return body + fmt::format("  *bytes = (size_t)({});\n  return 0;\n", bytes);
}

}  // namespace kirsch::core::c
