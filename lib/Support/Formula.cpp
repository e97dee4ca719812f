#include "gemcut/Support/Formula.h"

#include "gemcut/Support/Nesting.h"
#include "gemcut/Support/Text.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace gemcut {
namespace {

using Op = Formula::Op;

struct Spelling {
  Op op;
  std::string_view text;
  /// Higher ones bind first.
  int level;
};

constexpr int callLevel = 4;
constexpr std::array<Spelling, 10> spellings = {{{Op::Both, "&&", 0},
                                                 {Op::Equal, "==", 1},
                                                 {Op::AtMost, "<=", 1},
                                                 {Op::Add, "+", 2},
                                                 {Op::Subtract, "-", 2},
                                                 {Op::Multiply, "*", 3},
                                                 {Op::Divide, "/", 3},
                                                 {Op::Modulo, "%", 3},
                                                 {Op::Min, "min", callLevel},
                                                 {Op::Max, "max", callLevel}}};

/// Nothing, where the result overflows or the divisor is not positive.
std::optional<int64_t> apply(Op op, int64_t left, int64_t right) {
  int64_t result = 0;
  auto unless = [&](bool overflows) {
    return overflows ? std::nullopt : std::optional(result);
  };
  switch (op) {
  case Op::Both:
    return left != 0 && right != 0;
  case Op::Equal:
    return left == right;
  case Op::AtMost:
    return left <= right;
  case Op::Add:
    return unless(__builtin_add_overflow(left, right, &result));
  case Op::Subtract:
    return unless(__builtin_sub_overflow(left, right, &result));
  case Op::Multiply:
    return unless(__builtin_mul_overflow(left, right, &result));
  case Op::Min:
    return std::min(left, right);
  case Op::Max:
    return std::max(left, right);
  default:
    if (right <= 0)
      return std::nullopt;
    bool borrows = left % right < 0;
    return op == Op::Divide ? left / right - borrows
                            : left % right + (borrows ? right : 0);
  }
}

class Parser {
public:
  explicit Parser(std::string_view text) : whole(text), rest(text) {}

  Formula parse() {
    Formula formula = parseLevel(0);
    require(trimSpace(rest).empty(), "an operator");
    return formula;
  }

private:
  bool take(std::string_view token) {
    rest = trimSpace(rest);
    bool found = rest.starts_with(token);
    rest.remove_prefix(found ? token.size() : 0);
    return found;
  }
  void require(bool holds, std::string_view what) const {
    if (!holds)
      throwBadInput("the formula ", quote(whole), " needs ", what, " at ",
                    rest.empty() ? "its end" : quote(rest));
  }
  std::optional<Op> takeOperator(int level) {
    for (const Spelling &spelling : spellings)
      if (spelling.level == level && take(spelling.text))
        return spelling.op;
    return std::nullopt;
  }
  Formula parseUpTo(std::string_view closer) {
    require(++depth <= mostNesting, "fewer levels of parentheses");
    Formula inner = parseLevel(0);
    --depth;
    require(take(closer), quote(closer));
    return inner;
  }
  Formula parseLevel(int level);
  Formula parseOperand();

  std::string_view whole, rest;
  size_t depth = 0;
};

Formula Parser::parseLevel(int level) {
  if (level == callLevel)
    return parseOperand();
  Formula left = parseLevel(level + 1);
  while (std::optional<Op> op = takeOperator(level))
    left = Formula(*op, std::move(left), parseLevel(level + 1));
  return left;
}

Formula Parser::parseOperand() {
  if (take("("))
    return parseUpTo(")");
  if (std::optional<Op> op = takeOperator(callLevel)) {
    require(take("("), "'('");
    Formula left = parseUpTo(",");
    return {*op, std::move(left), parseUpTo(")")};
  }
  bool isSize = take("s");
  int64_t number = 0;
  auto [end, error] =
      std::from_chars(rest.data(), rest.data() + rest.size(), number);
  require(error == std::errc() && (!isSize || number >= 0),
          "a number or a size");
  rest.remove_prefix(end - rest.data());
  return isSize ? Formula::size(number) : Formula(number);
}

} // namespace

Formula::Formula(Op op, Formula left, const Formula &right)
    : steps(std::move(left.steps)) {
  std::optional<int64_t> first = constant(), second = right.constant();
  if (std::optional<int64_t> folded =
          first && second ? apply(op, *first, *second) : std::nullopt) {
    steps[0].number = *folded;
    return;
  }
  bool isSum = op == Op::Add || op == Op::Subtract;
  if ((isSum && second == 0) || (op == Op::Multiply && first == 0) ||
      ((op == Op::Multiply || op == Op::Divide) && second == 1))
    return;
  if ((op == Op::Add && first == 0) || (op == Op::Multiply && first == 1) ||
      (op == Op::Multiply && second == 0)) {
    steps = right.steps;
    return;
  }
  steps.insert(steps.end(), right.steps.begin(), right.steps.end());
  steps.push_back({op});
}

Formula Formula::size(int64_t number) {
  Formula formula;
  formula.steps[0] = {Op::Size, number};
  return formula;
}

Formula Formula::parse(std::string_view text) { return Parser(text).parse(); }

std::string Formula::str() const {
  std::vector<std::pair<std::string, int>> stack;
  auto popAbove = [&](int level) {
    auto [text, own] = std::move(stack.back());
    stack.pop_back();
    return own > level ? std::move(text) : concat("(", text, ")");
  };
  for (auto [op, number] : steps) {
    if (op == Op::Constant || op == Op::Size) {
      stack.emplace_back(concat(op == Op::Size ? "s" : "", number), callLevel);
      continue;
    }
    const Spelling &spelling = *std::ranges::find(spellings, op, &Spelling::op);
    bool isCall = spelling.level == callLevel;
    std::string right = popAbove(isCall ? -1 : spelling.level);
    std::string left = popAbove(isCall ? -1 : spelling.level - 1);
    if (isCall)
      left = concat(spelling.text, "(", left, ", ", right, ")");
    else
      left += concat(" ", spelling.text, " ", right);
    stack.emplace_back(std::move(left), spelling.level);
  }
  return stack[0].first;
}

std::optional<int64_t> Formula::constant() const {
  if (steps.size() == 1 && steps[0].op == Op::Constant)
    return steps[0].number;
  return std::nullopt;
}

int64_t Formula::evaluate(std::span<const int64_t> sizes) const {
  // The parser's limit on nesting, times its levels, bounds what can wait here.
  std::array<int64_t, (mostNesting + 1) * (callLevel + 1)> stack;
  // Marks a part that has no value. Behind a false &&, that does no harm.
  constexpr int64_t undefined = INT64_MIN;
  size_t top = 0;
  for (auto [op, number] : steps) {
    if (op == Op::Size && static_cast<size_t>(number) >= sizes.size())
      throwBadInput("there is no size s", number);
    if (op == Op::Constant || op == Op::Size) {
      stack.at(top++) = op == Op::Size ? sizes[number] : number;
      continue;
    }
    int64_t right = stack[--top], &left = stack[top - 1];
    if (left != undefined && (op != Op::Both || left != 0))
      left = right == undefined ? undefined
                                : apply(op, left, right).value_or(undefined);
  }
  if (stack[0] == undefined)
    throwBadInput("at these sizes, ", quote(str()),
                  " overflows or divides by less than 1");
  return stack[0];
}

} // namespace gemcut
