// Runs each matrix instruction on registers laid out as AMD's tables say.

#include "Bench.h"
#include "gemcut/Support/Text.h"

#include <cstring>
#include <random>

namespace gemcut::test {
namespace {

GEMCUT_TEST_ON_EACH_FAMILY(Matrix);

constexpr size_t laneBytes = 128, operandBytes = 64 * laneBytes;
using Bytes = std::vector<uint8_t>;

struct Place {
  char matrix;
  int block, row, column;
  /// Within an operand of the kernels.
  size_t byte;
};

void encode(uint8_t *to, std::string_view type, int value) {
  auto put = [&](auto typed) { std::memcpy(to, &typed, sizeof typed); };
  if (type == "fp16")
    put(_Float16(value));
  else if (type == "bf16")
    put(uint16_t(std::bit_cast<uint32_t>(float(value)) >> 16));
  else if (type == "fp64")
    put(double(value));
  else if (type == "int32")
    put(value);
  else if (type.ends_with("32"))
    put(float(value));
  else
    put(int8_t(value));
}

/// Checks D = A B + C on integers that every type holds exactly.
void checkProduct(Bench &bench, const std::string &kernel, uint32_t lanes,
                  const std::vector<Place> &places, int depth,
                  std::string_view inputType, std::string_view sumType) {
  std::mt19937 random(3);
  std::vector<int> values(3 * 16 * 64 * 64);
  for (int &value : values)
    value = int(random() % 7) - 3;
  auto element = [&](char matrix, int block, int row, int column) {
    int value =
        values[(((matrix - 'A') * 16 + block) * 64 + row) * 64 + column];
    // The iu8 kernels take a signed A and an unsigned B.
    return matrix == 'B' && inputType == "iu8" ? value + 200 : value;
  };

  std::map<char, Bytes> operands;
  for (char matrix : {'A', 'B', 'C', 'D'})
    operands[matrix].resize(operandBytes);
  for (const Place &at : places) {
    bool isSum = at.matrix == 'D';
    char source = isSum ? 'C' : at.matrix;
    int value = element(source, at.block, at.row, at.column);
    encode(&operands[source][at.byte], isSum ? sumType : inputType, value);
    for (int k = 0; isSum && k < depth; ++k)
      value += element('A', at.block, at.row, k) *
               element('B', at.block, k, at.column);
    if (isSum)
      encode(&operands['D'][at.byte], sumType, value);
  }
  DeviceAddress d = bench.put(Bytes(operandBytes));
  bench.launch(kernel, line(1, lanes), bench.put(operands['A']),
               bench.put(operands['B']), bench.put(operands['C']), d);
  EXPECT_TRUE(bench.get<uint8_t>(d, operandBytes) == operands['D']) << kernel;
}

int number(std::string_view text) { return parseInteger(text).value(); }

TEST_P(Matrix, LayoutsAndCyclesMatchAmdsTables) {
  static const std::map<std::string, std::string> families = {
      {"gfx90a", "cdna2"},
      {"gfx942", "cdna3"},
      {"gfx950", "cdna4"},
      {"gfx1100", "rdna3"},
      {"gfx1201", "rdna4"}};
  const std::string &family = families.at(GetParam());
  auto rates = readShared("isa/rates.csv");
  auto table = readShared("isa/" + family +
                          (family == "cdna4" ? "_from_manual.csv" : ".csv"));
  if (!rates || !table)
    GTEST_SKIP() << "AMD's tables are absent";

  std::map<std::string_view, std::vector<Place>> layouts;
  for (std::string_view text : splitAt(*table, "\r\n")) {
    if (!text.starts_with("v_") || text.find("f8") != text.npos ||
        text.find("fp8") != text.npos)
      continue;
    auto cells = splitAt(text, ",:");
    layouts[cells[0]].push_back(
        {cells[1][0], number(cells[2]), number(cells[3]), number(cells[4]),
         number(cells[8]) * laneBytes + number(cells[5]) * 4 +
             number(cells[7]) / 8});
  }

  for (HostVectors host :
       {HostVectors::Baseline, HostVectors::Avx2, HostVectors::Avx512}) {
    Bench bench(compiled("Matrix", GetParam()), {.widestVectors = host});
    size_t checked = 0;
    for (std::string_view text : splitAt(*rates, "\r\n")) {
      auto cells = splitAt(text, ",");
      if (cells[0] != family || !layouts.contains(cells[1]))
        continue;
      bench.device->resetCounters();
      checkProduct(bench, std::string(cells[1]), lanes(), layouts[cells[1]],
                   number(cells[4]), cells[5], cells[7]);
      EXPECT_EQ(bench.device->counters().matrixCycles, number(cells[8]))
          << cells[1];
      ++checked;
    }
    EXPECT_EQ(checked, layouts.size());
    EXPECT_GE(checked, 5U);
  }
}

/// The tables have no instruction of several blocks, so these places follow the
/// formulas of the CDNA 3 manual, section 7.1.4.
TEST(MatrixBlocks, AreSeparateProducts) {
  struct Case {
    const char *kernel;
    int size, depth, blocks, inputBytes;
    const char *inputType, *sumType;
  };
  Bench bench(compiled("Matrix", "gfx942"));
  for (const Case &c :
       {Case{"v_mfma_f32_32x32x1_2b_f32", 32, 1, 2, 4, "fp32", "fp32"},
        Case{"v_mfma_f32_16x16x4_4b_f16", 16, 4, 4, 2, "fp16", "fp32"},
        Case{"v_mfma_i32_4x4x4_16b_i8", 4, 4, 16, 1, "int8", "int32"}}) {
    int blocksInItem = (256 + c.size * c.size - 1) / (c.size * c.size);
    int rowsInItem = 64 / blocksInItem / c.size,
        groups = c.size / (4 * rowsInItem);
    std::vector<Place> places;
    for (int b = 0; b < c.blocks; ++b) {
      for (int i = 0; i < c.size; ++i) {
        for (int k = 0; k < c.depth; ++k) {
          size_t byte = (i + c.size * b) * laneBytes + k * c.inputBytes;
          places.insert(places.end(),
                        {{'A', b, i, k, byte}, {'B', b, k, i, byte}});
        }
        for (int j = 0; j < c.size; ++j) {
          size_t item =
              i % 4 + 4 * (i / (4 * rowsInItem) + groups * (b / blocksInItem));
          size_t lane = j + c.size * (i / 4 % rowsInItem +
                                      rowsInItem * (b % blocksInItem));
          places.push_back({'D', b, i, j, lane * laneBytes + 4 * item});
        }
      }
    }
    checkProduct(bench, c.kernel, 64, places, c.depth, c.inputType, c.sumType);
  }
}

/// D[0][0] when every register of A is `a`, and of B is `b`.
float firstSum(const std::string &chip, const std::string &kernel, uint32_t a,
               uint32_t b) {
  Bench bench(compiled("Matrix", chip));
  auto filled = [&](uint32_t value) {
    return bench.put(std::vector(operandBytes / 4, value));
  };
  DeviceAddress d = filled(0);
  bench.launch(kernel, line(1, 64), filled(a), filled(b), filled(0), d);
  return bench.get<float>(d, 1)[0];
}

TEST(MatrixPrecision, Xf32KeepsTenBitsOfMantissa) {
  auto a = std::bit_cast<uint32_t>(1 + 0x1p-10F + 0x1p-11F),
       one = std::bit_cast<uint32_t>(1.0F);
  EXPECT_EQ(firstSum("gfx942", "v_mfma_f32_16x16x8_xf32", a, one), 8 + 0x1p-7F);
  EXPECT_EQ(firstSum("gfx942", "v_mfma_f32_16x16x4_f32", a, one),
            4 + 0x1p-8F + 0x1p-9F);
}

TEST(MatrixPrecision, OnlyGfx90aFlushesSubnormalHalves) {
  EXPECT_EQ(
      firstSum("gfx90a", "v_mfma_f32_16x16x16f16", 0x00010001, 0x3c003c00), 0);
  EXPECT_EQ(
      firstSum("gfx942", "v_mfma_f32_16x16x16_f16", 0x00010001, 0x3c003c00),
      0x1p-20F);
}

TEST(MatrixFaults, Gfx11InputsMustRepeatInTheUpperLanes) {
  Bench bench(compiled("Matrix", "gfx1100"));
  Bytes uneven(operandBytes);
  uneven[20 * laneBytes] = 1;
  DeviceAddress zeros = bench.put(Bytes(operandBytes));
  EXPECT_THAT(errorOf(ErrorKind::Fault,
                      [&] {
                        bench.launch("v_wmma_f32_16x16x16_f16", line(1, 32),
                                     zeros, bench.put(uneven), zeros, zeros);
                      }),
              testing::HasSubstr("lanes 16 to 31 of matrix B do not repeat"));
}

} // namespace
} // namespace gemcut::test
