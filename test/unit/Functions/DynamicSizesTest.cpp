#include "SizedTrial.h"
#include "gemcut/Harness/ProblemIR/ProblemIR.h"
#include "gemcut/Runtime/PlanFile.h"

#include <gmock/gmock.h>

using namespace gemcut;
using namespace gemcut::test;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

namespace {

/// Compiles once for the H100, and expects that many launches at each size.
void expectOnHopper(const std::string &source, const std::string &schedule,
                    size_t launches, const std::vector<Sizes> &all) {
  Plan plan = compileMlir(
      source, "test.mlir",
      {.target = "sm_90", .schedule = schedule, .verifyEachPass = true});
  for (const Sizes &sizes : all) {
    SCOPED_TRACE(joinNumbers(sizes, ","));
    EXPECT_EQ(withSizes(plan, sizes).launches.size(), launches);
    EXPECT_EQ(failureAt(plan, source, sizes), "");
  }
}

TEST(DynamicSizes, TakeHaloRows) {
  expectOnHopper(R"(
    !x = tensor<?x?x?x32xf16>
    !w = tensor<32x3x3x32xf16>
    func.func @f(%x: !x, %w: !w) -> !x {
      %y = gemcut.conv fwd %x, %w layout "nhwc", "khwc", "nhwk" dilation [1, 5] pad [1, 5] : !x, !w -> !x
      return %y : !x
    })",
                 "tile=128x32x32,waves=2x1,taps=3,split=1", 1,
                 {{1, 1, 1}, {2, 5, 13}, {1, 2, 300}});
}

TEST(DynamicSizes, TakePatches) {
  std::string types = R"(
    !x = tensor<?x?x?x16xf16>
    !w = tensor<16x3x3x1xf16>)";
  expectOnHopper(types + R"(
    func.func @f(%x: !x, %w: !w) -> !x {
      %y = gemcut.conv fwd %x, %w layout "nhwc", "khwc", "nhwk" pad [1, 1] groups 16 : !x, !w -> !x
      return %y : !x
    })",
                 "patch=2x4,split=1", 1, {{1, 1, 1}, {2, 5, 13}, {3, 8, 8}});
  expectOnHopper(types + R"(
    func.func @f(%y: !x, %x: !x) -> !w {
      %w = gemcut.conv bwd_weight %y, %x layout "nhwc", "khwc", "nhwk" pad [1, 1] groups 16 : !x, !x -> !w
      return %w : !w
    })",
                 "patch=2x4,split=1", 1,
                 {{1, 1, 1, 1, 1, 1}, {2, 5, 13, 2, 5, 13}});
}

TEST(DynamicSizes, ShareAHaloAmongTaps) {
  expectOnHopper(R"(
    !x = tensor<?x?x32x32xf16>
    !w = tensor<32x3x3x32xf16>
    func.func @f(%y: !x, %x: !x) -> !w {
      %w = gemcut.conv bwd_weight %y, %x layout "nhwc", "khwc", "nhwk" pad [1, 1] : !x, !x -> !w
      return %w : !w
    })",
                 "tile=64x96x32,waves=1x1,halo=on,split=1", 1,
                 {{1, 1, 1, 1}, {3, 5, 3, 5}});
}

TEST(DynamicSizes, TakePiecesOnlyWhereKIsSureToBeLong) {
  auto gemmOf = [](const std::string &k) {
    return "!a = tensor<?x" + k + "xf32>\n!b = tensor<" + k + "x512xf32>" + R"(
    func.func @f(%a: !a, %b: !b) -> tensor<?x512xf32> {
      %d = gemcut.gemm %a, %b : !a, !b -> tensor<?x512xf32>
      return %d : tensor<?x512xf32>
    })";
  };
  expectOnHopper(gemmOf("256"), "tile=64x64x32,repack=pieces,split=1", 3,
                 {{1}, {70}});
  EXPECT_THAT(
      emitStageMlir(gemmOf("?"), "test.mlir", {.target = "sm_90"}, "asm"),
      Not(HasSubstr("wgmma")));
}

