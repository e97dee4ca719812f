// DEFINE: %{opt} = gemcut-opt %s --gemcut-to-contraction --gemcut-fold-views --gemcut-fuse --gemcut-place-views
// DEFINE: %{check} = FileCheck %s --implicit-check-not=paired
// RUN: %{opt} --gemcut-form-pairs=target=sm_90 | %{check} --check-prefixes=CHECK,PAYS
// RUN: %{opt} --gemcut-form-pairs='target=sm_90 schedule=pairs=fused' | %{check} --check-prefixes=CHECK,PAYS,FORCED,GATHER
// RUN: %{opt} --gemcut-form-pairs='target=sm_90 max-workspace=0' | %{check} --check-prefixes=CHECK,PAYS,FORCED
// RUN: %{opt} --gemcut-form-pairs='target=sm_90 schedule=pairs=apart' | %{check}
// RUN: %{opt} --gemcut-form-pairs='target=sm_90 split-k=2' | %{check}
// RUN: not %{opt} --gemcut-form-pairs=target=sm_9 2>&1 | FileCheck %s --check-prefix=TARGET
// TARGET: unknown target 'sm_9'

!m = tensor<64x64xf16>

// CHECK-LABEL: func.func @gated
// PAYS: %0 = gemcut.contract(%arg0, %arg1 {{.*}} paired
// PAYS: gemcut.contract(%arg0, %arg2 {{.*}} with(%0
func.func @gated(%x: !m, %w: !m, %v: !m) -> !m {
  %a = gemcut.gemm %x, %w : !m, !m -> !m
  %b = gemcut.gemm %x, %v : !m, !m -> !m
  %c = arith.mulf %a, %b : !m
  return %c : !m
}

// CHECK-LABEL: func.func @shares_nothing
func.func @shares_nothing(%x: !m, %y: !m, %w: !m, %v: !m) -> !m {
  %a = gemcut.gemm %x, %w : !m, !m -> !m
  %b = gemcut.gemm %y, %v : !m, !m -> !m
  %c = arith.mulf %a, %b : !m
  return %c : !m
}

// Another reader of the first result moves behind the pair. The third GEMM stays alone.
// CHECK-LABEL: func.func @chain
// PAYS: %0 = gemcut.contract(%arg0, %arg1 {{.*}} paired
// PAYS: %1 = gemcut.contract(%0, %arg2
// PAYS: gemcut.contract(%arg2, %0
// PAYS: gemcut.contract(%1, %arg1
func.func @chain(%x: !m, %w: !m, %v: !m) -> (!m, !m) {
  %a = gemcut.gemm %x, %w : !m, !m -> !m
  %other = gemcut.gemm %v, %a : !m, !m -> !m
  %b = gemcut.gemm %a, %v : !m, !m -> !m
  %c = gemcut.gemm %b, %w : !m, !m -> !m
  return %c, %other : !m, !m
}

// No workgroup holds a column of the first result.
// CHECK-LABEL: func.func @transposes
func.func @transposes(%x: !m, %w: !m, %v: !m) -> !m {
  %a = gemcut.gemm %x, %w : !m, !m -> !m
  %b = gemcut.gemm %a transposed, %v : !m, !m -> !m
  return %b : !m
}

// A chain of few rows would leave most of the chip idle.
// CHECK-LABEL: func.func @few_rows
// FORCED: paired
func.func @few_rows(%x: tensor<64x1024xf16>, %w: tensor<1024x8192xf16>, %v: tensor<8192x64xf16>) -> !m {
  %a = gemcut.gemm %x, %w : tensor<64x1024xf16>, tensor<1024x8192xf16> -> tensor<64x8192xf16>
  %b = gemcut.gemm %a, %v : tensor<64x8192xf16>, tensor<8192x64xf16> -> !m
  return %b : !m
}

// CHECK-LABEL: func.func @too_wide
func.func @too_wide(%x: !m, %w: !m, %v: tensor<64x512xf16>) -> tensor<64x512xf16> {
  %a = gemcut.gemm %x, %w : !m, !m -> !m
  %b = gemcut.gemm %a, %v : !m, tensor<64x512xf16> -> tensor<64x512xf16>
  return %b : tensor<64x512xf16>
}

// CHECK-LABEL: func.func @norm
// PAYS: paired
// PAYS: gemcut.fold_row
func.func @norm(%x: !m, %w: !m) -> !m {
  %a = gemcut.gemm %x, %w : !m, !m -> !m
  %y, %mean, %invvar = gemcut.layer_norm %a : !m -> !m, tensor<64xf32>, tensor<64xf32>
  return %y : !m
}

// One column of tiles would leave most of the chip idle, and the pair saves no workspace.
// CHECK-LABEL: func.func @gathers
// GATHER: gemcut.contract({{.*}} paired
// GATHER: gemcut.prologue {{.*}} gathers
func.func @gathers(%x: tensor<4096x512xf16>, %w: tensor<4x512x64xf16>, %sizes: tensor<4xi32>, %slots: tensor<2048x2xi32>)
    -> tensor<2048x64xf16> {
  %y = gemcut.gemm %x, %w sizes(%sizes : tensor<4xi32>) limits ragged : tensor<4096x512xf16>, tensor<4x512x64xf16> -> tensor<4096x64xf16>
  %sums = gemcut.gather %y[%slots] : tensor<4096x64xf16>, tensor<2048x2xi32> -> tensor<2048x64xf16>
  return %sums : tensor<2048x64xf16>
}
