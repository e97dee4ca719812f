#include "Devices.h"
#include "gemcut/Compiler/Compiler.h"
#include "gemcut/Interpreter/FunctionTrial.h"
#include "gemcut/Problems/Random.h"
#include "gemcut/Runtime/LoadedPlan.h"
#include "gemcut/Runtime/PlanFile.h"
#include "gemcut/Runtime/Sizes.h"

#include <gmock/gmock.h>

#include <map>

using namespace gemcut;
using namespace gemcut::test;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

namespace {

using Sizes = std::vector<int64_t>;
using Words = std::vector<std::string>;

std::string failureAt(const Plan &plan, const std::string &source,
                      const Sizes &sizes) {
  Plan sized = withSizes(plan, sizes);
  std::unique_ptr<Device> device = openDevice(plan.target);
  LoadedPlan loaded(*device, sized);
  return FunctionTrial(*device, source, "test.mlir", sized.buffers, 0, sizes)
      .check([&](auto addresses) { loaded.launch(addresses); })
      .failure;
}

/// A function of one product, whose dimensions are letters.
class Sample {
public:
  explicit Sample(int64_t seed) : random(seed, 1) {
    random.oneIn(2) ? writeGemm() : writeConv();
  }

  /// `aligned` ones are multiples of their hints' divisors.
  Sizes drawSizes(bool aligned);

  Random random;
  std::string source;

private:
  /// One that is dynamic has `size` as its hint.
  void define(char letter, int64_t size, bool isDynamic) {
    lengths[letter] = size;
    dynamic += std::string(isDynamic ? 1 : 0, letter);
  }
  std::string typeOf(const std::string &letters,
                     const std::string &of = "") const;
  std::string argument(const std::string &name, const std::string &letters);
  void finish(const std::string &product, const std::string &letters,
              char feature);
  void writeGemm();
  void writeConv();

