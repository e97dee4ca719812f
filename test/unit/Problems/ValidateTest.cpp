#include "Outcomes.h"

using namespace gemcut;

namespace {

TEST(Validate, GemmRefusalsNameTheCause) {
  expectRefusals(
      "gemm --m 4 --n 6 --k 8",
      {{"--m -1", "m must be at least 0"},
       {"--k 1x", "--k takes a whole number"},
       {"--n 99999999999999999999", "overflows 64 bits"},
       {"--m 4294967296 --k 4294967296", "a is too large"},
       {"--batch 70368744177664 --stride-a 0 --stride-b 0", "too large"},
       {"--lda 70368744177664", "a is too large"},
       {"--lda 7", "lda = 7 is less than the 8"},
       {"--trans-b --ldb 6", "ldb = 6 is less than the 8"},
       {"--batch 2 --stride-d 23", "d overlaps itself"},
       {"--batch 2 --stride-d 0", "d overlaps itself"},
       {"--beta 1 --in-place --ldc 9", "--in-place needs"},
       {"--alpha nan", "alpha must be finite"},
       {"--beta 1e300", "outside the range of f32"},
       {"--type bf61", "unknown type 'bf61' (did you mean 'bf16'?)"},
       {"--type i32", "only an output type"},
       {"--out-type i8", "needs integer inputs"},
       {"--align 24", "power of two"},
       {"--max-workspace lots", "takes bytes"},
       {"--pad 1", "gemm has no flag '--pad'"},
       {"--activation tanh", "--activation takes one of none, relu, gelu"},
       {"--scale-a block", "--scale-a takes one of none, scalar, vector"},
       {"--scale-c", "scale_c needs a GEMM whose beta is not 0"},
       {"--gradient", "a gradient needs the activation relu or gelu"},
       {"--gradient --activation gelu-erf", "relu or gelu, not gelu-erf"},
       {"--activation clamp", "need each other"},
       {"--clamp 0,6", "need each other"},
       {"--activation clamp --clamp 6", "--clamp takes two numbers"},
       {"--activation clamp --clamp 6,0", "low bound 6 is above"},
       {"--activation clamp --clamp nan,0", "low bound must be finite"},
       {"--activation clamp --clamp 0,1e300", "outside the range of f32"},
       {"--activation swish --type f64", "swish is not supported where"},
       {"--activation gelu --out-type f64", "gelu is not supported where"},
       {"--bais", "no flag '--bais' (did you mean '--bias'?)"},
       {"--alpha", "needs a value"}});
  EXPECT_EQ(restated("gemm --m 4 --n 6"), "error: --k is required");
}

TEST(Validate, ConvRefusalsNameTheCause) {
  expectRefusals(
      "conv --n 2 --c 4 --k 6 --input 8x8 --filter 3x3",
      {{"--groups 4", "must divide both"},
       {"--groups 0", "groups must be at least 1"},
       {"--dilation 4", "the filter does not fit"},
       {"--pad -3", "the filter does not fit"},
       {"--stride 0", "stride must be at least 1"},
       {"--filter 3", "filter has 1 dimensions, but input has 2"},
       {"--input 2x2x2x2", "one to three spatial dimensions"},
       {"--input 8x", "such as 3 or 3x3"},
       {"--input 4294967296x4294967296", "x is too large"},
       {"--pad 9223372036854775807", "too large"},
       {"--filter 4294967296x1 --dilation 4294967296", "overflows"},
       {"--transposed --stride 70368744177664", "too large"},
       {"--transposed --pad 9", "output must be at least 1"},
       {"--output-pad 1", "needs --transposed"},
       {"--scale-a vector", "scale_a cannot be a vector"},
       {"--dir bwd-weight --bias", "bias runs along"},
       {"--dir bwd-weight --alpha-vec", "alpha_vec runs along"},
       {"--dir bwd-weight --scale-b vector", "scale_b runs along"},
       {"--dir fwd,fwd", "lists 'fwd' twice"},
       {"--type fp4", "only for a GEMM's operands"},
       {"--bias-grad a", "comes from d, not a"},
       {"--dir bwd-weight --bias-grad d", "bias_grad runs along"},
       {"--dir up", "--dir takes"},
       {"--layout nhw", "unknown layout"},
       {"--in-layout 1,2", "has 2 strides and needs 5"},
       {"--in-layout 1,1,-1,1,1", "negative stride"},
       {"--out-layout 216,0,1,36,5", "y overlaps itself"},
       {"--dir bwd-data --in-layout 0,0,1,32,4", "x overlaps itself"}});
}

TEST(Validate, InputsMayOverlapAndOutputsMayInterleave) {
  EXPECT_NO_THROW(problemOf("gemm --m 4 --n 6 --k 8 --batch 3 --stride-a 1 "
                            "--stride-b 0 --ldd 18 --stride-d 6"));
}

TEST(Validate, TypeRefusalsNameTheCause) {
  expectRefusals(
      "gemm --m 4 --n 6 --k 64",
      {{"--type e8m0", "only the type of block scales"},
       {"--type-b i32", "only an output type"},
       {"--type-b tf32", "tf32 can be multiplied only with tf32"},
       {"--type tf32 --cast-a f16", "only with tf32"},
       {"--type i8 --type-b f16 --out-type i32", "needs integer inputs"},
       {"--type i8 --cast-b f16 --out-type i8", "needs integer inputs"},
       {"--out-type fp4", "the output type cannot be fp4"},
       {"--aux --aux-type e8m0", "the aux type cannot be e8m0"},
       {"--bias-type f16", "a bias type needs a bias"},
       {"--bias --bias-type e4m3", "must be f16 or bf16, not e4m3"},
       {"--bias --bias-type f32 --type f64", "the bias is f64 where"},
       {"--type fp6", "packs of 16, which do not divide the length of a "
                      "stored row of b = 6"},
       {"--type fp4 --lda 65", "do not divide lda = 65"},
       {"--type fp4 --batch 2 --stride-b 385", "do not divide stride-b = 385"},
       {"--type fp4 --cast-a f16", "fp4 cannot be cast"},
       {"--cast-a f64", "can be cast to f16, bf16, f32 or fp8, not f64"},
       {"--cast-b tf32", "not tf32"},
       {"--cast-b i8", "not i8"},
       {"--prescale-b", "prescale_b needs a cast"},
       {"--block-scale-a", "block_scale_a needs"},
       {"--type fp8 --cast-a f16 --block-scale-a", "with no cast"},
       {"--type fp8 --block-scale-b --k 48", "a multiple of 32, not 48"},
       {"--type fp8 --block-scale-b --device-m 1", "block scales do not go"},
       {"--type fp4 --device-m 1", "fp4 does not go with"},
       {"--type fp4 --bias-grad b", "cannot come from the packed type"}});
}

TEST(Validate, FurtherOutputsAndDeviceSizesNameTheCause) {
  std::string many = "0";
  for (int i = 0; i < 4096; ++i)
    many += ",0";
  expectRefusals(
      "gemm --m 4 --n 6 --k 8",
      {{"--aux --gradient --activation relu", "both an output and"},
       {"--scale-aux", "scale_aux needs"},
       {"--aux-type f32", "an aux type needs"},
       {"--amax --device-n 2", "amax does not go with"},
       {"--bias-grad d --ragged 2", "a bias gradient does not go with"},
       {"--ragged 3,2", "sum to 5, more than m = 4"},
       {"--ragged 3,-1", "must be at least 0"},
       {"--ragged 1,1 --batch 3", "batch is 3"},
       {"--ragged 1,1 --stride-d 24", "stride-d must be 0"},
       {"--ragged 1 --device-k 1", "exclude each other"},
       {"--ragged " + many, "the limit is 4096"},
       {"--device-k 9", "device-k = 9 is too large: the limit is 8"},
       {"--device-m -1", "at least 0"}});
  expectRefusals("grouped-gemm --m 4,5 --n 6 --k 8",
                 {{"--n 1,2,3", "--m has 2 values, but there are 3 groups"},
                  {"--lda 8,7", "group 1: lda = 7"},
                  {"--beta 1,0 --scale-c", "group 1: scale_c needs"},
                  {"--ragged 1,1", "no flag '--ragged'"},
                  {"--amax", "amax does not go with groups"},
                  {"--m " + many.substr(0, 129), "the limit is 64"}});
}

TEST(Validate, SmallOperationsNameTheCause) {
  expectRefusals("layer-norm --m 4 --n 6",
                 {{"--n 0", "n must be at least 1"},
                  {"--epsilon -1", "epsilon must be at least 0"},
                  {"--type i8", "takes f16, bf16, f32, f64 or fp8, not i8"},
                  {"--bias", "no flag '--bias'"}});
  expectRefusals("amax --m 4 --n 6",
                 {{"--out-type fp4", "not fp4"}, {"--m -1", "at least 0"}});
  expectRefusals("khatri-rao --cols 2",
                 {{"", "--rows is required"},
                  {"--rows 1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1", "limit is 16"},
                  {"--rows 4294967296,4294967296", "out is too large"}});
  Problem fused = problemOf("amax --m 4 --n 6");
  fused.epilogue.bias = true;
  EXPECT_THROW(validate(fused), Error);
}

} // namespace
