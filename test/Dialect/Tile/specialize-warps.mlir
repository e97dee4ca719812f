// RUN: gemcut-opt %s --split-input-file --verify-diagnostics \
// RUN:   --tile-assign-layouts --tile-allocate-shared --tile-pipeline --tile-specialize-warps --mlir-print-local-scope | FileCheck %s

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
// CHECK-LABEL: tile.kernel @overlaps_steps
// CHECK: %[[BARRIERS:.+]] = tile.mbarriers {{.*}} arrivals [1, 4]
// CHECK: tile.roles one_producer consumers
// CHECK-NOT: tile.cursor
// CHECK:   %[[LOOP:.+]]:3 = tile.for {{.*}} %[[PREVIOUS:stage_[0-9]+]] =
// CHECK:     tile.wait full %[[BARRIERS]][%stage]
// CHECK:     tile.mma {{.*}} async
// CHECK-NEXT: tile.mma_wait pending 1
// CHECK-NEXT: tile.has_previous
// CHECK-NEXT: tile.if
// CHECK-NEXT: tile.arrive empty %[[BARRIERS]][%[[PREVIOUS]]]
// CHECK:   %[[DONE:.+]] = tile.mma_wait %[[LOOP]]#0
// CHECK-NEXT: tile.arrive empty %[[BARRIERS]][%[[LOOP]]#2]
// CHECK-NEXT: tile.store %[[DONE]]
// CHECK: producers
// CHECK:     tile.wait empty %[[BARRIERS]][%stage]
// CHECK-NEXT: tile.arrive full %[[BARRIERS]][%stage] by tma expecting
// CHECK-COUNT-2: tile.fill {{.*}} signal %[[BARRIERS]][%stage]
// CHECK-NOT: tile.mma
module attributes {gemcut.target = "sm_90"} {
  tile.kernel @overlaps_steps(%a: !buffer, %d: !buffer) {
    tile.grid tiles [1, 4, 4] of [1, 64, 64] steps [4] depth 64 (%batch, %row, %col, %slice, %k, %steps) {
      %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
      %p = tile.for %k step 64 count %steps (%at) iter_args(%partial = %zeros : !tile.registers<64x64xf32>) {
        %lhs = tile.copy %a[%batch, %row, %at] : !buffer via #view -> <64x64xf16>
        %rhs = tile.copy %a[%batch, %col, %at] : !buffer via #view -> <64x64xf16>
        %next = tile.mma %lhs, %rhs, %partial waves [1, 1] : !tile.shared<64x64xf16>, !tile.shared<64x64xf16>, <64x64xf32>
        tile.yield %next : !tile.registers<64x64xf32>
      }
      tile.store %p to %d[%batch, %row, %col] via [#view] : <64x64xf32> -> !buffer {
      ^bb0(%sum: f32):
        %half = arith.truncf %sum : f32 to f16
        gemcut.yield %half : f16
      }
    }
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
// Each of 128 producers arrives for what it has written, and one for TMA.
// CHECK-LABEL: tile.kernel @gathers threads 128 producers 4
// CHECK: arrivals [129, 4]
// CHECK: tile.roles consumers
// CHECK: tile.wait full %{{.+}}[%stage] fence
// CHECK: producers
// CHECK: by tma expecting
// CHECK: tile.arrive full %{{.+}}[%stage] by registers
module attributes {gemcut.target = "sm_90"} {
  tile.kernel @gathers(%a: !buffer, %d: !buffer) {
    tile.grid tiles [1, 4, 4] of [1, 64, 64] steps [4] depth 64 (%batch, %row, %col, %slice, %k, %steps) {
      %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
      %p = tile.for %k step 64 count %steps (%at) iter_args(%partial = %zeros : !tile.registers<64x64xf32>) {
        %lhs = tile.copy %a[%batch, %row, %at] : !buffer via #view -> <64x64xf16>
        %rhs = tile.copy %a[%batch, %col, %at] : !buffer via #view by registers -> <64x64xf16>
        %next = tile.mma %lhs, %rhs, %partial waves [1, 1] : !tile.shared<64x64xf16>, !tile.shared<64x64xf16>, <64x64xf32>
        tile.yield %next : !tile.registers<64x64xf32>
      }
      tile.store %p to %d[%batch, %row, %col] via [#view] : <64x64xf32> -> !buffer {
      ^bb0(%sum: f32):
        %half = arith.truncf %sum : f32 to f16
        gemcut.yield %half : f16
      }
    }
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
// A result that is used at once is waited for, and the slot is held until its last reader.
// CHECK-LABEL: tile.kernel @chain
// CHECK: %[[FIRST:.+]] = tile.mma
// CHECK-NEXT: tile.mma_wait %[[FIRST]]
// CHECK-NOT: tile.arrive
// CHECK: %[[SECOND:.+]] = tile.mma
// CHECK-NEXT: tile.mma_wait %[[SECOND]]
// CHECK-NEXT: tile.arrive empty
module attributes {gemcut.target = "sm_90"} {
  tile.kernel @chain(%a: !buffer, %d: !buffer) {
    tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
      %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
      %s = tile.copy %a[%batch, %row, %col] : !buffer via #view -> <64x64xf16>
      %p = tile.mma %s, %s, %zeros waves [1, 1] : !tile.shared<64x64xf16>, !tile.shared<64x64xf16>, <64x64xf32>
      %half = tile.map %p : <64x64xf32> -> <64x64xf16> {
      ^bb0(%sum: f32):
        %rounded = arith.truncf %sum : f32 to f16
        gemcut.yield %rounded : f16
      }
      %q = tile.mma %half, %s, %zeros waves [1, 1] : !tile.registers<64x64xf16>, !tile.shared<64x64xf16>, <64x64xf32>
      tile.store %q to %d[%batch, %row, %col] via [#view] : <64x64xf32> -> !buffer {
      ^bb0(%sum: f32):
        %narrow = arith.truncf %sum : f32 to f16
        gemcut.yield %narrow : f16
      }
    }
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
// CHECK-LABEL: tile.kernel @teams
// CHECK: tile.grid {{.*}} iter_args(%[[STAGE:.+]] = %{{.+}} : !tile.stage, %[[OWNER:.+]] = %c0 : index)
// CHECK-NEXT: tile.team %[[OWNER]]
// CHECK:   tile.hand_over
// CHECK-NEXT: tile.mma_wait
// CHECK: tile.next_stage %[[STAGE]] by %steps
// CHECK: arith.xori %[[OWNER]]
module attributes {gemcut.target = "sm_90"} {
  tile.kernel @teams teams 2 (%a: !buffer, %d: !buffer) {
    tile.grid tiles [1, 4, 4] of [1, 64, 64] steps [4] depth 64 workgroups 8 persistent (%batch, %row, %col, %slice, %k, %steps) {
      %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
      %p = tile.for %k step 64 count %steps (%at) iter_args(%partial = %zeros : !tile.registers<64x64xf32>) {
        %lhs = tile.copy %a[%batch, %row, %at] : !buffer via #view -> <64x64xf16>
        %rhs = tile.copy %a[%batch, %col, %at] : !buffer via #view -> <64x64xf16>
        %next = tile.mma %lhs, %rhs, %partial waves [1, 1] : !tile.shared<64x64xf16>, !tile.shared<64x64xf16>, <64x64xf32>
        tile.yield %next : !tile.registers<64x64xf32>
      }
      tile.store %p to %d[%batch, %row, %col] via [#view] : <64x64xf32> -> !buffer {
      ^bb0(%sum: f32):
        %half = arith.truncf %sum : f32 to f16
        gemcut.yield %half : f16
      }
    }
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
// CHECK-LABEL: tile.kernel @no_roles
// CHECK-NOT: tile.roles
module attributes {gemcut.target = "sm_80"} {
  tile.kernel @no_roles(%a: !buffer, %d: !buffer) {
    tile.grid tiles [1, 4, 4] of [1, 64, 64] steps [4] depth 64 (%batch, %row, %col, %slice, %k, %steps) {
      %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
      %p = tile.for %k step 64 count %steps (%at) iter_args(%partial = %zeros : !tile.registers<64x64xf32>) {
        %lhs = tile.copy %a[%batch, %row, %at] : !buffer via #view -> <64x64xf16>
        %rhs = tile.copy %a[%batch, %col, %at] : !buffer via #view -> <64x64xf16>
        %next = tile.mma %lhs, %rhs, %partial waves [1, 1] : !tile.shared<64x64xf16>, !tile.shared<64x64xf16>, <64x64xf32>
        tile.yield %next : !tile.registers<64x64xf32>
      }
      tile.store %p to %d[%batch, %row, %col] via [#view] : <64x64xf32> -> !buffer {
      ^bb0(%sum: f32):
        %half = arith.truncf %sum : f32 to f16
        gemcut.yield %half : f16
      }
    }
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
module attributes {gemcut.target = "sm_90"} {
  tile.kernel @k teams 2 (%a: !buffer, %d: !buffer) {
    // expected-error @+1 {{needs one loop with all its copies for teams}}
    tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
      %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
      %s = tile.copy %a[%batch, %row, %col] : !buffer via #view -> <64x64xf16>
      %p = tile.mma %s, %s, %zeros waves [1, 1] : !tile.shared<64x64xf16>, !tile.shared<64x64xf16>, <64x64xf32>
      tile.store %p to %d[%batch, %row, %col] via [#view] : <64x64xf32> -> !buffer {
      ^bb0(%sum: f32):
        %half = arith.truncf %sum : f32 to f16
        gemcut.yield %half : f16
      }
    }
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
// The producers count their steps over all tiles.
// CHECK-LABEL: tile.kernel @keeps_right
// CHECK: producers {
// CHECK: %[[LEFT:.+]] = tile.fetch
// CHECK: %[[RIGHT:.+]] = tile.fetch
// CHECK: %[[FIRST:.+]] = arith.cmpi ult, %[[PASSED:.+]], %c4
// CHECK-NEXT: tile.if %[[FIRST]]
// CHECK-NEXT:   tile.arrive full {{.*}} expecting %[[LEFT]], %[[RIGHT]]
// CHECK-NEXT:   tile.fill {{.*}} from %[[RIGHT]]
// CHECK: %[[LATER:.+]] = arith.cmpi uge, %[[PASSED]], %c4
// CHECK-NEXT: tile.if %[[LATER]]
// CHECK-NEXT:   tile.arrive full {{.*}} expecting %[[LEFT]]{{$}}
// CHECK-NEXT: }
// CHECK: arith.addi %[[PASSED]], %c1
// CHECK-NEXT: tile.fill {{.*}} from %[[LEFT]]
module attributes {gemcut.target = "sm_90"} {
  tile.kernel @keeps_right(%a: !buffer, %d: !buffer) {
    tile.grid tiles [1, 4, 1] of [1, 64, 64] steps [2] depth 64 workgroups 1 (%batch, %row, %col, %slice, %k, %steps) {
      %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
      %p = tile.for %k step 64 count %steps (%at) iter_args(%partial = %zeros : !tile.registers<64x64xf32>) {
        %lhs = tile.copy %a[%batch, %row, %at] : !buffer via #view stages 4 -> <64x64xf16>
        %rhs = tile.copy %a[%batch, %col, %at] : !buffer via #view stages 4 resident -> <64x64xf16>
        %next = tile.mma %lhs, %rhs, %partial waves [1, 1] : !tile.shared<64x64xf16>, !tile.shared<64x64xf16>, <64x64xf32>
        tile.yield %next : !tile.registers<64x64xf32>
      }
      tile.store %p to %d[%batch, %row, %col] via [#view] : <64x64xf32> -> !buffer {
      ^bb0(%sum: f32):
        %half = arith.truncf %sum : f32 to f16
        gemcut.yield %half : f16
      }
    }
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
module attributes {gemcut.target = "sm_90"} {
  tile.kernel @keeps_both(%a: !buffer, %d: !buffer) {
    tile.grid tiles [1, 4, 1] of [1, 64, 64] steps [2] depth 64 workgroups 1 (%batch, %row, %col, %slice, %k, %steps) {
      %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
      %p = tile.for %k step 64 count %steps (%at) iter_args(%partial = %zeros : !tile.registers<64x64xf32>) {
        // expected-error @+1 {{needs a copy by TMA that is not marked resident}}
        %lhs = tile.copy %a[%batch, %row, %at] : !buffer via #view stages 4 resident -> <64x64xf16>
        %rhs = tile.copy %a[%batch, %col, %at] : !buffer via #view stages 4 resident -> <64x64xf16>
        %next = tile.mma %lhs, %rhs, %partial waves [1, 1] : !tile.shared<64x64xf16>, !tile.shared<64x64xf16>, <64x64xf32>
        tile.yield %next : !tile.registers<64x64xf32>
      }
      tile.store %p to %d[%batch, %row, %col] via [#view] : <64x64xf32> -> !buffer {
      ^bb0(%sum: f32):
        %half = arith.truncf %sum : f32 to f16
        gemcut.yield %half : f16
      }
    }
  }
}