  std::string element = random.pick(Words{"f16", "f16", "bf16", "f32"});
  std::map<char, int64_t> lengths;
  std::string dynamic;
  /// The letter of each of the function's sizes.
  std::string order;
  Words arguments;
  /// Sets the lengths that follow from others.
  std::function<void()> derive = [] {};
  std::string free;
  int64_t least = 1, most = 150;
};

std::string Sample::typeOf(const std::string &letters,
                           const std::string &of) const {
  std::string type = "tensor<";
  for (char letter : letters)
    type += dynamic.find(letter) != std::string::npos
                ? "?x"
                : concat(lengths.at(letter), "x");
  return concat(type, of.empty() ? element : of, ">");
}

std::string Sample::argument(const std::string &name,
                             const std::string &letters) {
  Sizes hint;
  for (char letter : letters) {
    hint.push_back(lengths.at(letter));
    if (dynamic.find(letter) != std::string::npos)
      order += letter;
  }
  arguments.push_back(
      concat(name, ": ", typeOf(letters),
             " {gemcut.hint = array<i64: ", joinNumbers(hint, ", "), ">}"));
  return typeOf(letters);
}

/// At times adds a residual, or a bias along `feature`.
void Sample::finish(const std::string &product, const std::string &letters,
                    char feature) {
  std::string type = typeOf(letters),
              body = concat("  %0 = ", product, " -> ", type, "\n");
  int64_t tail = random.between(0, 2);
  if (tail == 1)
    body +=
        concat("  %1 = arith.addf %0, %r : ", argument("%r", letters), "\n");
  if (tail == 2) {
    Sizes others;
    for (size_t i = 0; i < letters.size(); ++i)
      if (letters[i] != feature)
        others.push_back(static_cast<int64_t>(i));
    body += concat(
        "  %all = linalg.broadcast ins(%bias : ", argument("%bias", {feature}),
        ") outs(%0 : ", type, ") dimensions = [", joinNumbers(others, ", "),
        "]\n  %1 = arith.maximumf %0, %all : ", type, "\n");
  }
  source =
      concat("func.func @f(", joinWords(arguments, ", "), ") -> ", type, " {\n",
             body, "  return %", tail == 0 ? 0 : 1, " : ", type, "\n}\n");
}

void Sample::writeGemm() {
  std::string batch = random.oneIn(3) ? "b" : "";
  for (char letter : std::string("mnk")) {
    bool isDynamic = !random.oneIn(3) || (letter == 'k' && dynamic.empty());
    define(letter,
           isDynamic ? random.pick(Sizes{4, 100, 128, 1024, 4096, 16384})
                     : random.pick(Sizes{1, 8, 33, 64, 136}),
           isDynamic);
  }
  define('b', 3, random.oneIn(2));
  free = dynamic;
  bool turnsA = random.oneIn(3), turnsB = random.oneIn(2);
  std::string a = argument("%a", batch + (turnsA ? "km" : "mk"));
  std::string b = argument("%b", batch + (turnsB ? "nk" : "kn"));
  finish(concat("gemcut.gemm %a", turnsA ? " transposed" : "", ", %b",
                turnsB ? " transposed" : "", " : ", a, ", ", b),
         batch + "mn", 'n');
}

void Sample::writeConv() {
  std::string direction =
      random.pick(Words{"fwd", "fwd", "bwd_data", "bwd_weight"});
  int64_t stride = random.between(1, 2), dilation = random.between(1, 2);
  int64_t pad = random.between(0, 2), padEnd = random.between(0, 2);
  int64_t groups = random.pick(Sizes{1, 1, 1, 4}),
          channels = random.pick(Sizes{1, 3, 8, 16, 64});
  bool movesImage =
      !random.oneIn(4) && (direction != "bwd_data" || stride == 1);
  define('n', random.pick(Sizes{1, 8, 64}), !movesImage || random.oneIn(2));
  for (char letter : std::string("hw"))
    define(letter,
           movesImage ? random.pick(Sizes{7, 28, 56}) : random.between(5, 9),
           movesImage);
  free = dynamic;
  define('c', channels * groups, false);
  define('i', channels, false);
  define('k', random.pick(Sizes{1, 8, 24, 32}) * groups, false);
  define('r', random.between(1, 3), false);
  define('s', random.between(1, 3), false);
  derive = [=, this] {
    for (auto [output, input, taps] :
         {std::array{'p', 'h', 'r'}, {'q', 'w', 's'}})
      lengths[output] =
          (lengths[input] + pad + padEnd - (lengths[taps] - 1) * dilation - 1) /
              stride +
          1;
  };
  derive();
  dynamic += movesImage ? "pq" : "";
  least = 5;
  most = 12;

  bool isLast = !random.oneIn(4);
  std::string x = isLast ? "nhwc" : "nchw", w = isLast ? "krsi" : "kirs",
              y = isLast ? "npqk" : "nkpq";
  auto [left, right, result] = direction == "fwd"        ? std::array{x, w, y}
                               : direction == "bwd_data" ? std::array{y, w, x}
                                                         : std::array{y, x, w};
  left = argument("%a", left);
  right = argument("%b", right);
  auto twice = [](int64_t number) {
    return concat(" [", number, ", ", number, "]");
  };
  finish(
      concat("gemcut.conv ", direction, " %a, %b layout ",
             isLast ? R"("nhwc", "khwc", "nhwk")" : R"("nchw", "kchw", "nkhw")",
             " stride", twice(stride), " dilation", twice(dilation), " pad",
             twice(pad), " pad_end", twice(padEnd), " groups ", groups, " : ",
             left, ", ", right),
      result, direction == "bwd_data" ? 'c' : 'k');
}

Sizes Sample::drawSizes(bool aligned) {
  // Past the stand-ins, of which no kernel may know.
  char longest =
      random.oneIn(3) ? free[random.between(0, std::ssize(free) - 1)] : ' ';
  for (char letter : free) {
    int64_t &length = lengths[letter];
    length = letter == 'b' || (letter == 'n' && least > 1)
                 ? random.between(1, 4)
                 : random.between(least, random.oneIn(3) ? least + 2 : most);
    if (longest != ' ')
      length = letter != longest ? std::min(length, least + 2)
                                 : random.between(280, least == 1 ? 2600 : 300);
    if (aligned && (letter == 'w' || (least == 1 && letter != 'b')))
      length = (length + 7) / 8 * 8;
  }
  derive();
  Sizes sizes;
  for (char letter : order)
    sizes.push_back(lengths[letter]);
  return sizes;
}

/// Compiles once, and runs at three sizes.
void expectEverySize(Sample &sample, int64_t seed,
                     const std::string &schedule) {
  Sizes sizes;
  std::string failure;
  try {
    Plan plan = compileMlir(sample.source, "test.mlir",
                            {.target = targetFor(seed),
                             .schedule = schedule,
                             .verifyEachPass = true});
    for (int turn = 0; turn < 3 && failure.empty(); ++turn)
      failure =
          failureAt(plan, sample.source, sizes = sample.drawSizes(turn > 0));
  } catch (const Error &error) {
    failure = error.what();
  }
  EXPECT_EQ(failure, "") << "seed " << seed << " --target " << targetFor(seed)
                         << " --sizes " << joinNumbers(sizes, ",")
                         << " --schedule " << schedule << "\n"
                         << sample.source;
}

Words schedulesOf(const Sample &sample, int64_t seed) {
  return legalSchedulesMlir(sample.source, "test.mlir",
                            {.target = targetFor(seed)});
}

TEST(DynamicSizes, OneCompileServesEverySize) {
  for (int64_t seed = 0; seed < randomCases(42); ++seed) {
    Sample sample(seed);
    expectEverySize(sample, seed,
                    sample.random.oneIn(2)
                        ? sample.random.pick(schedulesOf(sample, seed))
                        : "");
  }
}

TEST(DynamicSizes, TakeTapsAndRepackedFactors) {
  for (const char *field : {"taps=", "repack="}) {
    int64_t wanted = randomCases(42) / 6, found = 0;
    for (int64_t seed = 0; found < wanted && seed < 40 * wanted; ++seed) {
      Sample sample(seed);
      Words schedules = schedulesOf(sample, seed);
      std::erase_if(schedules, [&](const std::string &schedule) {
        return schedule.find(field) == schedule.npos;
      });
      if (schedules.empty())
        continue;
      ++found;
      expectEverySize(sample, seed, sample.random.pick(schedules));
    }
    EXPECT_EQ(found, wanted) << field;
  }
}

TEST(DynamicSizes, TakeHaloRowsAndJoinedPhasesWithWgmma) {
  std::string halo = R"(
    !x = tensor<?x?x?x32xf16>
    !w = tensor<32x3x3x32xf16>
    func.func @f(%x: !x, %w: !w) -> !x {
      %y = gemcut.conv fwd %x, %w layout "nhwc", "khwc", "nhwk" dilation [1, 5] pad [1, 5] : !x, !w -> !x
      return %y : !x
    })";
  Plan plan =
      compileMlir(halo, "test.mlir",
                  {.target = "sm_90",
                   .schedule = "tile=128x32x32,waves=2x1,taps=3,split=1"});
  for (const Sizes &sizes : {Sizes{1, 1, 1}, {2, 5, 13}, {1, 2, 300}})
    EXPECT_EQ(failureAt(plan, halo, sizes), "") << joinNumbers(sizes, ",");

