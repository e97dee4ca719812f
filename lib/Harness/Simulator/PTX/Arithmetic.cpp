// Instructions that compute a register from registers.

#include "Machine.h"

#include <cmath>

namespace gemcut::ptx {

double Type::decode(uint64_t value) const {
  if (isInteger())
    return kind == Signed
               ? static_cast<double>(static_cast<int64_t>(extend(value)))
               : static_cast<double>(extend(value));
  if (bits == 64)
    return std::bit_cast<double>(value);
  auto word = static_cast<uint32_t>(value);
  if (kind == E5M2)
    return Type{Float, 16}.decode(word << 8);
  if (kind == E4M3)
    return (word & 0x7f) == 0x7f ? std::nan("")
                                 : std::bit_cast<float>((word & 0x80) << 24 |
                                                        (word & 0x7f) << 20) *
                                       0x1p120;
  if (kind == BFloat)
    return std::bit_cast<float>(word << 16);
  if (bits == 32)
    return std::bit_cast<float>(kind == TFloat ? word & ~0x1fffU : word);
  uint32_t moved = (word & 0x8000) << 16 | (word & 0x7fff) << 13;
  return (word & 0x7c00) == 0x7c00 ? std::bit_cast<float>(moved | 0x7f800000)
                                   : std::bit_cast<float>(moved) * 0x1p112;
}

uint64_t Type::encode(double value) const {
  if (bits == 64)
    return std::bit_cast<uint64_t>(value);
  if (kind == TFloat && std::isfinite(value) && value != 0) {
    // Eleven digits, with the exponents of f32.
    int last = std::max(std::ilogb(value), -126) - 10;
    value = std::ldexp(std::nearbyint(std::ldexp(value, -last)), last);
  }
  if (bits == 32)
    return std::bit_cast<uint32_t>(static_cast<float>(value));
  uint32_t sign = 1U << (bits - 1);
  if (std::isnan(value))
    return sign - 1;
  int fraction = kind == BFloat ? 7 : kind == E4M3 ? 3 : bits - 6;
  int least = 2 - (1 << (bits - 2 - fraction));
  int exponent = std::clamp(std::ilogb(value), least, 2 - least);
  double magnitude =
      std::nearbyint(std::ldexp(std::abs(value), fraction - exponent)) +
      ((exponent - least) << fraction);
  uint32_t infinity = (sign - 1) >> fraction << fraction;
  double highest = kind == E4M3 ? 0x7e : infinity - (kind == E5M2);
  return (std::signbit(value) ? sign : 0) |
         static_cast<uint64_t>(std::min(magnitude, highest));
}

namespace {

using U = uint64_t;
using S = int64_t;

/// Applies `function` to the bits of up to three sources.
template <typename Function>
Action lanewise(const Instruction &op, Function function) {
  auto source = [&](size_t i) {
    return op.reg(std::min(i, op.operands.size() - 1));
  };
  return [function, d = op.reg(0), a = source(1), b = source(2),
          c = source(3)](Warp &warp, Mask lanes) {
    U *to = warp[d], *x = warp[a], *y = warp[b], *z = warp[c];
    forLanes(lanes, [&](int i) { to[i] = function(x[i], y[i], z[i]); });
    return true;
  };
}

/// Bits above a register's width are arbitrary, so each reader extends.
#define INTEGER(expression)                                                    \
  lanewise(op, [=](U rawA, U rawB, [[maybe_unused]] U c) -> U {                \
    [[maybe_unused]] U a = type.extend(rawA), b = type.extend(rawB);           \
    [[maybe_unused]] U count = static_cast<uint32_t>(rawB);                    \
    return expression;                                                         \
  })

U permuteBytes(U a, U b, U selectors) {
  U bytes = b << 32 | a, result = 0;
  for (int i = 0; i < 4; ++i, selectors >>= 4) {
    U byte = bytes >> 8 * (selectors & 7) & 0xff;
    result |= (selectors & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

U shiftRight(Type type, U value, U count) {
  if (type.kind == Type::Signed)
    return static_cast<S>(value) >> std::min<U>(count, 63);
  return count < 64 ? value >> count : 0;
}

__int128 widen(Type type, U value) {
  return type.kind == Type::Signed ? __int128{static_cast<S>(value)} : value;
}

U divide(Type type, U a, U b) {
  return b == 0 ? ~U{0} : static_cast<U>(widen(type, a) / widen(type, b));
}

Action insertField(const Instruction &op) {
  return [&op](Warp &warp, Mask lanes) {
    forLanes(lanes, [&](int lane) {
      U at = std::min<U>(warp[op.reg(3)][lane] & 0xff, 32);
      U length = std::min<U>(warp[op.reg(4)][lane] & 0xff, 32);
      U mask = ((U{1} << length) - 1) << at;
      warp[op.reg(0)][lane] = (warp[op.reg(1)][lane] << at & mask) |
                              (warp[op.reg(2)][lane] & ~mask);
    });
    return true;
  };
}

/// Each result bit is the entry of a truth table that three bits select.
Action lookUpBits(const Instruction &op) {
  return [&op](Warp &warp, Mask lanes) {
    forLanes(lanes, [&](int lane) {
      U result = 0;
      for (int entry = 0; entry < 8; ++entry) {
        U matches = warp[op.reg(4)][lane] >> entry & 1 ? 0xffffffff : 0;
        for (int input = 1; input <= 3; ++input) {
          U bits = warp[op.reg(input)][lane];
          matches &= entry >> (3 - input) & 1 ? bits : ~bits;
        }
        result |= matches;
      }
      warp[op.reg(0)][lane] = result;
    });
    return true;
  };
}

/// On both halves of an s16x2 or a u16x2.
Action pairOperation(const Instruction &op, Type type) {
  bool adds = op.is("add"), takesLess = op.is("min");
  if (op.has("relu") || !(adds || takesLess || op.is("max")))
    return {};
  return lanewise(op, [=](U x, U y, U) {
    U pair = 0;
    for (int at : {0, 16}) {
      U a = type.extend(x >> at), b = type.extend(y >> at);
      U chosen = (widen(type, a) < widen(type, b)) == takesLess ? a : b;
      pair |= ((adds ? a + b : chosen) & 0xffff) << at;
    }
    return pair;
  });
}

Action integerOperation(const Instruction &op, Type type) {
  // clang-format off
  if (op.has("sat") || op.has("cc")) return {};
  if (op.is("add")) return INTEGER(a + b);
  if (op.is("sub")) return INTEGER(a - b);
  if (op.is("neg")) return INTEGER(-a);
  if (op.is("abs")) return INTEGER(static_cast<S>(a) < 0 ? -a : a);
  if (op.is("mul.lo") || op.is("mul.wide")) return INTEGER(a * b);
  if (op.is("mad.lo") || op.is("mad.wide")) return INTEGER(a * b + c);
  if (op.is("mul.hi"))
    return INTEGER(static_cast<unsigned __int128>(widen(type, a)) *
                   widen(type, b) >> type.bits);
  if (op.is("div")) return INTEGER(divide(type, a, b));
  if (op.is("rem")) return INTEGER(a - divide(type, a, b) * b);
  if (op.is("min")) return INTEGER(widen(type, a) < widen(type, b) ? a : b);
  if (op.is("max")) return INTEGER(widen(type, a) > widen(type, b) ? a : b);
  if (op.is("and")) return INTEGER(a & b);
  if (op.is("or")) return INTEGER(a | b);
  if (op.is("xor")) return INTEGER(a ^ b);
  if (op.is("not")) return INTEGER(~a);
  if (op.is("shl")) return INTEGER(count < 64 ? a << count : 0);
  if (op.is("shr")) return INTEGER(shiftRight(type, a, count));
  if (op.is("shf.l.wrap")) return INTEGER((b << 32 | a) << (c & 31) >> 32);
  if (op.is("shf.r.wrap")) return INTEGER((b << 32 | a) >> (c & 31));
  if (op.is("prmt") && op.words.size() == 2)
    return INTEGER(permuteBytes(a, b, c));
  if (op.is("bfe"))
    return INTEGER((c & 0xff) == 0 ? 0 :
                   (Type{type.kind, std::min<int>(c & 0xff, 64)})
                       .extend(shiftRight(type, a, count & 0xff)));
  if (op.is("bfi") && type.bits == 32) return insertField(op);
  if (op.is("lop3.b32")) return lookUpBits(op);
  if (op.is("mapa"))
    return INTEGER((a & ((1 << rankShift) - 1)) | count << rankShift);
  // clang-format on
  if (op.is("cvta")) {
    U window = op.has("global")  ? 0
               : op.has("param") ? parameterWindow
                                 : sharedWindow;
    window = op.has("to") ? -window : window;
    return INTEGER(a + window);
  }
  return {};
}

/// Applies `function` to floats. Those of 16 bits, alone or in pairs, are
/// computed in f64.
template <typename Real, typename Function>
Action realwise(const Instruction &op, Function function) {
  using Bits = std::conditional_t<sizeof(Real) == 4, uint32_t, U>;
  if (Type type = op.types[0]; type.bits == 16)
    return lanewise(op, [=](U a, U b, U c) {
      U result = 0;
      for (int at = 0; at < 16 * type.count; at += 16)
        result |=
            type.encode(function(type.decode(a >> at), type.decode(b >> at),
                                 type.decode(c >> at)))
            << at;
      return result;
    });
  return lanewise(op, [=](U a, U b, U c) -> U {
    auto real = [](U raw) {
      return std::bit_cast<Real>(static_cast<Bits>(raw));
    };
    return std::bit_cast<Bits>(function(real(a), real(b), real(c)));
  });
}

#define REAL(expression)                                                       \
  realwise<Real>(op,                                                           \
                 [](Real a, [[maybe_unused]] Real b,                           \
                    [[maybe_unused]] Real c) -> Real { return expression; })

/// The neighbour of `exact` that is further from it, so that nothing passes
/// here which needs an approximation to be correctly rounded.
float approximate(double exact) {
  auto nearest = static_cast<float>(exact);
  if (nearest == exact || !std::isnormal(nearest))
    return nearest;
  return std::nextafter(nearest, exact > nearest ? HUGE_VALF : -HUGE_VALF);
}

Action approximation(const Instruction &op) {
  using Function = double (*)(double);
  static const std::map<std::string, Function> functions = {
      {"ex2", [](double x) { return std::exp2(x); }},
      {"rcp", [](double x) { return 1 / x; }},
      {"sqrt", [](double x) { return std::sqrt(x); }},
      {"rsqrt", [](double x) { return 1 / std::sqrt(x); }}};
  if (!functions.contains(op.name()))
    return {};
  auto flush = [flushes = op.has("ftz")](float x) {
    return flushes && std::abs(x) < 0x1p-126F ? std::copysign(0.0F, x) : x;
  };
  return lanewise(op, [=, function = functions.at(op.name())](U a, U, U) {
    float x = flush(std::bit_cast<float>(static_cast<uint32_t>(a)));
    return std::bit_cast<uint32_t>(flush(approximate(function(x))));
  });
}

/// The larger of two numbers, of which +0 is larger than -0.
template <typename Real>
Real larger(Real a, Real b) {
  return a == b && std::signbit(a) ? b : a == b ? a : std::fmax(a, b);
}

template <typename Real>
Action realOperation(const Instruction &op) {
  // clang-format off
  if (op.words.size() != (op.has("rn") || op.has("NaN") ? 3 : 2)) return {};
  if (op.is("min.NaN")) return REAL(std::isunordered(a, b) ? a + b : -larger(-a, -b));
  if (op.is("max.NaN")) return REAL(std::isunordered(a, b) ? a + b : larger(a, b));
  if (op.is("add")) return REAL(a + b);
  if (op.is("sub")) return REAL(a - b);
  if (op.is("mul")) return REAL(a * b);
  if (op.is("div")) return REAL(a / b);
  if (op.is("rcp")) return REAL(1 / a);
  if (op.is("sqrt")) return REAL(std::sqrt(a));
  if (op.is("fma")) return REAL(std::fma(a, b, c));
  if (op.is("neg")) return REAL(-a);
  if (op.is("abs")) return REAL(std::abs(a));
  if (op.is("copysign")) return REAL(std::copysign(b, a));
  if (op.is("min")) return REAL(-larger(-a, -b));
  if (op.is("max")) return REAL(larger(a, b));
  // clang-format on
  return {};
}

Action compare(const Instruction &op, Type type) {
  // The outcomes that make each test true: less, equal, greater, unordered.
  static const std::map<std::string, U> tests = {
      {"lt", 1},   {"eq", 2},   {"le", 3},   {"gt", 4},  {"ne", 5},
      {"ge", 6},   {"num", 7},  {"nan", 8},  {"ltu", 9}, {"equ", 10},
      {"leu", 11}, {"gtu", 12}, {"neu", 13}, {"geu", 14}};
  if (op.words.size() != 3 || !tests.contains(op.words[1]))
    return {};
  auto holds = [outcomes = tests.at(op.words[1])](auto a, auto b) {
    return outcomes >> (a < b ? 0 : a == b ? 1 : a > b ? 2 : 3) & 1;
  };
  if (type.isInteger())
    return INTEGER(holds(widen(type, a), widen(type, b)));
  // A pair of halves sets a pair of predicates.
  std::vector<int> to = op.operands.at(0).list;
  if (std::ssize(to) != type.count)
    return {};
  return [=, a = op.reg(1), b = op.reg(2)](Warp &warp, Mask lanes) {
    for (size_t i = 0; i < to.size(); ++i)
      forLanes(lanes, [&](int lane) {
        warp[to[i]][lane] = holds(type.decode(warp[a][lane] >> 16 * i),
                                  type.decode(warp[b][lane] >> 16 * i));
      });
    return true;
  };
}

Action convert(const Instruction &op) {
  Type to = op.types.at(0), type = op.types.at(1);
  bool truncates = op.has("rzi"), floors = op.has("rmi"), ceils = op.has("rpi");
  bool toWhole = truncates || floors || ceils || op.has("rni");
  bool saturates = !to.isInteger() && to.bits == 8;
  if (op.words.size() != (toWhole || op.has("rn") ? 4U : 3U) + saturates ||
      saturates != op.has("satfinite"))
    return {};
  if (to.isInteger() && type.isInteger())
    return INTEGER(to.extend(a));
  return lanewise(op, [=](U a, U b, U) -> U {
    double value = type.decode(a);
    if (toWhole)
      value = truncates ? std::trunc(value)
              : floors  ? std::floor(value)
              : ceils   ? std::ceil(value)
                        : std::nearbyint(value);
    if (type.count == 2)
      return to.encode(type.decode(a >> type.bits)) << to.bits |
             to.encode(value);
    if (to.count == 2)
      return to.encode(value) << to.bits | to.encode(type.decode(b));
    if (!to.isInteger())
      return to.encode(value);
    bool isSigned = to.kind == Type::Signed;
    __int128 limit = __int128{1} << (to.bits - isSigned);
    auto whole = static_cast<__int128>(
        std::isnan(value) ? 0 : std::clamp(value, -0x1p64, 0x1p64));
    return std::clamp(whole, isSigned ? -limit : 0, limit - 1);
  });
}

/// A move that may pack or unpack a vector.
Action move(const Instruction &op, Type type) {
  const std::vector<int> &to = op.operands.at(0).list;
  const std::vector<int> &from = op.operands.at(1).list;
  if (to.size() == 1 && from.size() == 1)
    return lanewise(op, [](U a, U, U) { return a; });
  Type part = {Type::Unsigned, type.bits / static_cast<int>(from.size())};
  return [=](Warp &warp, Mask lanes) {
    forLanes(lanes, [&](int lane) {
      U whole = 0;
      for (size_t i = 0; i < from.size(); ++i)
        whole |= part.extend(warp[from[i]][lane]) << i * part.bits;
      for (size_t i = 0; i < to.size(); ++i)
        warp[to[i]][lane] = whole >> i * type.bits / to.size();
    });
    return true;
  };
}

} // namespace

Action decodeArithmetic(Instruction &op) {
  if (op.types.empty())
    return {};
  Type type = op.types[0];
  if (op.is("mov"))
    return move(op, type);
  if (op.is("selp"))
    return lanewise(op, [](U a, U b, U c) { return c & 1 ? a : b; });
  if (op.is("setp"))
    return compare(op, type);
  if (op.is("cvt"))
    return convert(op);
  if (type.isInteger())
    return type.count == 2 ? pairOperation(op, type)
                           : integerOperation(op, type);
  if (type.bits == 16 && op.is("neg"))
    return lanewise(op, [](U a, U, U) { return a ^ 0x80008000; });
  if (type.bits == 32)
    return op.has("approx") ? approximation(op) : realOperation<float>(op);
  return realOperation<double>(op);
}

} // namespace gemcut::ptx