TEST(DynamicSizes, JoinStridePhases) {
  // The last has more tiles in a phase than there are workgroups.
  expectOnHopper(R"(
    !x = tensor<?x?x?x16xf16>
    !w = tensor<16x3x3x16xf16>
    func.func @f(%y: !x, %w: !w) -> !x {
      %x = gemcut.conv bwd_data %y, %w layout "nhwc", "khwc", "nhwk" stride [2, 2] pad [1, 1] pad_end [1, 0] : !x, !w -> !x
      return %x : !x
    })",
                 "tile=64x16x16,waves=1x1,teams=2,stages=3,phases=joined", 1,
                 {{1, 1, 1}, {37, 5, 4}, {1, 2, 300}, {900, 5, 4}});
}

TEST(DynamicSizes, ShareTapsAmongPhasesThatStartOutsideTheImage) {
  expectOnHopper(
      R"(
    !y = tensor<?x?x?x32xf16>
    !w = tensor<32x7x7x4xf16>
    !x = tensor<?x?x?x4xf16>
    func.func @f(%y: !y, %w: !w, %r: !x {gemcut.hint = array<i64: 256, 512, 512, 4>}) -> !x {
      %x = gemcut.conv bwd_data %y, %w layout "nhwc", "khwc", "nhwk" stride [2, 2] pad [3, 3] pad_end [2, 2] : !y, !w -> !x
      %sum = arith.addf %x, %r : !x
      return %sum : !x
    })",
      "tile=128x16x32,waves=2x1,taps=4,split=1", 1,
      {{1, 1, 1, 1, 2, 2}, {3, 5, 13, 3, 10, 26}, {1, 2, 300, 1, 4, 600}});
}

TEST(DynamicSizes, FoldTheWidthOfAStem) {
  expectOnHopper(R"(
    !x = tensor<?x?x?x3xf16>
    !w = tensor<32x7x7x3xf16>
    !y = tensor<?x?x?x32xf16>
    func.func @f(%x: !x, %w: !w) -> !y {
      %y = gemcut.conv fwd %x, %w layout "nhwc", "khwc", "nhwk" stride [2, 2] pad [3, 3] : !x, !w -> !y
      return %y : !y
    })",
                 "tile=64x32x32,waves=1x1,repack=both,split=1", 3,
                 {{1, 1, 1}, {2, 9, 14}, {1, 2, 601}, {1, 600, 3}});
}

TEST(DynamicSizes, PutTheImagesOfAStemsGradientLast) {
  std::string source = R"(
    !x = tensor<?x?x?x3xf16>
    !y = tensor<?x?x?x64xf16>
    func.func @f(%y: !y {gemcut.hint = array<i64: 64, 8, 8, 64>}, %x: !x {gemcut.hint = array<i64: 64, 16, 16, 3>})
        -> tensor<64x3x3x3xf16> {
      %w = gemcut.conv bwd_weight %y, %x layout "nhwc", "khwc", "nhwk" stride [2, 2] pad [1, 1] : !y, !x -> tensor<64x3x3x3xf16>
      return %w : tensor<64x3x3x3xf16>
    })";
  std::string schedule = "tile=64x32x64,waves=1x1,repack=right,split=1";
  expectOnHopper(source, schedule, 2,
                 {{1, 1, 1, 1, 1, 1}, {70, 2, 3, 70, 4, 5}});
  EXPECT_THAT(emitStageMlir(source, "test.mlir",
                            {.target = "sm_90", .schedule = schedule}, "asm"),
              HasSubstr("cp.async.bulk.tensor.3d.shared"));
}

