// Runs MFMA and WMMA instructions: widens A and B to the type of the sums, then
// adds their products in order of k, on the host's vectors.

#include "MatrixLayout.h"
#include "Translator.h"

#include <cmath>

namespace gemcut::sim {
namespace {

/// Room for the places of any one operand: 32 registers of 64 lanes.
constexpr size_t operandBytes = 32 * maxLanes * 4;

using Unpack = void (*)(const uint32_t *registers, unsigned count, size_t lanes,
                        void *places);
using Pack = void (*)(const void *places, unsigned count, size_t lanes,
                      uint32_t *registers);
using Multiply = void (*)(const MatrixLayout &, const void *a, const void *b,
                          void *d);

GEMCUT_INLINE float fromHalf(uint32_t bits) {
  return float(std::bit_cast<Half>(uint16_t(bits)));
}
GEMCUT_INLINE float fromBFloat(uint32_t bits) {
  return float(BFloat{uint16_t(bits)});
}
GEMCUT_INLINE float fromNormalHalf(uint32_t bits) {
  return fromHalf(bits & 0x7c00 ? bits : bits & 0x8000);
}
GEMCUT_INLINE float fromNormalBFloat(uint32_t bits) {
  return fromBFloat(bits & 0x7f80 ? bits : bits & 0x8000);
}
GEMCUT_INLINE float fromXf32(uint32_t bits) {
  auto value = std::bit_cast<float>(bits);
  return isNan(value) ? value : std::bit_cast<float>(bits & 0xffffe000);
}
GEMCUT_INLINE int32_t fromSignedByte(uint32_t bits) {
  return int32_t(bits << 24) >> 24;
}
GEMCUT_INLINE uint32_t fromUnsignedByte(uint32_t bits) { return bits & 0xff; }
GEMCUT_INLINE uint32_t fromDword(uint32_t bits) { return bits; }

template <unsigned Items, auto Widen>
GEMCUT_INLINE void unpack(const uint32_t *registers, unsigned count,
                          size_t lanes, void *places) {
  auto *to = static_cast<decltype(Widen(0)) *>(places);
  for (; count > 0; --count, registers += lanes, to += Items * lanes)
    forLanes(lanes, 0, [=](size_t lane, bool) {
      uint32_t bits = registers[lane];
#pragma GCC unroll 4
      for (unsigned item = 0; item < Items; ++item)
        to[item * lanes + lane] = Widen(bits >> item * (32 / Items));
    });
}

GEMCUT_INLINE void unpackDoubles(const uint32_t *registers, unsigned count,
                                 size_t lanes, void *places) {
  auto *to = static_cast<double *>(places);
  for (; count > 1; count -= 2, registers += 2 * lanes, to += lanes)
    forLanes(lanes, 0, [=](size_t lane, bool) {
      to[lane] = loadLane<double>(registers, lane, lanes);
    });
}

GEMCUT_INLINE void packDoubles(const void *places, unsigned count, size_t lanes,
                               uint32_t *registers) {
  const auto *from = static_cast<const double *>(places);
  for (; count > 1; count -= 2, registers += 2 * lanes, from += lanes)
    forLanes(lanes, 0, [=](size_t lane, bool) {
      storeLane(registers, lane, lanes, from[lane]);
    });
}

template <typename T>
GEMCUT_INLINE void packHalves(const void *places, unsigned count, size_t lanes,
                              uint32_t *registers) {
  auto narrow = [](float value) -> uint32_t {
    if constexpr (std::is_same_v<T, Half>)
      return std::bit_cast<uint16_t>(Half(value));
    else
      return BFloat::from(value).bits;
  };
  const auto *from = static_cast<const float *>(places);
  for (; count > 0; --count, registers += lanes, from += 2 * lanes)
    forLanes(lanes, 0, [=](size_t lane, bool) {
      registers[lane] = narrow(from[lane]) | narrow(from[lanes + lane]) << 16;
    });
}

/// Without `Fused`, the host may round each product. That changes nothing when
/// products are exact, and spares a host without FMA a call to its math
/// library.
template <typename T, unsigned Columns, bool Fused>
GEMCUT_INLINE void multiply(const MatrixLayout &layout, const void *a,
                            const void *b, void *d) {
#ifdef __clang__
#pragma clang fp contract(fast)
#endif
  using Row [[gnu::vector_size(Columns * sizeof(T))]] = T;
  constexpr unsigned height = MatrixLayout::tileRows;
  std::span<const uint16_t> steps = layout.steps;
  for (const MatrixLayout::Tile &tile : layout.tiles) {
    Row sums[height];
#pragma GCC unroll 4
    for (unsigned i = 0; i < height; ++i)
      std::memcpy(&sums[i], static_cast<const T *>(d) + tile.rows[i],
                  sizeof(Row));
    const T *aRows = static_cast<const T *>(a) + tile.aLane;
    const T *bColumns = static_cast<const T *>(b) + tile.bLane;
#pragma GCC unroll 2
    for (size_t step : steps) {
      Row right;
      std::memcpy(&right, bColumns + step, sizeof right);
#pragma GCC unroll 4
      for (unsigned i = 0; i < height; ++i) {
        T left = aRows[step + i];
        if constexpr (Fused) {
#pragma GCC unroll 16
          for (unsigned j = 0; j < Columns; ++j)
            sums[i][j] = std::fma(left, T(right[j]), T(sums[i][j]));
        } else {
          sums[i] += left * right;
        }
      }
    }
#pragma GCC unroll 4
    for (unsigned i = 0; i < height; ++i)
      std::memcpy(static_cast<T *>(d) + tile.rows[i], &sums[i], sizeof(Row));
  }
}

struct MatrixOp {
  MatrixLayout layout;
  Unpack unpackA, unpackB, unpackC;
  Multiply multiply;
  /// Null if sums are computed in the registers themselves.
  Pack packD;
  bool inputsRepeat;
};

void checkRepeated(const Wave &wave, Operand operand, const char *name) {
  using Quad [[gnu::vector_size(16)]] = uint32_t;
  const auto *quads = reinterpret_cast<const Quad *>(wave.row(operand));
  Quad difference = {};
  for (unsigned i = 0; i < operand.dwords; ++i, quads += 8)
    difference |= (quads[0] ^ quads[4]) | (quads[1] ^ quads[5]) |
                  (quads[2] ^ quads[6]) | (quads[3] ^ quads[7]);
  if (difference[0] | difference[1] | difference[2] | difference[3])
    throw Trap(std::string("lanes 16 to 31 of matrix ") + name +
               " do not repeat lanes 0 to 15");
}

void runMatrix(Wave &wave, const Op &op) {
  const auto &matrix = *static_cast<const MatrixOp *>(op.table);
  alignas(64) std::byte a[operandBytes], b[operandBytes], sums[operandBytes];
  wave.spreadTaint();
  if (matrix.inputsRepeat && !wave.tainted) {
    checkRepeated(wave, op.sources[0], "A");
    checkRepeated(wave, op.sources[1], "B");
  }
  matrix.unpackA(wave.row(op.sources[0]), op.sources[0].dwords, wave.lanes, a);
  matrix.unpackB(wave.row(op.sources[1]), op.sources[1].dwords, wave.lanes, b);

  Operand addend = op.sources[2];
  uint32_t *d = wave.row(op.result);
  size_t dwords = op.result.dwords * wave.lanes;
  if (addend.kind == Operand::Scalar) {
    for (unsigned i = 0; i < op.result.dwords; ++i)
      std::fill_n(d + i * wave.lanes, wave.lanes,
                  wave.scalars[addend.at + i % addend.dwords]);
  } else if (addend.at != op.result.at) {
    std::memmove(d, wave.row(addend), dwords * sizeof *d);
  }
  if (!matrix.packD) {
    matrix.multiply(matrix.layout, a, b, d);
    return;
  }
  matrix.unpackC(d, op.result.dwords, wave.lanes, sums);
  matrix.multiply(matrix.layout, a, b, sums);
  matrix.packD(sums, op.result.dwords, wave.lanes, d);
}

Clones<Unpack> unpackerOf(MatrixType type, bool flushes, bool isSigned) {
  switch (type) {
  case MatrixType::F16:
    return flushes ? clonesOf<unpack<2, fromNormalHalf>>
                   : clonesOf<unpack<2, fromHalf>>;
  case MatrixType::BF16:
    return flushes ? clonesOf<unpack<2, fromNormalBFloat>>
                   : clonesOf<unpack<2, fromBFloat>>;
  case MatrixType::I8:
    return isSigned ? clonesOf<unpack<4, fromSignedByte>>
                    : clonesOf<unpack<4, fromUnsignedByte>>;
  case MatrixType::XF32:
    return clonesOf<unpack<1, fromXf32>>;
  case MatrixType::F64:
    return clonesOf<unpackDoubles>;
  default:
    return clonesOf<unpack<1, fromDword>>;
  }
}

template <unsigned Columns>
Clones<Multiply> multiplierOf(MatrixType input) {
  if (input == MatrixType::I8)
    return clonesOf<multiply<uint32_t, Columns, false>>;
  if (input == MatrixType::F32)
    return clonesOf<multiply<float, Columns, true>>;
  return clonesOf<multiply<float, Columns, false>>;
}

MatrixOp buildMatrixOp(const Translator &t, const MatrixShape &shape,
                       unsigned signs, bool highHalves) {
  Family family = t.chip.family;
  bool flushes = family == Family::Cdna2;
  MatrixOp op{layOut(shape, family, highHalves)};
  op.unpackA = unpackerOf(shape.input, flushes, signs & 1)[t.host];
  op.unpackB = unpackerOf(shape.input, flushes, signs & 2)[t.host];
  op.unpackC = unpackerOf(shape.sum, false, true)[t.host];
  op.multiply = (shape.size == 4 ? multiplierOf<4>(shape.input)
                                 : multiplierOf<16>(shape.input))[t.host];
  op.inputsRepeat = family == Family::Rdna3;
  if (shape.sum == MatrixType::F64) {
    op.multiply = clonesOf<multiply<double, 16, true>>[t.host];
    op.packD = clonesOf<packDoubles>[t.host];
  } else if (shape.sum == MatrixType::F16) {
    op.packD = clonesOf<packHalves<Half>>[t.host];
  } else if (shape.sum == MatrixType::BF16) {
    op.packD = clonesOf<packHalves<BFloat>>[t.host];
  }
  return op;
}

} // namespace

bool translateMatrix(Translator &t, Statement &statement) {
  std::optional<MatrixShape> shape = parseMatrixShape(statement.mnemonic);
  if (!shape)
    return false;
  if (t.chip.isRdna() && t.lanes != 32)
    throw Unsupported("WMMA is simulated only in waves of 32 lanes");
  Operand d = t.vectorRegisters(statement.operand(0));
  Operand a = t.vectorRegisters(statement.operand(1));
  Operand b = t.vectorRegisters(statement.operand(2));
  const Token &addend = statement.operand(3);
  if (!addend.isVector() && bytesOf(shape->sum) == 2 &&
      (addend.integer || addend.real != 0))
    throw Unsupported(
        "a constant addend of 16 bits is simulated only if it is 0");
  Operand c = addend.isVector() ? t.registers(addend)
                                : t.source(addend, shape->sum == MatrixType::F64
                                                       ? ValueType::F64
                                                       : ValueType::F32);

  unsigned signs = 3;
  bool highHalves = false;
  if (!t.chip.isRdna())
    shape->blocks = d.dwords * t.lanes * 4 /
                    (shape->size * shape->size * bytesOf(shape->sum));
  else if (shape->input == MatrixType::I8)
    signs = statement.takeList("neg_lo").value_or(0);
  else if (t.chip.family == Family::Rdna3)
    highHalves = statement.takeList("op_sel").value_or(0) & 4;

  const void *&table =
      t.sharedTables[statement.mnemonic + char('0' + signs + 4 * highHalves)];
  if (!table)
    table = t.keep(buildMatrixOp(t, *shape, signs, highHalves));
  t.emit(runMatrix, d, {a, b, c}).table = table;
  t.cost = {1, 1, cyclesOf(*shape, t.chip.family), 0};
  return true;
}

} // namespace gemcut::sim
