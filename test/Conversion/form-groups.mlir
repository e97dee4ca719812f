// DEFINE: %{opt} = gemcut-opt %s --gemcut-to-contraction --gemcut-fold-views --gemcut-fuse --gemcut-place-views
// DEFINE: %{check} = FileCheck %s --implicit-check-not=grouped
// RUN: %{opt} --gemcut-form-groups=target=sm_90 | %{check} --check-prefixes=CHECK,PAYS
// RUN: %{opt} --gemcut-form-groups='target=sm_90 schedule=pairs=fused' | %{check} --check-prefixes=CHECK,PAYS,FORCED
// RUN: %{opt} --gemcut-form-groups='target=sm_90 schedule=pairs=apart' | %{check}
// RUN: %{opt} --gemcut-form-groups='target=sm_90 split-k=2' | %{check}

// RUN: gemcut run %s --only projections --target gfx942,gfx1201 --device sim --verify-each
// RUN: env GEMCUT_CUDA_LIBRARY=%build/test/cuda/libcuda.so gemcut run %s --only projections --target sm_90

!m = tensor<64x64xf16>
!wide = tensor<64x128xf16>

// The last moves up, past a reader of the first.
// CHECK-LABEL: func.func @projections
// PAYS: %0 = gemcut.contract(%arg0, %arg1 {{.*}} grouped
// PAYS: %1 = gemcut.contract(%arg0, %arg2 {{.*}} grouped
// PAYS: %2 = gemcut.contract(%arg0, %arg3 {{.*}} grouped
// PAYS: gemcut.contract(%0, %1
func.func @projections(%x: !m, %wq: !m, %wk: !m, %wv: !wide) -> (!m, !wide) {
  %q = gemcut.gemm %x, %wq : !m, !m -> !m
  %k = gemcut.gemm %x, %wk : !m, !m -> !m
  %s = gemcut.gemm %q, %k transposed : !m, !m -> !m
  %v = gemcut.gemm %x, %wv : !m, !wide -> !wide
  return %s, %v : !m, !wide
}

// CHECK-LABEL: func.func @waits
func.func @waits(%x: !m, %w: !m) -> (!m, !m) {
  %a = gemcut.gemm %x, %w : !m, !m -> !m
  %b = gemcut.gemm %x, %a : !m, !m -> !m
  return %a, %b : !m, !m
}

// CHECK-LABEL: func.func @other_views
func.func @other_views(%x: !m, %w: !m) -> (!m, !m) {
  %a = gemcut.gemm %x, %w : !m, !m -> !m
  %b = gemcut.gemm %x transposed, %w : !m, !m -> !m
  return %a, %b : !m, !m
}

// Each fills the chip, and is better off with persistent workgroups.
!large = tensor<4096x4096xf16>
// CHECK-LABEL: func.func @large
// FORCED-COUNT-2: grouped
func.func @large(%x: !large, %w: !large, %v: !large) -> (!large, !large) {
  %a = gemcut.gemm %x, %w : !large, !large -> !large
  %b = gemcut.gemm %x, %v : !large, !large -> !large
  return %a, %b : !large, !large
}