TEST(DynamicSizes, CopyAFilterThatMasksItsGroups) {
  expectOnHopper(R"(
    !y = tensor<1x64x?x2xf16>
    !w = tensor<64x3x7x1xf16>
    !x = tensor<1x24x?x2xf16>
    func.func @f(%y: !y, %w: !w) -> !x {
      %x = gemcut.conv bwd_data %y, %w layout "nchw", "kchw", "nkhw" stride [4, 1] groups 8 : !y, !w -> !x
      return %x : !x
    })",
                 "repack=left,split=1", 2, {{3}});
}

TEST(DynamicSizes, TakeFourDynamicSizesInOneTensor) {
  expectOnHopper(R"(
    !x = tensor<?x?x?x?x2048xf16>
    !w = tensor<2048x1x1x2x32xf16>
    func.func @f(%x: !x {gemcut.hint = array<i64: 1, 4, 4, 4, 2048>}, %w: !w) -> !x {
      %y = gemcut.conv fwd %x, %w layout "ndhwc", "kdhwc", "ndhwk" groups 64 : !x, !w -> !x
      return %y : !x
    })",
                 "split=1", 1, {{1, 2, 1, 3}});
}

TEST(DynamicSizes, PadUnalignedRowsBesideAStaticCopy) {
  expectOnHopper(R"(
    !x = tensor<?x?xf16>
    !long = tensor<8x16831xf16>
    func.func @f(%a: !x {gemcut.hint = array<i64: 301, 17>}, %s: !long) -> (!x, tensor<8x8xf16>) {
      %0 = gemcut.gemm %a, %a transposed : !x, !x -> !x
      %1 = gemcut.gemm %s, %s transposed : !long, !long -> tensor<8x8xf16>
      return %0, %1 : !x, tensor<8x8xf16>
    })",
                 "tile=64x64x64,waves=1x1,repack=both,split=1", 6,
                 {{1, 1}, {70, 16}, {9, 2203}});
}

TEST(DynamicSizes, LeaveTmaWhereACornerDoesNotFit) {
  std::string unpadded = R"(
    !x = tensor<?x?x64xf16>
    !w = tensor<64x3x64xf16>
    !y = tensor<?x?x64xf32>
    func.func @f(%x: !x {gemcut.hint = array<i64: 8, 300, 64>}, %w: !w, %y: !y {gemcut.hint = array<i64: 8, 298, 64>}) -> !y {
      %r = linalg.generic {indexing_maps = [affine_map<(n, p, k, r, c) -> (n, p + r, c)>,
          affine_map<(n, p, k, r, c) -> (k, r, c)>, affine_map<(n, p, k, r, c) -> (n, p, k)>],
          iterator_types = ["parallel", "parallel", "parallel", "reduction", "reduction"]}
          ins(%x, %w : !x, !w) outs(%y : !y) {
      ^bb0(%a: f16, %b: f16, %sum: f32):
        %0 = arith.extf %a : f16 to f32
        %1 = arith.extf %b : f16 to f32
        %2 = arith.mulf %0, %1 : f32
        %3 = arith.addf %sum, %2 : f32
        linalg.yield %3 : f32
      } -> !y
      return %r : !y
    })";
  std::string schedule = "tile=64x64x64,waves=1x1,taps=1,split=1";
  expectOnHopper(unpadded, schedule, 1,
                 {{2, 12, 2, 10}, {1, 32769, 1, 2}, {1, 32771, 1, 2}});
  expectOnHopper(R"(
    !x = tensor<?x?x?x64xf16>
    !w = tensor<64x3x3x64xf16>
    func.func @f(%x: !x, %w: !w) -> !x {
      %y = gemcut.conv fwd %x, %w layout "nhwc", "khwc", "nhwk" pad [1, 1] pad_end [1, 200] : !x, !w -> !x
      return %y : !x
    })",
                 schedule, 1, {{1, 2, 5}});
}

