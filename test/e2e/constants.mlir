// What follows from constants alone leaves the launches, and the results stay right.

// RUN: gemcut run %s --device sim --target gfx942,gfx950,gfx1201 --verify-each --json > %t
// RUN: env GEMCUT_CUDA_LIBRARY=%build/test/cuda/libcuda.so gemcut run %s --target sm_90 --device cuda --json >> %t
// RUN: FileCheck %s < %t
// CHECK-COUNT-16: "kernels":{{ ?}}1,
// RUN: gemcut run %s --device sim --target gfx942 --only repacked --max-workspace 0 --check sampled

// RUN: gemcut compile %s --target gfx942 --only repacked --emit tile | FileCheck %s --check-prefix=REPACKED
// REPACKED: gemcut.role = "constant"
// REPACKED-SAME: gemcut.role = "prepared"
// REPACKED-NEXT: tile.launch @kernels::@{{.*}}_repack{{.*}} gemcut.prepares
// REPACKED-NEXT: tile.launch
// REPACKED-NOT: gemcut.prepares

#all = affine_map<(n, h, w, c) -> (n, h, w, c)>
#channel = affine_map<(n, h, w, c) -> (c)>
!x = tensor<2x9x9x16xf16>
!w = tensor<16x3x3x16xf16>
!v = tensor<16xf32>
func.func @batch_norm(%x: !x, %w: !w {gemcut.constant}, %mean: !v {gemcut.constant}, %variance: !v {gemcut.constant},
                      %gamma: !v {gemcut.constant}, %beta: !v {gemcut.constant}) -> !x {
  %y = gemcut.conv fwd %x, %w layout "nhwc", "khwc", "nhwk" pad [1, 1] : !x, !w -> tensor<2x9x9x16xf32>
  %init = tensor.empty() : !x
  %normalized = linalg.generic {indexing_maps = [#all, #channel, #channel, #channel, #channel, #all],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%y, %mean, %variance, %gamma, %beta : tensor<2x9x9x16xf32>, !v, !v, !v, !v) outs(%init : !x) {
  ^bb0(%sum: f32, %m: f32, %v: f32, %g: f32, %b: f32, %unused: f16):
    %epsilon = arith.constant 1.0e-5 : f32
    %raised = arith.addf %v, %epsilon : f32
    %inverse = math.rsqrt %raised : f32
    %centred = arith.subf %sum, %m : f32
    %unit = arith.mulf %centred, %inverse : f32
    %scaled = arith.mulf %unit, %g : f32
    %shifted = arith.addf %scaled, %b : f32
    %rounded = arith.truncf %shifted : f32 to f16
    linalg.yield %rounded : f16
  } -> !x
  return %normalized : !x
}

// The rows of b are not aligned.
func.func @repacked(%a: tensor<256x128xf16>, %b: tensor<128x191xf16> {gemcut.constant}) -> tensor<256x191xf16> {
  %d = gemcut.gemm %a, %b : tensor<256x128xf16>, tensor<128x191xf16> -> tensor<256x191xf16>
  return %d : tensor<256x191xf16>
}

// Two launches build one tensor, from a product that a third computes.
!part = tensor<16x64xf16>
func.func @computed(%a: tensor<24x64xf16>, %u: tensor<16x8xf16> {gemcut.constant}, %v: tensor<8x64xf16> {gemcut.constant},
                    %w: !part {gemcut.constant}) -> tensor<24x32xf16> {
  %low_rank = gemcut.gemm %u, %v : tensor<16x8xf16>, tensor<8x64xf16> -> !part
  %b = tensor.concat dim(0) %low_rank, %w : (!part, !part) -> tensor<32x64xf16>
  %d = gemcut.gemm %a, %b transposed : tensor<24x64xf16>, tensor<32x64xf16> -> tensor<24x32xf16>
  return %d : tensor<24x32xf16>
}

func.func @cast(%a: tensor<16x64xf16>, %b: tensor<64x16xf32> {gemcut.constant}) -> tensor<16x16xf16> {
  %w = arith.truncf %b : tensor<64x16xf32> to tensor<64x16xf16>
  %d = gemcut.gemm %a, %w : tensor<16x64xf16>, tensor<64x16xf16> -> tensor<16x16xf16>
  return %d : tensor<16x16xf16>
}
