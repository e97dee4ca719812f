// RUN: gemcut-opt %s --split-input-file --verify-diagnostics --gemcut-to-contraction \
// RUN:   --gemcut-select-schedule='target=sm_90 split-k=1 schedule=tile=128x128x64,stages=3,cluster=1' \
// RUN:   --gemcut-to-tile --mlir-print-local-scope | FileCheck %s

// wgmma reads either orientation, so each ring keeps its factor's.
// CHECK-LABEL: func.func @aligned
// CHECK-SAME: %arg0: memref<65536xf16> {gemcut.name = "a", gemcut.role = "input"}
// CHECK-SAME: %arg2: memref<65536xf16> {gemcut.name = "out0", gemcut.role = "output"}) {
// CHECK: tile.launch @kernels::@aligned_0(%arg0, %arg1, %arg2) offsets [0, 0, 0]
// CHECK: tile.ring : !tile.ring<3 x 128x64xf16, k_major, swizzle 128>
// CHECK: tile.ring : !tile.ring<3 x 128x64xf16, row_major, swizzle 128>
// CHECK: tile.grid tiles [1, 2, 2] slices 1
// CHECK: tile.k_loop %slice loaders 1
// CHECK-COUNT-2: tile.copy {{.*}} tma :
// CHECK: tile.store {{.*}} tma :
func.func @aligned(%a: tensor<256x256xf16> {gemcut.name = "a"}, %b: tensor<256x256xf16>) -> tensor<256x256xf16> {
  %d = gemcut.gemm %a, %b : tensor<256x256xf16>, tensor<256x256xf16> -> tensor<256x256xf16>
  return %d : tensor<256x256xf16>
}

// -----

// Rows of 255 elements are beyond TMA, so warps gather them.
// CHECK-LABEL: func.func @unaligned
// CHECK: tile.k_loop %slice loaders 8
// CHECK: tile.copy %arg0{{.*}} to %{{[0-9]+}} :
// CHECK: tile.copy %arg1{{.*}} tma :
func.func @unaligned(%a: tensor<256x255xf16>, %b: tensor<255x256xf16>) -> tensor<256x256xf16> {
  %d = gemcut.gemm %a, %b : tensor<256x255xf16>, tensor<255x256xf16> -> tensor<256x256xf16>
  return %d : tensor<256x256xf16>
}

// -----

// Results that stay inside the function live in the workspace.
// CHECK-LABEL: func.func @chain
// CHECK-SAME: %arg1: memref<4096xf16> {gemcut.name = "in1", gemcut.role = "inout"}
// CHECK-SAME: %arg2: memref<16384xi8> {gemcut.name = "workspace", gemcut.role = "workspace"}
// CHECK-NEXT: @chain_0(%arg0, %arg2) offsets [0, 0]
// CHECK-NEXT: @chain_1(%arg2, %arg0, %arg2) offsets [0, 0, 8192]
// CHECK-NEXT: @chain_2(%arg2, %arg0, %arg1, %arg1) offsets [8192, 0, 0, 0]
!square = tensor<64x64xf16>
func.func @chain(%a: !square, %c: !square) -> !square {
  %0 = gemcut.gemm %a, %a : !square, !square -> !square
  %1 = gemcut.gemm %0, %a : !square, !square -> !square
  %2 = gemcut.gemm %1, %a plus %c in_place : !square, !square, !square -> !square
  return %2 : !square
}

// -----

!square = tensor<64x64xf16>
func.func @overwrites_its_factor(%a: !square) -> !square {
  // expected-error @+1 {{would overwrite a tensor that is still needed}}
  %0 = gemcut.gemm %a, %a plus %a in_place : !square, !square, !square -> !square
  return %0 : !square
}

// -----

func.func @other_op(%a: tensor<4xf16>) -> tensor<4xf16> {
  // expected-error @+1 {{cannot be compiled}}
  %0 = arith.negf %a : tensor<4xf16>
  return %0 : tensor<4xf16>
}

// -----

// expected-error @+1 {{must return distinct, computed tensors}}
func.func @identity(%a: tensor<4xf16>) -> tensor<4xf16> {
  return %a : tensor<4xf16>
}

// -----

// expected-error @+1 {{is not a static tensor of a known type}}
func.func @scalar(%a: f32) {
  return
}
