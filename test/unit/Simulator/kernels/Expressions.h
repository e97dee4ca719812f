// Expressions that are compiled both for the GPU and for the host, whose
// results must agree bit for bit. They are written to draw many instructions
// from LLVM.

#ifndef GEMCUT_TEST_SIMULATOR_KERNELS_EXPRESSIONS_H
#define GEMCUT_TEST_SIMULATOR_KERNELS_EXPRESSIONS_H

#include <stdint.h>

#ifdef __AMDGCN__
#define EXPRESSIONS [[gnu::always_inline]] inline void
#else
#define EXPRESSIONS inline void
#endif

namespace expressions {

using U8 = uint8_t;
using I8 = int8_t;
using U16 = uint16_t;
using I16 = int16_t;
using U32 = uint32_t;
using I32 = int32_t;
using U64 = uint64_t;
using I64 = int64_t;
using Half = _Float16;
using U8x4 [[gnu::vector_size(4)]] = U8;
using U16x2 [[gnu::vector_size(4)]] = U16;
using I16x2 [[gnu::vector_size(4)]] = I16;
using Halfx2 [[gnu::vector_size(4)]] = Half;
using Floatx2 [[gnu::vector_size(8)]] = float;
using U32x16 [[gnu::vector_size(64)]] = U32;

struct Input {
  U64 integers[3];
  double doubles[3];
  float floats[4];
  Half halves[4];
};

constexpr unsigned maxResults = 48;

template <typename To, typename From>
To as(From value) {
  return __builtin_bit_cast(To, value);
}

struct Output {
  U64 *next;

