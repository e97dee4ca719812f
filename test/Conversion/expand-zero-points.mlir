// DEFINE: %{run} = gemcut-opt %s --gemcut-to-contraction --gemcut-expand-zero-points
// RUN: %{run} | FileCheck %s
// RUN: %{run}=max-workspace=0 | FileCheck %s --check-prefix=CAPPED

!a = tensor<16x64xi8>
!b = tensor<24x64xi8>
!zero = tensor<1x1xi8>

// CHECK-LABEL: @left_zero
// CHECK: %[[CODES:.*]] = gemcut.prologue %arg1
// CHECK: %[[SUMS:.*]] = gemcut.contract(%[[CODES]] {{.*}} -> tensor<1x24xi32>
// CHECK: gemcut.contract(%arg0, %arg1 {{.*}} with(%[[SUMS]], %arg2
// CHECK: arith.muli
// CHECK-NEXT: arith.subi
// CAPPED-LABEL: @left_zero
// CAPPED-NEXT: gemcut.prologue %arg0 with(%arg2
func.func @left_zero(%a: !a, %b: !b, %zero: !zero) -> tensor<16x24xi32> {
  %x = gemcut.dequantize %a zeros(%zero : !zero) block [16, 64] : !a -> tensor<16x64xi32>
  %d = gemcut.gemm %x, %b transposed : tensor<16x64xi32>, !b -> tensor<16x24xi32>
  return %d : tensor<16x24xi32>
}

// CHECK-LABEL: @changes_along_k
// CHECK-NEXT: %[[X:.*]] = gemcut.prologue %arg0 with(%arg2
// CHECK: gemcut.contract(%[[X]], %arg1
func.func @changes_along_k(%a: !a, %b: !b, %zeros: tensor<1x2xi8>) -> tensor<16x24xi32> {
  %x = gemcut.dequantize %a zeros(%zeros : tensor<1x2xi8>) block [16, 32] : !a -> tensor<16x64xi32>
  %d = gemcut.gemm %x, %b transposed : tensor<16x64xi32>, !b -> tensor<16x24xi32>
  return %d : tensor<16x24xi32>
}

// The sum of floats could pass 2^31.
!long = tensor<16x70000xi8>
// CHECK-LABEL: @too_long
// CHECK: gemcut.contract
// CHECK-NEXT: ^bb0(%{{.*}}: f32)
func.func @too_long(%a: !long, %zero: !zero) -> tensor<16x16xf32> {
  %x = gemcut.dequantize %a zeros(%zero : !zero) block [16, 70000] : !long -> tensor<16x70000xf32>
  %d = gemcut.gemm %x, %a transposed : tensor<16x70000xf32>, !long -> tensor<16x16xf32>
  return %d : tensor<16x16xf32>
}
