// RUN: gemcut-opt %s --split-input-file --gemcut-to-contraction | FileCheck %s
// RUN: gemcut compile %s --only windowed --target gfx942 --split-k 4 --emit scheduled | FileCheck %s --check-prefix=SPLIT
// RUN: gemcut compile %s --only windowed --target gfx942 --split-k 1 --emit tile | FileCheck %s --check-prefix=TILE
// RUN: gemcut compile %s --only windowed --target sm_90 --emit synchronized \
// RUN:   --schedule tile=128x64x64,waves=2x1,loop=pingpong,split=1 | FileCheck %s --check-prefix=HOPPER

!q = tensor<2x4x256x64xf16>
!kv = tensor<2x2x1024x64xf16>
!lse = tensor<2x4x256xf32>

// CHECK-LABEL: @windowed
// CHECK: gemcut.attend fwd({{.*}} scale 1.25{{0*}}e-01 heads 4 before 499 after 0 bottom_right {{.*}}-> tensor<2x4x256x64xf16>{{$}}

// SPLIT: %[[PARTS:.*]]:2 = gemcut.attend fwd({{.*}} slices 4 {{.*}} -> tensor<4x8x256x64xf32>, tensor<4x8x256x1xf32>
// SPLIT: gemcut.contract() via [] with(%[[PARTS]]#0, %[[PARTS]]#0, %[[PARTS]]#0, %[[PARTS]]#0, %[[PARTS]]#1,

// Only blocks at an edge are masked, and the sums shrink only where a score has grown.
// TILE: tile.for
// TILE: %[[SCORES:.*]] = tile.mma
// TILE: tile.if %{{.*}} otherwise(%[[SCORES]])
// TILE: %[[GROWN:.*]] = tile.any
// TILE: tile.if %[[GROWN]]
// TILE: math.exp2
// TILE: tile.mma

// A step starts both of its MMAs in its turn, and its softmax waits only for the first.
// HOPPER: tile.take_turn
// HOPPER: %[[SCORES:.*]] = tile.mma {{.*}} async
// HOPPER: %[[SUM:.*]] = tile.mma {{.*}} async
// HOPPER: tile.pass_turn
// HOPPER: tile.mma_wait{{.*}}%[[SCORES]]
// HOPPER: math.exp2
// HOPPER: tile.mma_wait{{.*}}%[[SUM]]
func.func @windowed(%q: !q, %k: !kv, %v: !kv) -> !q {
  %o, %lse = gemcut.attention %q, %k, %v causal bottom_right window 500 : !q, !kv, !kv -> !q, !lse
  return %o : !q
}

// The heads that share their keys lie in one tile.
// CHECK-LABEL: @decoding
// CHECK: gemcut.attend fwd({{.*}} packed 2 lengths paged
func.func @decoding(%q: tensor<3x4x1x64xf16>, %k: !kv, %lengths: tensor<3xi32>, %pages: tensor<3x2xi32>) -> tensor<3x4x1x64xf16> {
  %o, %lse = gemcut.attention %q, %k, %k lengths(%lengths : tensor<3xi32>) pages(%pages : tensor<3x2xi32>)
      : tensor<3x4x1x64xf16>, !kv, !kv -> tensor<3x4x1x64xf16>, tensor<3x4x1xf32>
  return %o : tensor<3x4x1x64xf16>
}

// The row sums, and two kernels whose regions also give the slope of the square.
// CHECK-LABEL: @gradients
// CHECK: gemcut.contract
// CHECK: gemcut.attend dq(
// CHECK: gemcut.yield %{{.*}}, %{{.*}} : f32, f32
// CHECK: gemcut.attend dkv(
// CHECK: gemcut.yield %{{.*}}, %{{.*}} : f32, f32
func.func @gradients(%q: !q, %k: !kv, %v: !kv, %o: !q, %lse: !lse, %do: !q) -> (!q, !kv, !kv) {
  %d:3 = gemcut.attention_backward %q, %k, %v, %o, %lse, %do : (!q, !kv, !kv, !q, !lse, !q) -> (!q, !kv, !kv) {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
    %square = arith.mulf %s, %s : f32
    gemcut.yield %square : f32
  }
  return %d#0, %d#1, %d#2 : !q, !kv, !kv
}
