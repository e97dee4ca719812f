// RUN: gemcut-opt %s --split-input-file --verify-diagnostics --gemcut-to-contraction | FileCheck %s

// CHECK-LABEL: @into_gemm
// CHECK-NEXT: %[[ROWS:.*]] = gemcut.prologue %arg0 with(%arg1 : tensor<20xi32>) via [#{{.*}}] gathers
// CHECK: gemcut.contract(%[[ROWS]], %arg2
// CHECK-NOT: gemcut.contract
func.func @into_gemm(%x: tensor<9x64xf16>, %order: tensor<20xi32>, %b: tensor<64x8xf16>) -> tensor<20x8xf16> {
  %rows = gemcut.gather %x[%order] : tensor<9x64xf16>, tensor<20xi32> -> tensor<20x64xf16>
  %d = gemcut.gemm %rows, %b : tensor<20x64xf16>, tensor<64x8xf16> -> tensor<20x8xf16>
  return %d : tensor<20x8xf16>
}

// -----

// CHECK-LABEL: @weighted
// CHECK-NEXT: %[[TERMS:.*]] = gemcut.prologue %arg0 with(%arg2, %arg1 {{.*}} gathers
// CHECK: arith.mulf
// CHECK: gemcut.contract(%[[TERMS]] : tensor<9x64xf32>)
func.func @weighted(%x: tensor<9x64xf16>, %slots: tensor<5x2xi32>, %w: tensor<5x2xf32>) -> tensor<5x64xf16> {
  %sums = gemcut.gather %x[%slots] weights(%w : tensor<5x2xf32>) : tensor<9x64xf16>, tensor<5x2xi32> -> tensor<5x64xf16>
  return %sums : tensor<5x64xf16>
}

// -----

func.func @f(%x: tensor<9x64xf16>, %order: tensor<20xi8>) {
  // expected-error @+1 {{the indices must be a vector or a matrix of i32}}
  %rows = gemcut.gather %x[%order] : tensor<9x64xf16>, tensor<20xi8> -> tensor<20x64xf16>
  return
}

// -----

func.func @f(%x: tensor<9x64xf16>, %order: tensor<20xi32>) {
  // expected-error @+1 {{the number of rows of the result is 9, but must be 20}}
  %rows = gemcut.gather %x[%order] : tensor<9x64xf16>, tensor<20xi32> -> tensor<9x64xf16>
  return
}

// -----

func.func @f(%x: tensor<9x64xf16>, %slots: tensor<5x2xi32>, %w: tensor<5xf32>) {
  // expected-error @+1 {{the weights must have the shape of the indices}}
  %sums = gemcut.gather %x[%slots] weights(%w : tensor<5xf32>) : tensor<9x64xf16>, tensor<5x2xi32> -> tensor<5x64xf16>
  return
}

// -----

func.func @f(%x: tensor<9x64xf16>) {
  // expected-error @+1 {{a last operand of i32 that its body does not use}}
  %rows = gemcut.prologue %x gathers : tensor<9x64xf16> -> tensor<9x64xf16> {
  ^bb0(%element: f16):
    gemcut.yield %element : f16
  }
  return
}
