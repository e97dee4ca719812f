// Compares the fp8 conversions with LLVM's.

#include "Bench.h"
#include "NarrowFloats.h"

#include <cmath>

namespace gemcut::test {
namespace {

class Fp8 : public ChipTest {
protected:
  void forEachFormat(
      const std::function<void(Bench &, const std::string &name,
                               const llvm::fltSemantics &)> &check) const {
    for (HostVectors host : allHostVectors) {
      Bench bench(compiled("Features", GetParam()), {.widestVectors = host});
      check(bench, "Fp8", formatOf(false, GetParam() == "gfx942"));
      check(bench, "Bf8", formatOf(true, GetParam() == "gfx942"));
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, Fp8, testing::Values("gfx942", "gfx950", "gfx1201"),
                         nameOfChip);

bool areSame(float a, float b) {
  return std::isnan(a)
             ? std::isnan(b)
             : std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b);
}

TEST_P(Fp8, EveryCodeWidensFromEveryByte) {
  forEachFormat([](Bench &bench, const std::string &name, const auto &format) {
    std::vector<uint8_t> codes(1024);
    for (size_t i = 0; i < codes.size(); ++i)
      codes[i] = i / 4 + i % 4 * 37;
    DeviceAddress singly = bench.device->allocate(4096),
                  inPairs = bench.device->allocate(4096);
    bench.launch("widens" + name, line(1, 256), bench.put(codes), singly,
                 inPairs);
    for (DeviceAddress out : {singly, inPairs}) {
      std::vector<float> values = bench.get<float>(out, codes.size());
      for (size_t i = 0; i < codes.size(); ++i)
        ASSERT_PRED2(areSame, values[i], decode(format, codes[i]))
            << name << " " << i;
    }
  });
}

/// Every code's value, the ties above it, and the floats beside both.
std::vector<float> edgesOf(const llvm::fltSemantics &format) {
  std::vector<float> edges = {INFINITY, NAN, 1e-40F, 3e38F};
  float step = 0;
  for (uint32_t code = 0; code < 128; ++code) {
    float value = decode(format, code), next = decode(format, code + 1);
    step = next > value && std::isfinite(next) ? next - value : step;
    for (float edge : {value, value + step / 2, value + step})
      edges.insert(edges.end(), {std::nextafter(edge, 0.0F), edge,
                                 std::nextafter(edge, INFINITY)});
  }
  for (size_t i = edges.size(); i-- > 0;)
    edges.push_back(-edges[i]);
  return edges;
}

TEST_P(Fp8, NarrowingRoundsToNearestEvenAndDoesNotSaturate) {
  forEachFormat([](Bench &bench, const std::string &name, const auto &format) {
    std::vector<float> values = edgesOf(format);
    DeviceAddress out = bench.device->allocate(values.size());
    bench.launch("narrows" + name, line(1, values.size() / 4),
                 bench.put(values), out);
    std::vector<uint8_t> codes = bench.get<uint8_t>(out, values.size());
    for (size_t i = 0; i < values.size(); ++i)
      ASSERT_PRED2(areSame, decode(format, codes[i]),
                   decode(format, encode(format, values[i])))
          << name << " " << values[i];
  });
}

} // namespace
} // namespace gemcut::test
