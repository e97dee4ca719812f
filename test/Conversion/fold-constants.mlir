// RUN: gemcut-opt %s --gemcut-to-contraction --gemcut-fuse --gemcut-place-views --gemcut-fold-constants | FileCheck %s

!a = tensor<8x64xf16>
!d = tensor<8x24xf32>
!v = tensor<24xf32>
#all = affine_map<(m, n) -> (m, n)>
#column = affine_map<(m, n) -> (n)>

// CHECK-LABEL: @narrowing
// CHECK: %[[W:.*]] = gemcut.contract() via [] with(%arg1
// CHECK: arith.truncf
// CHECK-NOT: gemcut.prologue
// CHECK: gemcut.contract(%arg0, %[[W]]
func.func @narrowing(%a: !a, %b: tensor<64x24xf32> {gemcut.constant}) -> !d {
  %w = arith.truncf %b : tensor<64x24xf32> to tensor<64x24xf16>
  %d = gemcut.gemm %a, %w : !a, tensor<64x24xf16> -> !d
  return %d : !d
}

// A wide copy would cost more to read than the codes do to convert.
// CHECK-LABEL: @widening
// CHECK-NEXT: gemcut.prologue %arg1
func.func @widening(%a: !a, %b: tensor<64x24xi8> {gemcut.constant}) -> !d {
  %w = gemcut.dequantize %b : tensor<64x24xi8> -> tensor<64x24xf16>
  %d = gemcut.gemm %a, %w : !a, tensor<64x24xf16> -> !d
  return %d : !d
}

// The three constants leave one scale, which is gamma itself, and one shift.
// CHECK-LABEL: @scales_and_shifts
// CHECK: %[[SHIFT:.*]] = gemcut.contract() via [] with(%arg2, %arg3, %arg4 :
// CHECK: gemcut.contract(%arg0, %arg1 {{.*}} with(%arg3, %arg5, %[[SHIFT]] :
// CHECK-NEXT: ^bb0
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: arith.addf
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: gemcut.yield
func.func @scales_and_shifts(%a: !a, %b: tensor<64x24xf16>, %mean: !v {gemcut.constant}, %gamma: !v {gemcut.constant},
                             %beta: !v {gemcut.constant}, %changing: !v) -> !d {
  %sums = gemcut.gemm %a, %b : !a, tensor<64x24xf16> -> !d
  %d = linalg.generic {indexing_maps = [#column, #column, #column, #column, #all], iterator_types = ["parallel", "parallel"]}
      ins(%mean, %gamma, %beta, %changing : !v, !v, !v, !v) outs(%sums : !d) {
  ^bb0(%m: f32, %g: f32, %s: f32, %c: f32, %sum: f32):
    %centred = arith.subf %sum, %m : f32
    %scaled = arith.mulf %g, %centred : f32
    %shifted = arith.addf %scaled, %s : f32
    %last = arith.mulf %shifted, %c : f32
    linalg.yield %last : f32
  } -> !d
  return %d : !d
}
