// Single instructions of the model, against APFloat and the ISA's examples.

#include "CudaModel.h"
#include "gemcut/Runtime/DeviceBuffer.h"
#include "gemcut/Support/Text.h"

#include "llvm/ADT/APFloat.h"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <numeric>

using namespace gemcut;
using llvm::APFloat;
using testing::Each;
using testing::HasSubstr;
using testing::ThrowsMessage;

namespace {

using Words = std::vector<uint32_t>;

/// Each thread loads its word into %r1, runs `body`, and stores %r2.
Words run(const std::string &body, Words words, const char *bounds = "") {
  std::string ptx = concat(R"(.target sm_90a
    .extern .shared .align 1024 .b8 memory[];
    .entry test(.param .u64 data) )",
                           bounds, R"( {
      ld.param.b64 %rd1, [data];
      mov.u32 %r0, %tid.x;
      mad.wide.u32 %rd1, %r0, 4, %rd1;
      ld.global.b32 %r1, [%rd1];)",
                           body, "st.global.b32 [%rd1], %r2; ret; }");
  std::unique_ptr<Gpu> gpu = openCudaModel();
  auto bytes = std::as_writable_bytes(std::span(words));
  DeviceBuffer data(*gpu, bytes.size());
  DeviceAddress address = data.address();
  gpu->upload(address, bytes);
  auto argument = std::as_bytes(std::span(&address, 1));
  gpu->load(ptx)->launch(
      "test", {{1, 1, 1}, {static_cast<uint32_t>(words.size()), 1, 1}, 1024},
      std::array{ArgumentBytes(argument.begin(), argument.end())});
  gpu->download(bytes, address);
  return words;
}

Words counting(size_t count) {
  Words words(count);
  std::iota(words.begin(), words.end(), 0);
  return words;
}

uint32_t bitsOf(float value) { return std::bit_cast<uint32_t>(value); }

APFloat converted(APFloat value, const llvm::fltSemantics &to) {
  bool inexact = false;
  value.convert(to, APFloat::rmNearestTiesToEven, &inexact);
  return value;
}

const std::pair<std::string, const llvm::fltSemantics &> fp8Types[] = {
    {"e4m3x2", APFloat::Float8E4M3FN()}, {"e5m2x2", APFloat::Float8E5M2()}};

TEST(Instructions, WidenEachFp8Code) {
  for (const auto &[name, semantics] : fp8Types) {
    Words halves =
        run("shl.b32 %r1, %r1, 8; cvt.rn.f16x2." + name + " %r2, %r1;",
            counting(256));
    for (uint32_t code = 0; code < 256; ++code) {
      APFloat half = converted(APFloat(semantics, llvm::APInt(8, code)),
                               APFloat::IEEEhalf());
      EXPECT_EQ(halves[code],
                (half.isNaN() ? 0x7fff : half.bitcastToAPInt().getZExtValue())
                    << 16)
          << name << " " << code;
    }
  }
}

TEST(Instructions, NarrowToFp8WithTiesToEvenAndSaturation) {
  for (const auto &[name, semantics] : fp8Types)
    for (uint32_t below : {0, 1, 0xfffff, 0x80000}) {
      Words floats = counting(1024);
      for (uint32_t &word : floats)
        word = (word & 512) << 22 | (((107 * 8 + word % 512) << 20) + below);
      floats[0] = bitsOf(HUGE_VALF);
      floats[1] = bitsOf(NAN);
      Words codes = run(
          "cvt.rn.satfinite." + name + ".f32 %r2, %r1, 0f00000000;", floats);
      for (size_t i = 0; i < floats.size(); ++i) {
        APFloat wide(std::bit_cast<float>(floats[i]));
        APFloat narrow = converted(wide, semantics);
        if (!narrow.isFinite())
          narrow = APFloat::getLargest(semantics, wide.isNegative());
        ASSERT_EQ(codes[i],
                  (wide.isNaN() ? 0x7f : narrow.bitcastToAPInt().getZExtValue())
                      << 8)
            << name << " " << wide.convertToFloat();
      }
    }
}

