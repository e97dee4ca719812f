// RUN: gemcut-opt %s --split-input-file --verify-diagnostics \
// RUN:   --tile-assign-layouts --tile-allocate-shared --tile-pipeline --mlir-print-local-scope | FileCheck %s

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
// CHECK-LABEL: tile.kernel @through_registers
// CHECK: %[[START:.+]] = tile.cursor %arg0[%batch, %row, %k]
// CHECK: %[[FIRST:.+]] = tile.fetch %[[START]]
// CHECK: %[[SECOND:.+]] = tile.advance %[[START]]
// CHECK: tile.for {{.*}} %cursor = %[[SECOND]] {{.*}} %fetched = %[[FIRST]]
// CHECK:   %[[SLOT:.+]] = tile.slot %{{.+}}[%stage]
// CHECK:   tile.fill %[[SLOT]] from %fetched
// CHECK:   %[[MORE:.+]] = tile.has_next
// CHECK:   tile.if %[[MORE]]
// CHECK-NEXT: tile.fetch %cursor
// CHECK:   tile.advance %cursor
// CHECK:   tile.mma %[[SLOT]]
module attributes {gemcut.target = "gfx942"} {
  tile.kernel @through_registers(%a: !buffer, %d: !buffer) {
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
// Loads by DMA need their slot, so the fill runs ahead too.
// CHECK-LABEL: tile.kernel @by_dma
// CHECK-COUNT-2: tile.fill
// CHECK: tile.for
// CHECK-NOT: tile.fill
// CHECK:   %[[NEXT:.+]] = tile.next_stage %stage
// CHECK:   tile.if
// CHECK:     %[[SLOT:.+]] = tile.slot %{{.+}}[%[[NEXT]]]
// CHECK-NEXT: tile.fill %[[SLOT]]
// CHECK:   tile.mma
module attributes {gemcut.target = "gfx950"} {
  tile.kernel @by_dma(%a: !buffer, %d: !buffer) {
    tile.grid tiles [1, 4, 4] of [1, 64, 64] steps [4] depth 64 (%batch, %row, %col, %slice, %k, %steps) {
      %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
      %p = tile.for %k step 64 count %steps (%at) iter_args(%partial = %zeros : !tile.registers<64x64xf32>) {
        %lhs = tile.copy %a[%batch, %row, %at] : !buffer via #view by dma -> <64x64xf16>
        %rhs = tile.copy %a[%batch, %col, %at] : !buffer via #view by dma -> <64x64xf16>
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
// A copy that moves along the rows gets a new cursor for the next step.
// CHECK-LABEL: tile.kernel @along_rows
// CHECK: tile.cursor %arg0[%batch, %batch, %col]
// CHECK: tile.for
// CHECK:   tile.if
// CHECK:     %[[AT:.+]] = arith.addi %at, %c64
// CHECK-NEXT: tile.cursor %arg0[%batch, %[[AT]], %col]
// CHECK-NOT: tile.advance
module attributes {gemcut.target = "gfx942"} {
  tile.kernel @along_rows(%a: !buffer, %d: !buffer) {
    tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
      %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
      %c4 = arith.constant 4 : index
      %p = tile.for %batch step 64 count %c4 (%at) iter_args(%partial = %zeros : !tile.registers<64x64xf32>) {
        %s = tile.copy %a[%batch, %at, %col] : !buffer via #view -> <64x64xf16>
        %next = tile.mma %s, %s, %partial waves [1, 1] : !tile.shared<64x64xf16>, !tile.shared<64x64xf16>, <64x64xf32>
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
// For producers nothing moves, and the stage counts on from tile to tile.
// CHECK-LABEL: tile.kernel @for_producers
// CHECK: %[[FIRST:.+]] = tile.first_stage %{{.+}} : !tile.barriers
// CHECK: tile.grid {{.*}} iter_args(%[[OUTER:.+]] = %[[FIRST]] : !tile.stage)
// CHECK-NOT: tile.fetch
// CHECK: %[[LOOP:.+]]:4 = tile.for {{.*}} %stage = %[[OUTER]] : !tile.stage)
// CHECK-NEXT: tile.fetch %cursor
// CHECK: tile.yield %[[LOOP]]#3 : !tile.stage
module attributes {gemcut.target = "sm_90"} {
  tile.kernel @for_producers(%a: !buffer, %d: !buffer) {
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
  tile.kernel @k(%a: !buffer, %d: !buffer) {
    tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
      %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
      %first = arith.cmpi eq, %row, %col : index
      tile.if %first {
        // expected-error @+1 {{can only be in loops where producers copy}}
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
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
// CHECK-LABEL: tile.kernel @loads_ahead
// CHECK: %[[FIRST:.+]] = tile.load %arg0[%batch, %row, %k]
// CHECK: tile.for {{.*}} %[[SCALES:[a-z0-9_]+]] = %[[FIRST]]
// CHECK:   tile.if %{{.+}} otherwise(%[[SCALES]])
// CHECK:     tile.load
// CHECK:   tile.fetch
// CHECK:   tile.map {{.*}}%[[SCALES]]
module attributes {gemcut.target = "gfx942"} {
  tile.kernel @loads_ahead(%a: !buffer, %d: memref<65536xf32>) {
    tile.grid tiles [1, 4, 4] of [1, 64, 64] steps [4] depth 64 (%batch, %row, %col, %slice, %k, %steps) {
      %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
      %p = tile.for %k step 64 count %steps (%at) iter_args(%partial = %zeros : !tile.registers<64x64xf32>) {
        %lhs = tile.copy %a[%batch, %row, %at] : !buffer via #view -> <64x64xf16>
        %rhs = tile.copy %a[%batch, %col, %at] : !buffer via #view -> <64x64xf16>
        %scales = tile.load %a[%batch, %row, %at] : !buffer via #view ahead -> <64x1xf16>
        %sums = tile.mma %lhs, %rhs, %partial waves [1, 1] : !tile.shared<64x64xf16>, !tile.shared<64x64xf16>, <64x64xf32>
        %next = tile.map %sums, %scales : <64x64xf32>, <64x1xf16> -> <64x64xf32> {
        ^bb0(%sum: f32, %scale: f16):
          %wide = arith.extf %scale : f16 to f32
          %scaled = arith.mulf %sum, %wide : f32
          gemcut.yield %scaled : f32
        }
        tile.yield %next : !tile.registers<64x64xf32>
      }
      tile.store %p to %d[%batch, %row, %col] via [#view] : <64x64xf32> -> memref<65536xf32>
    }
  }
}