  std::string phases = R"(
    !y = tensor<?x5x4x16xf16>
    !w = tensor<16x3x3x16xf16>
    !x = tensor<?x9x8x16xf16>
    func.func @f(%y: !y, %w: !w) -> !x {
      %x = gemcut.conv bwd_data %y, %w layout "nhwc", "khwc", "nhwk" stride [2, 2] pad [1, 1] : !y, !w -> !x
      return %x : !x
    })";
  plan = compileMlir(
      phases, "test.mlir",
      {.target = "sm_90",
       .schedule = "tile=64x16x16,waves=1x1,teams=2,stages=3,phases=joined"});
  EXPECT_EQ(withSizes(plan, Sizes{1}).launches.size(), 1U);
  // The last has more tiles in a phase than there are workgroups.
  for (int64_t images : {1, 37, 900})
    EXPECT_EQ(failureAt(plan, phases, {images}), "") << images;
}

TEST(DynamicSizes, ReachElementwiseOpsReductionsAndReshapes) {
  std::string source = R"(!x = tensor<?x?xf32>  !v = tensor<?xf32>
    func.func @f(%x: !x {gemcut.hint = array<i64: 3, 64>}, %rows: !v, %columns: !v)
        -> (!x, !v, !v, !v, tensor<?x?xf32>) {
      %y = math.absf %x : !x
      %sums = linalg.reduce { arith.addf } ins(%y : !x) outs(%rows : !v) dimensions = [1]
      %tops = linalg.reduce { arith.maximumf } ins(%x : !x) outs(%columns : !v) dimensions = [0]
      %flat = tensor.collapse_shape %x [[0, 1]] : !x into !v
      %line = arith.negf %flat : !v
      %one = arith.constant 1.0 : f32
      %padded = tensor.pad %y low[1, 0] high[0, 3] {
      ^bb0(%i: index, %j: index):
        tensor.yield %one : f32
      } : !x to !x
      return %y, %sums, %tops, %line, %padded : !x, !v, !v, !v, !x
    })";
  for (const char *target : {"gfx942", "sm_90"}) {
    Plan plan = compileMlir(
        source, "test.mlir",
        {.target = target, .schedule = "threads=1x1x256x1,block=1x1x16x1"});
    for (auto [m, n] : {std::pair{1, 1}, {2, 4500}, {3, 4501}, {1100, 4}})
      EXPECT_EQ(failureAt(plan, source, {m, n, m, n}), "")
          << target << " " << m << " " << n;
  }
}