TEST(Instructions, ApproximationsAreNearButNotCorrectlyRounded) {
  Words inputs = {bitsOf(3), bitsOf(-140), bitsOf(-HUGE_VALF),
                  bitsOf(0x1p127F)};
  EXPECT_EQ(run("ex2.approx.f32 %r2, %r1;", inputs),
            (Words{bitsOf(8), bitsOf(0x1p-140F), 0, bitsOf(HUGE_VALF)}));
  EXPECT_EQ(run("ex2.approx.ftz.f32 %r2, %r1;", inputs)[1], 0U);
  Words inverses = run("rcp.approx.f32 %r2, %r1;", inputs);
  EXPECT_EQ(inverses[0], bitsOf(1 / 3.0F) - 1);
  EXPECT_EQ(inverses[3], bitsOf(0x1p-127F));
  EXPECT_EQ(run("rcp.approx.ftz.f32 %r2, %r1;", inputs)[3], 0U);
}

TEST(Instructions, OnlyTheNaNFormsOfMaxAndMinKeepNaN) {
  Words inputs = {bitsOf(NAN), bitsOf(-0.0F), bitsOf(-2)};
  EXPECT_EQ(run("max.f32 %r2, %r1, 0f00000000;", inputs), (Words{0, 0, 0}));
  Words least = run("min.NaN.f32 %r2, 0f00000000, %r1;", inputs);
  EXPECT_TRUE(std::isnan(std::bit_cast<float>(least[0])));
  EXPECT_EQ(least[1], inputs[1]);
  EXPECT_EQ(least[2], inputs[2]);
  // The halves (NaN, 1) and (2, -2).
  EXPECT_EQ(run("max.NaN.f16x2 %r2, %r1, 0x4000c000;", {0x7e003c00}),
            Words{0x7fff3c00});
}

TEST(Instructions, ShufflesKeepToTheirSegments) {
  Words across = run("shfl.sync.bfly.b32 %r2, %r1, 5, 31, -1;", counting(32));
  Words inEights =
      run("shfl.sync.idx.b32 %r2, %r1, 3, 0x181f, -1;", counting(32));
  for (uint32_t lane = 0; lane < 32; ++lane) {
    EXPECT_EQ(across[lane], lane ^ 5);
    EXPECT_EQ(inEights[lane], lane / 8 * 8 + 3);
  }
}

TEST(Instructions, WarpsGainOnlyTheRegistersThatOthersGiveUp) {
  auto share = [](int producer, int consumer) {
    return run(concat("mov.b32 %r2, 7; setp.lt.u32 %p1, %r0, 128;",
                      "@%p1 setmaxnreg.dec.sync.aligned.u32 ", producer, ";",
                      "@!%p1 setmaxnreg.inc.sync.aligned.u32 ", consumer, ";"),
               counting(384), ".maxntid 384 .minnctapersm 1");
  };
  EXPECT_THAT(share(40, 232), Each(7U));
  EXPECT_THAT([&] { share(40, 240); },
              ThrowsMessage<Error>(HasSubstr("deadlock")));
  EXPECT_THAT([&] { share(40, 160); },
              ThrowsMessage<Error>(HasSubstr("has 168 registers")));
}

TEST(Instructions, Fp8ProductsKeepFourteenDigits) {
  // Each sum gains 32 products of an e4m3 1.5 and an e5m2 0.25.
  std::string product = R"(
    mov.u32 %r3, memory;
    mad.lo.u32 %r4, %r0, 4, %r3;
    st.shared.b32 [%r4], 0x34343434;
    fence.proxy.async;
    bar.sync 0;
    shr.u32 %r3, %r3, 4;
    cvt.u64.u32 %rd2, %r3;
    or.b64 %rd2, %rd2, 0x1000080000;
    mov.b32 %r2, %r1;
    mov.b32 %r5, 0x3c3c3c3c;
    wgmma.fence.sync.aligned;
    wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e5m2 {%r2, %r6, %r7, %r8},
        {%r5, %r5, %r5, %r5}, %rd2, 1, 1, 1;
    wgmma.commit_group.sync.aligned;
    wgmma.wait_group.sync.aligned 0;)";
  for (auto [before, after] :
       {std::pair(1.0F, 13.0F), {1024, 1036}, {2048, 2056}, {4096, 4096}})
    EXPECT_THAT(run(product, Words(128, bitsOf(before))), Each(bitsOf(after)));
}

} // namespace