TEST(DynamicSizes, CheckAStaticImageUnderADynamicWindow) {
  std::string source = R"(
    !y = tensor<1x?x8xf32>
    func.func @f(%x: tensor<1x300x8xf32>, %w: tensor<3x8x8xf32>, %y: !y) -> !y {
      %zero = arith.constant 0.0 : f32
      %padded = tensor.pad %x low[0, 0, 0] high[0, 2, 0] {
      ^bb0(%n: index, %p: index, %c: index):
        tensor.yield %zero : f32
      } : tensor<1x300x8xf32> to tensor<1x302x8xf32>
      %r = linalg.conv_1d_nwc_wcf ins(%padded, %w : tensor<1x302x8xf32>, tensor<3x8x8xf32>) outs(%y : !y) -> !y
      return %r : !y
    })";
  Plan plan = compileMlir(source, "test.mlir", {.target = "sm_80"});
  for (int64_t width : {5, 300})
    EXPECT_EQ(failureAt(plan, source, {width}), "") << width;
}

TEST(DynamicSizes, MaskTheSlicesThatLieBeyondKWithTaps) {
  std::string source = R"(
    !y = tensor<?x1x4xf16>
    !x = tensor<?x64x9xf16>
    func.func @f(%y: !y, %x: !x) -> tensor<1x64x3xf16> {
      %w = gemcut.conv bwd_weight %y, %x layout "ncw", "kcw", "nkw" stride [2] dilation [2] pad [1] : !y, !x -> tensor<1x64x3xf16>
      return %w : tensor<1x64x3xf16>
    })";
  Plan plan = compileMlir(
      source, "test.mlir",
      {.target = "gfx1100",
       .schedule = "mma=none,threads=1x1x128x1,block=1x1x3x1,taps=4,split=8"});
  EXPECT_EQ(failureAt(plan, source, {1, 1}), "");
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

TEST(DynamicSizes, ChainedArithmeticStaysShort) {
  std::string chain = "%n0 = tensor.dim %x, %c0 : !v\n";
  int64_t length = 3;
  for (int link = 0; link < 24; ++link) {
    chain +=
        concat("%q", link, " = arith.divsi %n", link, ", %c3 : index\n%n",
               link + 1, " = arith.addi %n", link, ", %q", link, " : index\n");
    length += length / 3;
  }
  std::string source = R"(!v = tensor<?xf32>
    func.func @f(%x: !v) -> !v {
      %c0 = arith.constant 0 : index
      %c3 = arith.constant 3 : index
      %one = arith.constant 1.0 : f32
      )" + chain + R"(
      %e = tensor.empty(%n24) : !v
      %ones = linalg.fill ins(%one : f32) outs(%e : !v) -> !v
      %r = tensor.insert_slice %x into %ones[0] [%n0] [1] : !v into !v
      return %r : !v
    })";
  Plan plan =
      deserializePlan(serializePlan(compileMlir(source, "test.mlir", {})));
  ASSERT_TRUE(plan.dynamic);
  const Formula &size = plan.dynamic->buffers[1].shape[0];
  EXPECT_LT(size.str().size(), 2000U);
  EXPECT_EQ(size.evaluate(Sizes{3}), length);
  EXPECT_EQ(failureAt(plan, source, {3}), "");
}

const char *twoGemms = R"(!x = tensor<?x?xf16>
  func.func @f(%a: !x {gemcut.hint = array<i64: 512, 128>}, %b: !x) -> !x {
    %0 = gemcut.gemm %a, %b : !x, !x -> !x
    %1 = gemcut.gemm %0, %b transposed : !x, !x -> !x
    return %1 : !x
  })";

TEST(DynamicSizes, APlanKnowsItsShapesAndVariants) {
  Plan plan = deserializePlan(
      serializePlan(compileMlir(twoGemms, "test.mlir", {.target = "sm_90"})));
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
  EXPECT_EQ(failureAt(plan, twoGemms, {5, 24, 24, 40}), "");
  EXPECT_EQ(failureAt(plan, twoGemms, {5, 23, 23, 41}), "");
}

TEST(DynamicSizes, WrongSizesAreRefused) {
  Plan plan =
      compileMlir(twoGemms, "test.mlir", {.maxWorkspaceBytes = 1 << 20});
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
