// Integer arithmetic on the sizes that a plan gets at launch, such as
//
//     min(132, (s0 + 127) / 128 * 4)
//
// The operators are those of C, but / and % round down.

#ifndef GEMCUT_SUPPORT_FORMULA_H
#define GEMCUT_SUPPORT_FORMULA_H

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gemcut {

class Formula {
public:
  enum class Op : uint8_t {
    Constant,
    Size,
    Both,
    Equal,
    AtMost,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    Min,
    Max,
  };

  Formula(int64_t constant = 0) : steps{{Op::Constant, constant}} {}
  /// Folds constants.
  Formula(Op op, Formula left, const Formula &right);
  static Formula size(int64_t number);
  /// Throws an Error that says what is wrong with `text`.
  static Formula parse(std::string_view text);

  std::string str() const;
  std::optional<int64_t> constant() const;
  /// Throws where it overflows, divides by zero or lacks a size.
  int64_t evaluate(std::span<const int64_t> sizes) const;

  bool operator==(const Formula &) const = default;

private:
  struct Step {
    Op op;
    int64_t number = 0;

    bool operator==(const Step &) const = default;
  };

  /// In postfix order.
  std::vector<Step> steps;
};

inline Formula operator+(const Formula &left, const Formula &right) {
  return {Formula::Op::Add, left, right};
}
inline Formula operator-(const Formula &left, const Formula &right) {
  return {Formula::Op::Subtract, left, right};
}
inline Formula operator*(const Formula &left, const Formula &right) {
  return {Formula::Op::Multiply, left, right};
}
inline Formula operator/(const Formula &left, const Formula &right) {
  return {Formula::Op::Divide, left, right};
}
inline Formula operator%(const Formula &left, const Formula &right) {
  return {Formula::Op::Modulo, left, right};
}
/// These three give 1 or 0.
inline Formula areEqual(const Formula &left, const Formula &right) {
  return {Formula::Op::Equal, left, right};
}
inline Formula isAtMost(const Formula &left, const Formula &right) {
  return {Formula::Op::AtMost, left, right};
}
inline Formula both(const Formula &left, const Formula &right) {
  return {Formula::Op::Both, left, right};
}

} // namespace gemcut

#endif // GEMCUT_SUPPORT_FORMULA_H
