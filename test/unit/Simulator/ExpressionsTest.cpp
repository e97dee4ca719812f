// Compares what Clang compiled for the GPU with the same source on the host.

#include "kernels/Expressions.h"
#include "Bench.h"

#include <cmath>
#include <random>

namespace gemcut::test {
namespace {

using namespace expressions;

GEMCUT_TEST_ON_EACH_FAMILY(Expressions);

/// Random values of every magnitude, with many that lie on an edge.
std::vector<Input> makeInputs(size_t count) {
  std::mt19937_64 random(7);
  auto integer = [&]() -> U64 {
    U64 edge = (U64{1} << random() % 9 * 8 % 64) >> random() % 2;
    U64 choices[] = {random(), random(), random() >> random() % 64,
                     edge - random() % 2, random() % 5 - 2};
    return choices[random() % std::size(choices)];
  };
  auto real = [&](int exponents) -> double {
    double fraction = double(I64(random())) / 0x1p63;
    double edges[] = {0.0, -0.0, 1, -2.5, 0.5, INFINITY, -INFINITY, NAN};
    double choices[] = {
        fraction, fraction * 300, edges[random() % std::size(edges)],
        std::ldexp(fraction, int(random() % (2 * exponents)) - exponents)};
    return choices[random() % std::size(choices)];
  };
  std::vector<Input> inputs(count);
  for (Input &input : inputs) {
    for (U64 &value : input.integers)
      value = integer();
    for (double &value : input.doubles)
      value = real(1060);
    for (float &value : input.floats)
      value = real(145);
    for (Half &value : input.halves)
      value = Half(real(22));
  }
  return inputs;
}

void compare(Bench &bench, const std::string &group,
             void (*evaluate)(const Input &, Output)) {
  // The last wave is not full.
  static const std::vector<Input> inputs = makeInputs(1000);
  std::vector<U64> expected(inputs.size() * maxResults);
  for (size_t i = 0; i < inputs.size(); ++i)
    evaluate(inputs[i], {&expected[i * maxResults]});

  for (bool byLane : {true, false}) {
    std::string kernel = group + (byLane ? "ByLane" : "ByWorkgroup");
    uint32_t count = byLane ? inputs.size() : 200;
    DeviceAddress results = bench.put(std::vector<U64>(expected.size()));
    try {
      bench.launch(kernel, byLane ? line(1, count) : line(count, 1),
                   bench.put(inputs), results);
    } catch (const Error &error) {
      ADD_FAILURE() << error.what();
      continue;
    }
    std::vector<U64> actual = bench.get<U64>(results, count * maxResults);
    auto [wrong, right] =
        std::mismatch(actual.begin(), actual.end(), expected.begin());
    size_t at = wrong - actual.begin();
    EXPECT_EQ(at, actual.size()) << kernel << ": result " << at % maxResults
                                 << " of input " << at / maxResults << " is "
                                 << std::hex << *wrong << ", not " << *right;
  }
}

TEST_P(Expressions, MatchTheHostWithEveryHostVector) {
  for (HostVectors host : allHostVectors) {
    SCOPED_TRACE(int(host));
    Bench bench(compiled("Expressions", GetParam()), {.widestVectors = host});
#define COMPARE(name, statement)                                               \
  compare(bench, #name, [](const Input &in, Output out) { statement; });
    FOR_EACH_EXPRESSION_GROUP(COMPARE)
    if (HasFailure())
      break;
  }
}

} // namespace
} // namespace gemcut::test