  template <typename T>
  [[gnu::always_inline]] void put(T value) {
    if constexpr (__is_integral(T))
      *next++ = +value;
    else if (__builtin_isnan(value))
      *next++ = 1;
    else if constexpr (sizeof(T) == 2)
      *next++ = as<U16>(value);
    else if constexpr (sizeof(T) == 4)
      *next++ = as<U32>(value);
    else
      *next++ = as<U64>(value);
  }
  template <typename... Values>
  [[gnu::always_inline]] void operator()(Values... values) {
    (put(values), ...);
  }
};

template <typename T>
T least(T a, T b) {
  return a < b ? a : b;
}
template <typename T>
T most(T a, T b) {
  return a > b ? a : b;
}

template <typename U, typename I>
EXPRESSIONS integers(const Input &in, Output out) {
  using Wide = decltype(U() + 0U);
  constexpr unsigned bits = 8 * sizeof(U);
  U a = in.integers[0], b = in.integers[1], c = in.integers[2];
  I p = a, q = b, r = c;
  unsigned n = c % bits;
  out(U(a + b), U(a - b), U(Wide{a} * b), U(Wide{b} * c + a), U(7 - b),
      U(a * 1000U + 77));
  out(U(Wide{a} << n), U(a >> n), I(p >> n), I(p >> 3),
      U(a << 3 | a >> (bits - 3)));
  out(U(a & ~b), U(a | ~c), U(~(a ^ b)), U((a & b) | (~a & c)),
      U((a ^ c) & (b | c)));
  out(least(a, b), most(a, c), least(p, q), most(p, r), least(least(p, q), r),
      most(most(a, b), c), most<I>(least<I>(p, 100), -7), U(p < 0 ? -a : a));
  out(a < b, p<q, a <= c, p >= r, a == b, q != r, p> - 100, U(b > 100 ? a : c),
      U(c + (a < b)), U(c - (p > q)));
  out(U(a / 7), U(a % 56), I(p / 24), I(p % 5), U(a / U(b | 1)),
      I(p % I((b >> 1) | 1)));
  out(U(U(a + b) < a ? ~U{0} : a + b), U(a > c ? a - c : 0));
}

EXPRESSIONS indexing(const Input &in, Output out) {
  U32 a = in.integers[0], b = in.integers[1], c = in.integers[2];
  U64 wide = in.integers[2];
  out(a + b + c, (a << 4) + b, (b + c) << 2, a << 7 | c, (a & c) | b, a | b | c,
      (a ^ b) + c, a ^ b ^ c);
  out(U64{a} * b + wide, U64(I64{I32(a)} * I32(c)) + wide,
      U32(U64{b} * c >> 32), I32(I64{I32(a)} * I32(b) >> 32));
  out((a & 0xffffff) * (b >> 8) + c,
      U32(I32(a << 8) >> 8) * U32(I32(b) >> 8) + c, U64{a >> 8} * (c >> 9),
      I64{I32(a) >> 8} * (I32(c) >> 10), U32(U16(a)) * U16(c) + b,
      I16(a) * I16(b >> 16) + c);
  out(a >> 5 & 63, I32(a << 7) >> 20, b >> (c & 31) & ((1U << (a & 31)) - 1),
      ((1U << (a & 31)) - 1) << (b & 31));
  out(wide + (in.integers[0] << 3), wide - 0x12345678, wide + 0xfffffff0,
      I64(wide) < -100000, wide & 0xffff0000, U64(I64{I8(a)}) + wide);
  out(__builtin_popcount(a), __builtin_popcountll(wide),
      a ? __builtin_clz(a) : 32, b ? __builtin_ctz(b) : -1,
      wide ? __builtin_clzll(wide) : 64, wide ? __builtin_ctzll(wide) : 64,
      __builtin_bswap32(c), U32((U64{a} << 32 | b) >> (c & 31)), a & 64 ? b : c,
      c | 1U << (a & 31), b & ~0x40000U);
  out((a >> 24) + (b & 0xffff), U32(I8(a >> 8)) - U32(I16(b >> 16)),
      (a >> 16 & 255) == (b & 255), (a & 0xffff) | b << 16,
      a >> 16 | (c & 0xffff0000),
      (a >> 8 & 255) | (b & 0xff00ff00) | (c >> 24) << 16);
}

template <typename T>
T fused(T a, T b, T c) {
  if constexpr (sizeof(T) == 8)
    return __builtin_fma(a, b, c);
  else if constexpr (sizeof(T) == 4)
    return __builtin_fmaf(a, b, c);
  else
#ifdef __AMDGCN__
    return __builtin_fmaf16(a, b, c);
#else
    return T(double(a) * double(b) + double(c));
#endif
}

template <typename T>
EXPRESSIONS reals(T x, T y, T z, Output out) {
  out(T(x + y), T(x - z), T(y * z), T(T(2) - y), T(x * T(100)), T(x / y),
      fused(x, y, z), fused<T>(-x, T(1.75), z), fused<T>(x, z, T(33)),
      T(T(__builtin_fabs(x)) * -y));
  out(x<y, x >= z, x == y, !(y > z), !(x <= y), x != z,
          __builtin_islessgreater(float(x), float(z)),
          __builtin_isunordered(y, z), __builtin_isinf(x) != 0,
          __builtin_isnormal(y) != 0, x>
              T(0.5)
          ? y
          : T(-z));
  // Adding zero hides the sign of a zero, which fmin leaves open.
  out(T(T(__builtin_fmin(x, y)) + T(0)), T(T(__builtin_fmax(x, z)) + T(0)),
      T(T(__builtin_fmax(T(__builtin_fmax(x, y)), z)) + T(0)),
      T(T(__builtin_fmin(T(__builtin_fmax(T(x * z), 0)), 1)) + T(0)),
      T(T(__builtin_fmin(T(__builtin_fmax(T(y + z), -3)), 6)) + T(0)));
  out(T(__builtin_floor(x)), T(__builtin_ceil(y)), T(__builtin_trunc(z)),
      T(__builtin_rint(x)), T(__builtin_round(y)), T(__builtin_copysign(x, y)),
      T(__builtin_sqrt(z)));
}

inline U16 toBFloat(float value) {
  if (__builtin_isnan(value))
    return 1;
#ifdef __AMDGCN__
  return as<U16>(__bf16(value));
#else
  return (as<U32>(value) + 0x7fff + (as<U32>(value) >> 16 & 1)) >> 16;
#endif
}

EXPRESSIONS conversions(const Input &in, Output out) {
  U64 a = in.integers[0];
  float x = in.floats[0], y = in.floats[1];
  double d = in.doubles[0];
  Half h = in.halves[0], g = in.halves[1];
  out(float(h), float(g), Half(x), Half(d), double(y), float(d),
      toBFloat(x) | U32{toBFloat(y)} << 16);
  out(float(U32(a)), float(I32(a)), float(a), float(I64(a)), double(I32(a)),
      double(U32(a)), double(I64(a)), Half(I16(a)), Half(U16(a)), float(U8(a)),
      float(U8(a >> 8)), float(U8(a >> 16)), float(U8(a >> 24)),
      float(I8(a >> 8)));
  out(__builtin_fabsf(x) < 2e9F ? I32(x) : 0, x >= 0 && x < 4e9F ? U32(x) : 0,
      __builtin_fabsf(y) < 1e18F ? I64(y) : 0,
      __builtin_fabs(d) < 2e9 ? I32(d) : 0, d >= 0 && d < 1e19 ? U64(d) : 0,
      h > Half(-999) && h < Half(999) ? I16(h) : 0);
  out(fused(float(h), float(g), y), fused(x, -float(in.halves[3]), float(g)),
      Half(fused(float(h), x, y)), __builtin_ldexpf(x, I8(a)));
}

/// IEEE 754's maximum, which passes a NaN on and puts -0 below +0.
template <typename T>
T maximum(T a, T b) {
#ifdef __AMDGCN__
  return __builtin_elementwise_maximum(a, b);
#else
  return __builtin_isunordered(a, b) ? a + b
         : a == b                    ? (__builtin_signbit(a) ? b : a)
                                     : most(a, b);
#endif
}

template <typename T>
T minimum(T a, T b) {
#ifdef __AMDGCN__
  return __builtin_elementwise_minimum(a, b);
#else
  return -maximum<T>(-a, -b);
#endif
}

template <typename T>
EXPRESSIONS extremes(T x, T y, T z, Output out) {
  out(maximum(x, y), minimum(y, z), maximum(maximum(x, y), z),
      minimum(minimum(x, y), z),
      maximum<T>(__builtin_fabs(x), __builtin_fabs(z)),
      minimum<T>(maximum<T>(x, -448), 448), maximum<T>(minimum(x, z), y),
      maximum<T>(y, 0));
}

/// Widens and narrows small floats by their bits, as on a chip without them.
EXPRESSIONS narrowFloats(const Input &in, Output out) {
  U32 a = in.integers[0], b = in.integers[1];
  for (unsigned i = 0; i < 4; ++i) {
    U32 byte = a >> 8 * i & 255, six = (U64{b} << 32 | a) >> (18 + 6 * i) & 63;
    U16 half = U16(byte << 8 & 0x8000) | U16((byte & 127) << 7);
    out(as<float>((byte & 128) << 24 | (byte & 127) << 20) * 0x1p120F,
        as<float>((six & 32) << 26 | (six & 31) << 20) * 0x1p126F,
        Half(as<Half>((byte & 127) == 127 ? U16(0x7e00) : half) * Half(256)),
        float(as<Half>(U16(byte << 8))));
  }
  U32 packed = 0;
  for (unsigned i = 0; i < 4; ++i) {
    float value = __builtin_isnan(in.floats[i]) ? 1 : in.floats[i];
    auto bits = as<U32>(value * 0x1p-120F);
    U32 code = (bits + 0x7ffff + (bits >> 20 & 1)) >> 20 & 127;
    packed |= (code | (bits >> 24 & 128)) << 8 * i;
  }
  auto pairs = as<U16x2>(b & 0x000f000f);
  auto wide = as<Halfx2>((pairs & 8) << 12 | (pairs & 7) << 9) * Half(16384);
  out(packed, wide[0], wide[1], 1 / in.floats[0], 1 / in.doubles[0],
      1 / __builtin_sqrtf(in.floats[1]), 1 / __builtin_sqrt(in.doubles[1]));
}

EXPRESSIONS packed(const Input &in, Output out) {
  auto a = as<U16x2>(U32(in.integers[0])), b = as<U16x2>(U32(in.integers[1])),
       c = as<U16x2>(U32(in.integers[2]));
  auto p = as<I16x2>(a), q = as<I16x2>(b);
  out(as<U32>(a + b), as<U32>(a - 3), as<U32>(a * b + c), as<U32>(b * c),
      as<U32>(a << (c & 15)), as<U32>(b >> 3), as<U32>(p >> 5),
      as<U32>(p < q ? p : q), as<U32>(a > c ? a : c),
      as<U32>(U16x2{a[1], a[0]} + U16x2{c[1], c[1]}));
  auto u = as<U8x4>(a), v = as<U8x4>(b);
  out(as<U32>(u + v), as<U32>(u * v), as<U32>(U8x4{v[3], u[0], 0, u[2]}));

  Halfx2 h{in.halves[0], in.halves[1]}, g{in.halves[2], in.halves[3]};
  for (Halfx2 r : (Halfx2[]){
           h + g, h * Halfx2{g[1], g[0]}, Half(2) - g,
           Halfx2{Half(in.floats[0]), Half(in.floats[1])} * h,
           Halfx2{fused(h[0], g[0], g[1]), fused<Half>(h[1], -g[1], g[1])}})
    out(r[0], r[1]);
  Floatx2 x{in.floats[0], in.floats[1]}, y{in.floats[2], in.floats[3]};
  for (Floatx2 r :
       (Floatx2[]){x + y, x * Floatx2{y[1], y[0]}, 2.0F - y, x * 3.0F,
                   Floatx2{x[1], y[0]} * y,
                   Floatx2{fused(x[0], y[0], y[1]), fused(x[1], -y[1], y[1])}})
    out(r[0], r[1]);
}

[[gnu::noinline]] inline U32 greatestCommonDivisor(U32 a, U32 b) {
  while (b != 0) {
    U32 rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

EXPRESSIONS control(const Input &in, Output out) {
  U32 a = in.integers[0], b = in.integers[1], c = in.integers[2];
  U32 steps = 0;
  for (U32 n = a % 1000 + 1; n != 1 && steps < b % 64; ++steps)
    n = n % 2 ? 3 * n + 1 : n / 2;
  switch (c % 5) {
  case 0:
    steps += a / (b | 1);
    break;
  case 3:
    steps ^= greatestCommonDivisor(a, b);
    break;
  default:
    steps *= 3;
  }
  static constexpr U16 table[] = {3, 1, 4, 15, 9, 26, 5, 35, 8, 97, 93, 2, 38};
  // Too large for registers, so it lives in scratch.
  volatile U16 spilled[100];
  for (U32 i = 0; i < 100; ++i)
    spilled[i] = a * i;
  U32x16 indexed =
      a * U32x16{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
  indexed[b % 16] = c;
  out(steps, table[c % 13], U16(spilled[b % 100]), U32(indexed[c % 16]));
}

} // namespace expressions

/// Calls X(name, statement) for each group; the statement uses `in` and `out`.
#define FOR_EACH_EXPRESSION_GROUP(X)                                           \
  X(integers8, (integers<U8, I8>(in, out)))                                    \
  X(integers16, (integers<U16, I16>(in, out)))                                 \
  X(integers32, (integers<U32, I32>(in, out)))                                 \
  X(integers64, (integers<U64, I64>(in, out)))                                 \
  X(indexes, indexing(in, out))                                                \
  X(halves, reals(in.halves[0], in.halves[1], in.halves[2], out))              \
  X(floats, reals(in.floats[0], in.floats[1], in.floats[2], out))              \
  X(doubles, reals(in.doubles[0], in.doubles[1], in.doubles[2], out))          \
  X(casts, conversions(in, out))                                               \
  X(floatExtremes, extremes(in.floats[0], in.floats[1], in.floats[2], out))    \
  X(doubleExtremes,                                                            \
    extremes(in.doubles[0], in.doubles[1], in.doubles[2], out))                \
  X(narrow, narrowFloats(in, out))                                             \
  X(pairs, packed(in, out))                                                    \
  X(branches, control(in, out))

#endif // GEMCUT_TEST_SIMULATOR_KERNELS_EXPRESSIONS_H
