// RUN: gemcut-opt %s --split-input-file --verify-diagnostics --gemcut-to-contraction --gemcut-fuse \
// RUN:   --gemcut-select-schedule='target=sm_90 split-k=1 schedule=tile=128x128x64,stages=3,cluster=1' \
// RUN:   --gemcut-to-tile --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: func.func @aligned
// CHECK-SAME: %arg0: memref<65536xf16> {gemcut.name = "a", gemcut.role = "input", gemcut.shape = #gemcut.sizes<[256, 256]>}
// CHECK-SAME: %arg2: memref<65536xf16> {gemcut.name = "out0", gemcut.role = "output", gemcut.shape = #gemcut.sizes<[256, 256]>}) {
// CHECK: tile.launch @kernels::@aligned_0(%arg0, %arg1, %arg2) offsets [0, 0, 0]
// CHECK: tile.kernel @{{.*}} producers 1
// CHECK: tile.grid tiles [1, 2, 2] of [1, 128, 128] steps [4] depth 64 {{.*}}persistent
// CHECK: %[[PRODUCT:.+]] = tile.for %k step 64 count %steps
// CHECK-NEXT: %[[LHS:.+]] = tile.copy %arg0[%batch, %row, %at] {{.*}} stages 3 -> <128x64xf16>
// CHECK-NEXT: %[[RHS:.+]] = tile.copy %arg1[%batch, %col, %at] {{.*}} stages 3 -> <128x64xf16>
// CHECK-NEXT: tile.mma %[[LHS]], %[[RHS]], %partial waves [2, 1] using "wgmma_f16"
// CHECK: tile.store %[[PRODUCT]] to %arg2[%batch, %row, %col]
func.func @aligned(%a: tensor<256x256xf16> {gemcut.name = "a"}, %b: tensor<256x256xf16>) -> tensor<256x256xf16> {
  %d = gemcut.gemm %a, %b : tensor<256x256xf16>, tensor<256x256xf16> -> tensor<256x256xf16>
  return %d : tensor<256x256xf16>
}

// -----

// Rows of 255 elements are beyond TMA, so warps gather them.
// CHECK-LABEL: func.func @unaligned
// CHECK: tile.kernel @{{.*}} producers 8
func.func @unaligned(%a: tensor<256x255xf16>, %b: tensor<255x256xf16>) -> tensor<256x256xf16> {
  %d = gemcut.gemm %a, %b : tensor<256x255xf16>, tensor<255x256xf16> -> tensor<256x256xf16>
  return %d : tensor<256x256xf16>
}

// -----

// Results that stay inside the function live in the workspace.
// CHECK-LABEL: func.func @chain
// CHECK-SAME: %arg1: memref<4096xf16> {gemcut.name = "in1", gemcut.role = "inout", gemcut.shape = #gemcut.sizes<[64, 64]>}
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
func.func @overwrites_its_operand(%a: !square) -> !square {
  // expected-error @+1 {{would overwrite a tensor that is still needed}}
  %0 = gemcut.gemm %a, %a plus %a in_place : !square, !square, !square -> !square
  return %0 : !square
}

// -----

func.func @other_op(%a: tensor<4xf16>) -> tensor<4xf16> {
  // expected-error @+1 {{cannot be compiled}}
  %0 = tensor.empty() : tensor<4xf16>
  return %0 : tensor<4xf16>
}

// -----

// expected-error @+1 {{must return distinct, computed tensors}}
func.func @identity(%a: tensor<4xf16>) -> tensor<4xf16> {
  return %a : tensor<4xf16>
}

// -----

// expected-error @+1 {{is not a tensor of known sizes and type}}
func.func @scalar(%a: f32) {
  return
}

// -----

// Another thread may have written the transposed element by then.
!square = tensor<64x64xf16>
func.func @overwrites_its_epilogue_operand(%a: !square, %c: !square) -> (!square, !square) {
  %0 = gemcut.gemm %a, %a plus %c in_place : !square, !square, !square -> !square
  %empty = tensor.empty() : !square
  %1 = linalg.transpose ins(%c : !square) outs(%empty : !square) permutation = [1, 0]
  // expected-error @+1 {{would overwrite a tensor that is still needed}}
  %2 = arith.addf %0, %1 : !square
  return %0, %2 : !square, !square
}