const char *twoProducts = R"(!x = tensor<?x?xf16>
  func.func @f(%a: !x {gemcut.hint = array<i64: 512, 128>}, %b: !x) -> !x {
    %0 = gemcut.gemm %a, %b : !x, !x -> !x
    %1 = gemcut.gemm %0, %b transposed : !x, !x -> !x
    return %1 : !x
  })";

TEST(DynamicSizes, APlanKnowsItsShapesAndVariants) {
  Plan plan = deserializePlan(serializePlan(
      compileMlir(twoProducts, "test.mlir", {.target = "sm_90"})));
  ASSERT_TRUE(plan.dynamic);
  EXPECT_THAT(plan.dynamic->hints, ElementsAre(512, 128, 128, 256));
  EXPECT_THAT(plan.dynamic->buffers[2].shape,
              ElementsAre(Formula::size(0), Formula::size(1)));
  auto binaryAt = [&](const Sizes &sizes) {
    Plan sized = withSizes(plan, sizes);
    return sized.binaries[sized.launches[0].binary].file;
  };
  EXPECT_EQ(binaryAt({5, 24, 24, 40}), "kernels.ptx");
  EXPECT_EQ(binaryAt({5, 23, 23, 40}), "any-size-kernels.ptx");
  EXPECT_EQ(binaryAt({1 << 20, 1024, 1024, 40}), "any-size-kernels.ptx");
  EXPECT_EQ(failureAt(plan, twoProducts, {5, 24, 24, 40}), "");
  EXPECT_EQ(failureAt(plan, twoProducts, {5, 23, 23, 41}), "");
}

TEST(DynamicSizes, WrongSizesAreRefused) {
  Plan plan =
      compileMlir(twoProducts, "test.mlir", {.maxWorkspaceBytes = 1 << 20});
  auto refusal = [&](const Sizes &sizes) -> std::string {
    try {
      withSizes(plan, sizes);
    } catch (const Error &error) {
      return error.what();
    }
    return "";
  };
  EXPECT_THAT(refusal({1, 2}), HasSubstr("takes 4 sizes, not 2"));
  EXPECT_THAT(refusal({1, 2, 3, 4}), HasSubstr("requirement s2 == s1"));
  EXPECT_THAT(refusal({0, 2, 2, 4}), HasSubstr("requirement 1 <= s0"));
  EXPECT_THAT(refusal({1024, 8, 8, 1024}), HasSubstr("<= 1048576"));
  EXPECT_THAT(refusal({8, int64_t{1} << 31, int64_t{1} << 31, 8}),
              HasSubstr("too large"));
  EXPECT_THAT(refusal({INT64_MAX, 8, 8, 8}), HasSubstr("overflows"));
  EXPECT_THAT([&] { LoadedPlan(*openDevice("gfx942"), plan); },
              ThrowsMessage<Error>(HasSubstr("takes 4 sizes, not 0")));
}

} // namespace