// -----

// One kernel has a grid for each member, the longest k first.
// CHECK-LABEL: func.func @group
// CHECK-NEXT: tile.launch @kernels::@group_0
// CHECK-NEXT: return
// CHECK: tile.kernel @group_0
// CHECK-NEXT: tile.group
// CHECK-NEXT: tile.grid tiles [1, 2, 2] {{.*}} sizes(%{{.+}} : memref<3xi32>) {{.*}} limits m room [1, 256, 256, 256]
// CHECK: }, {
// CHECK-NEXT: tile.grid tiles [1, 1, 1]
!small = tensor<64x64xf16>
!large = tensor<256x256xf16>
func.func @group(%a: !small, %b: !large, %sizes: tensor<3xi32>) -> (!small, !large) {
  %0 = gemcut.gemm %a, %a grouped : !small, !small -> !small
  %1 = gemcut.gemm %b, %b sizes(%sizes : tensor<3xi32>) limits m grouped : !large, !large -> !large
  return %0, %1 : !small, !large
}

// -----

!square = tensor<64x64xf16>
func.func @dependent_group(%a: !square) -> !square {
  %0 = gemcut.gemm %a, %a grouped : !square, !square -> !square
  // expected-error @+1 {{depends on another member of its group}}
  %1 = gemcut.gemm %0, %a grouped : !square, !square -> !square
  return %1 : !square
}

// -----

// Each of the three groups may end in a tile that is not full.
// CHECK-LABEL: func.func @ragged
// CHECK: tile.grid tiles [1, {{[45]}}, 1] {{.*}} sizes(%{{.+}} : memref<3xi32>) {{.*}} limits ragged
!rows = tensor<256x64xf16>
func.func @ragged(%a: !rows, %b: tensor<3x64x64xf16>, %sizes: tensor<3xi32>) -> !rows {
  %0 = gemcut.gemm %a, %b sizes(%sizes : tensor<3xi32>) limits ragged : !rows, tensor<3x64x64xf16> -> !rows
  return %0 : !rows
}

// -----

func.func @returns_a_prologue(%a: tensor<4xf16>) -> tensor<4xf16> {
  // expected-error @+1 {{must be used as a left or right operand}}
  %0 = gemcut.prologue %a : tensor<4xf16> -> tensor<4xf16> {
  ^bb0(%element: f16):
    gemcut.yield %element : f16
  }
  return %0 : tensor<4xf16>
}

// -----

// An epilogue is cut at each reduction of its rows, which end before the tile does.
// CHECK-LABEL: func.func @norm
// CHECK: %[[X:.+]] = tile.load %arg0[%batch, %row, %col]
// CHECK: %[[WIDE:.+]] = tile.map %[[X]]
// CHECK: %[[TOTAL:.+]] = tile.reduce add %[[WIDE]] columns [1000]
// CHECK: tile.map %[[WIDE]], %[[TOTAL]]
// CHECK: tile.reduce add
// CHECK: tile.store
!rows = tensor<64x1000xf16>
func.func @norm(%x: !rows, %bias: tensor<1000xf16>) -> !rows {
  %0:3 = gemcut.layer_norm %x beta(%bias : tensor<1000xf16>) : !rows -> !rows, tensor<64xf32>, tensor<64xf32>
  return %0#0 : !rows
}

// -----

func.func @f(%a: tensor<64x64xf16>, %c: tensor<64x64xf16> {gemcut.constant}) -> tensor<64x64xf16> {
  // expected-error @+1 {{would overwrite a constant argument}}
  %d = gemcut.gemm %a, %a plus %c in_place : tensor<64x64xf16>, tensor<64x64xf16>, tensor<64x64xf16> -> tensor<64x64xf16>
  return %d : tensor<64x64xf16>
}
