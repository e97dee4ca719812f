// RUN: gemcut-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{a tile has rows and columns}}
func.func private @f(!tile.registers<64xf32>)

// -----

// expected-error @+1 {{a tile has from 1 to 2^22 elements}}
func.func private @f(!tile.shared<4096x4096xf16>)

// -----

// expected-error @+1 {{a tile holds numbers}}
func.func private @f(!tile.registers<4x4xindex>)

// -----

// expected-error @+1 {{the layout must reach each element of the tile once}}
func.func private @f(!tile.registers<64x32xf32, #tile.layout<threads [64:rows*1], values [64:cols*1]>>)

// -----

// expected-error @+1 {{the swizzle's width must divide a line of the tile}}
func.func private @f(!tile.shared<64x32xf16, #tile.swizzle<k_major, 128>>)

// -----

// expected-error @+1 {{a swizzle is 32, 64 or 128 bytes wide}}
#wrong = #tile.swizzle<k_major, 48>

// -----

// expected-error @+1 {{a skew has eight numbers}}
#wrong = #tile.swizzle<k_major, 64, skew [1, 2]>

// -----

// expected-error @+1 {{a layout has from 1 to 1024 threads}}
#wrong = #tile.layout<threads [2048:rows*1], values []>

// -----

// expected-error @+1 {{only threads can be copies}}
#wrong = #tile.layout<threads [64:rows*1], values [2:copies]>

// -----

// expected-error @+1 {{must be whole fragments}}
#wrong = #tile.layout<threads [64:rows*1], values [6:cols*1], fragment 4>

// -----

// expected-error @+1 {{a window's image is 0 or 1}}
#wrong = #tile.window<taps = 3, image = 2, run = 4, pixel_step = 1, tap_step = 1>

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
// expected-error @+1 {{must hold one grid, join, group or roles}}
tile.kernel @k(%a: !buffer) {
}

// -----

// expected-error @+1 {{takes only buffers}}
tile.kernel @k(%a: f32) {
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  // expected-error @+1 {{must be inside a grid}}
  %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  // expected-error @+1 {{needs three positive numbers of tiles}}
  tile.grid tiles [1, 0, 4] of [1, 64, 64] (%batch, %row, %col) {
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  // expected-error @+1 {{needs a body that takes}}
  tile.grid tiles [1, 4, 4] of [1, 64, 64] steps [4] (%batch, %row, %col) {
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  // expected-error @+1 {{has slices with no step along k}}
  tile.grid tiles [1, 4, 4] of [1, 64, 64] steps [4] slices 3 (%batch, %row, %col) {
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  // expected-error @+1 {{must launch whole clusters}}
  tile.grid tiles [1, 3, 4] of [1, 64, 64] cluster 2 (%batch, %row, %col) {
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  // expected-error @+1 {{has more workgroups than it can use}}
  tile.grid tiles [1, 4, 4] of [1, 64, 64] workgroups 17 (%batch, %row, %col) {
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  // expected-error @+1 {{needs one k_cluster for each tile and slice}}
  tile.grid tiles [1, 4, 4] of [1, 64, 64] steps [4] k_cluster 2 workgroups 16 (%batch, %row, %col) {
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  // expected-error @+1 {{needs persistent workgroups and static counts for stream_k}}
  tile.grid tiles [1, 4, 4] of [1, 64, 64] steps [4] stream_k [2, 2] (%batch, %row, %col) {
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  // expected-error @+1 {{sizes and limits must come together}}
  tile.grid tiles [1, 4, 4] of [1, 64, 64] limits m (%batch, %row, %col) {
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer) {
  tile.group {
    // expected-error @+1 {{takes no cluster, slices, stream_k or join in a group}}
    tile.grid tiles [1, 4, 4] of [1, 64, 64] cluster 2 (%batch, %row, %col) {}
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer) {
  tile.join () {
    // expected-error @+1 {{must be persistent with the workgroups of the others}}
    tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {}
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
    // expected-error @+1 {{must yield the types that it carries}}
    %p = tile.for %row step 1 count %col (%at) iter_args(%x = %zeros : !tile.registers<64x64xf32>) {
      tile.yield %at : index
    }
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    %s = tile.copy %a[%batch, %row, %col] : !buffer via #view -> <64x64xf16>
    // expected-error @+1 {{cannot carry}}
    %p = tile.for %row step 1 count %col (%at) iter_args(%x = %s : !tile.shared<64x64xf16>) {
      tile.yield %x : !tile.shared<64x64xf16>
    }
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    %first = arith.cmpi eq, %row, %col : index
    // expected-error @+1 {{gives fetched tiles, or tiles in registers that each have a value for otherwise}}
    %at = tile.if %first -> index {
      tile.yield %row : index
    }
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    // expected-error @+1 {{needs a number of its elements' type}}
    %x = tile.splat 0 : i32 -> <64x64xf32>
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    // expected-error @+1 {{gives elements of i32}}
    %x = tile.iota rows from %row : <64x1xf32>
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    // expected-error @+1 {{must give the elements of its buffer}}
    %x = tile.load %a[%batch, %row, %col] : !buffer via #view -> <64x64xf32>
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    // expected-error @+1 {{reaches past}}
    %x = tile.load %a[%batch, %row, %col] : !buffer via #gemcut.view<[] x [257] x [256], (i, j) -> (i, j), bounds [257, 256], strides [256, 1], align 16> -> <64x64xf16>
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    // expected-error @+1 {{cannot convert 'f16' to 'i8'}}
    %s = tile.copy %a[%batch, %row, %col] : !buffer via #view -> <64x64xi8>
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    %x = tile.load %a[%batch, %row, %col] : !buffer via #view -> <64x64xf16>
    // expected-error @+1 {{must keep the shape and the elements}}
    %s = tile.share %x : <64x64xf16> -> <64x32xf16>
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    %s = tile.copy %a[%batch, %row, %col] : !buffer via #view -> <64x64xf16>
    %zeros = tile.splat 0.0 : f32 -> <64x32xf32>
    // expected-error @+1 {{needs an accumulator of 64x64x'f32'}}
    %p = tile.mma %s, %s, %zeros waves [1, 1] : !tile.shared<64x64xf16>, !tile.shared<64x64xf16>, <64x32xf32>
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
    %s = tile.copy %a[%batch, %row, %col] : !buffer via #view -> <64x64xf16>
    %short = tile.copy %a[%batch, %row, %col] : !buffer via #view -> <64x32xf16>
    // expected-error @+1 {{needs operands with the same k}}
    %p = tile.mma %short, %s, %zeros waves [1, 1] : !tile.shared<64x32xf16>, !tile.shared<64x64xf16>, <64x64xf32>
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
    %s = tile.copy %a[%batch, %row, %col] : !buffer via #view -> <64x64xf16>
    // expected-error @+1 {{or the planes of its window}}
    %p = tile.mma %s, %s, %zeros window #tile.window<taps = 3, image = 0, run = 1, pixel_step = 1, tap_step = 1> waves [1, 1] : !tile.shared<64x64xf16>, !tile.shared<64x64xf16>, <64x64xf32>
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    // expected-error @+1 {{needs a layout that gives each thread one block}}
    %p = tile.direct(%a : !buffer) [%batch, %row, %col] from %col count %row via [#view]
        covers [1, 64, 1] depth 1 -> <64x1xf32>
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    // expected-error @+1 {{can only add the products of two operands}}
    %p = tile.direct(%a, %a : !buffer, !buffer) [%batch, %row, %col] from %col count %row via [#view, #view]
        covers [1, 64, 1, 1, 64, 1] depth 1 by max -> <64x1xf32>
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
    // expected-error @+1 {{cannot broadcast}}
    %y = tile.map %zeros : <64x64xf32> -> <64x32xf32> {
    ^bb0(%x: f32):
      gemcut.yield %x : f32
    }
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
    %y = tile.map %zeros : <64x64xf32> -> <64x64xf32> {
    ^bb0(%x: f32):
      // expected-error @+1 {{tile.reduce does that}}
      %all = gemcut.fold_row add %x : f32
      gemcut.yield %all : f32
    }
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    %x = tile.load %a[%batch, %row, %col] : !buffer via #view -> <64x64xf16>
    // expected-error @+1 {{reduces f32, f64 or i32}}
    %y = tile.reduce add %x : <64x64xf16> -> <64x1xf16>
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
    // expected-error @+1 {{gives one element for each row}}
    %y = tile.reduce add %zeros : <64x64xf32> -> <1x64xf32>
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
    // expected-error @+1 {{can only change the layout}}
    %y = tile.convert_layout %zeros : <64x64xf32> -> <64x64xf16>
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
    // expected-error @+1 {{needs a grid with steps along k}}
    %y = tile.recompute %zeros(%a, %a : !buffer, !buffer) [%batch, %row, %col] via [#view, #view]
        covers [1, 64, 64, 1, 64, 64] as [f16, f16] -> <64x64xf32>
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
    // expected-error @+1 {{needs a grid with a k_cluster}}
    tile.reduce_k %zeros : <64x64xf32> {
    ^bb0(%total: !tile.registers<64x64xf32>):
    }
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    // expected-error @+1 {{must name epilogue operands of one store}}
    %early = tile.prefetch [0]
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
    // expected-error @+1 {{needs an epilogue, unless each input has a target of its type}}
    tile.store %zeros to %d[%batch, %row, %col] via [#view] : <64x64xf32> -> !buffer
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    %ring = tile.ring slots 2 offset 0 stride 1024
    %stage = tile.first_stage %ring : !tile.ring
    // expected-error @+1 {{a ring with room for its tile}}
    %slot = tile.slot %ring[%stage] : <64x64xf16, #tile.swizzle<k_major, 128>>
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    %one = tile.ring slots 1 offset 0 stride 1024
    %two = tile.ring slots 2 offset 1024 stride 1024
    // expected-error @+1 {{needs rings with one number of slots}}
    %barriers = tile.mbarriers %one, %two offset 4096
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    %ring = tile.ring slots 1 offset 0 stride 1024
    %barriers = tile.mbarriers %ring offset 4096
    %stage = tile.first_stage %barriers : !tile.barriers
    // expected-error @+1 {{names an engine on a full barrier alone}}
    tile.arrive full %barriers[%stage]
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    // expected-error @+1 {{needs a swizzle, and a layout if threads copy}}
    %cursor = tile.cursor %a[%batch, %row, %col] : !buffer via #view covers [1, 64, 64] by registers
        for !tile.shared<64x64xf16, #tile.swizzle<k_major, 128>>
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
    // expected-error @+1 {{gives its accumulators}}
    "tile.mma_wait"(%zeros) {pending = 1 : i64} : (!tile.registers<64x64xf32>) -> ()
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    // expected-error @+1 {{can only deal out tile.issue ops}}
    tile.spread {} among { tile.keep_order }
  }
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
func.func @main(%a: !buffer) {
  // expected-error @+1 {{needs one offset for each buffer}}
  tile.launch @k(%a) offsets [0, 0] : !buffer
  return
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
func.func @main(%a: !buffer) {
  // expected-error @+1 {{names no kernel}}
  tile.launch @k(%a) offsets [0] : !buffer
  return
}

// -----

#view = #gemcut.view<[] x [256] x [256], (i, j) -> (i, j), bounds [256, 256], strides [256, 1], align 16>
!buffer = memref<65536xf16>
func.func @main(%a: !buffer) {
  // expected-error @+1 {{must pass one buffer for each argument}}
  tile.launch @k(%a) offsets [0] : !buffer
  return
}
tile.kernel @k(%a: !buffer, %d: !buffer) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
  }
}

// -----

tile.kernel @k() {
  // expected-error @+1 {{needs 2 to 8 tiles along the columns for a row_cluster}}
  tile.grid tiles [1, 4, 9] of [1, 64, 64] row_cluster (%batch, %row, %col) {
  }
}

// -----

tile.kernel @k() {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
    // expected-error @+1 {{must be right inside a grid with a row_cluster}}
    %sums = tile.reduce add %zeros across_cluster : <64x64xf32> -> <64x1xf32>
  }
}

// -----

tile.kernel @k(%partials: memref<65536xi32>) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] (%batch, %row, %col) {
    %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
    // expected-error @+1 {{or one with stream_k or slices and a buffer}}
    tile.reduce_k %zeros through(%partials : memref<65536xi32>) : <64x64xf32> {
    ^bb0(%total: !tile.registers<64x64xf32>):
    }
  }
}

// -----

tile.kernel @k(%partials: memref<65536xi32>) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] steps [8] slices 2 k_cluster 2 (%batch, %row, %col, %slice, %k, %steps) {
    %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
    // expected-error @+1 {{needs a static number of tiles, and no k_cluster, to add through a buffer}}
    tile.reduce_k %zeros through(%partials : memref<65536xi32>) : <64x64xf32> {
    ^bb0(%total: !tile.registers<64x64xf32>):
    }
  }
}

// -----

tile.kernel @k(%partials: memref<65536xi32>) {
  tile.grid tiles [1, 4, 4] of [1, 64, 64] steps [8] slices 2 (%batch, %row, %col, %slice, %k, %steps) {
    %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
    // expected-error @+1 {{attribute 'fan_in' failed to satisfy constraint}}
    tile.reduce_k %zeros through(%partials : memref<65536xi32>) fan_in 1 : <64x64xf32> {
    ^bb0(%total: !tile.registers<64x64xf32>):
    }
  }
}

// -----

tile.kernel @f() {
  tile.grid tiles [1, 1, 1] of [1, 64, 64] (%batch, %row, %col) {
    %x = tile.splat 0.0 : f32 -> <64x64xf32>
    // expected-error @+1 {{takes elements of i1}}
    %any = tile.any %x : <64x64xf32>
  }
}

// -----

tile.kernel @f() {
  tile.grid tiles [1, 1, 1] of [1, 64, 64] (%batch, %row, %col) {
    %x = tile.splat 0.0 : f32 -> <64x64xf32>
    // expected-error @+1 {{takes no_nan only for the max of floats}}
    %sum = tile.reduce add %x no_nan : <64x64xf32> -> <64x1xf32>
  }
}

// -----

#one = #gemcut.view<[4] x [] x [], (b) -> (b), bounds [4], strides [1], align 16>
tile.kernel @f(%lengths: memref<4xf32>) {
  tile.grid tiles [4, 1, 1] of [1, 64, 64] (%batch, %row, %col) {
    // expected-error @+1 {{needs a buffer of i32}}
    %length = tile.load_index %lengths[%batch] : memref<4xf32> via #one
  }
}

// -----

#view = #gemcut.view<[] x [64] x [64], (i, j) -> (i, j), bounds [64, 64], strides [64, 1], align 16>
tile.kernel @f(%a: memref<4096xf16>, %pages: memref<4096xi32>) {
  tile.grid tiles [1, 1, 1] of [1, 64, 64] (%batch, %row, %col) {
    // expected-error @+1 {{into a first coordinate that is otherwise zero}}
    %x = tile.copy %a[%batch, %row, %col] : memref<4096xf16> via #view gather(%pages : memref<4096xi32> via #view) -> <64x64xf16>
  }
}

// -----

#view = #gemcut.view<[] x [64] x [64], (i, j) -> (i, j), bounds [64, 64], strides [64, 1], align 16>
tile.kernel @f(%a: memref<4096xf32>) {
  tile.grid tiles [1, 1, 1] of [1, 64, 64] (%batch, %row, %col) {
    %x = tile.copy %a[%batch, %row, %col] : memref<4096xf32> via #view -> <64x64xf32>
    %zeros = tile.splat 0.0 : f32 -> <64x64xf32>
    // expected-error @+1 {{transposes only 16 bits in shared memory}}
    %sum = tile.mma %x, %x transposed, %zeros waves [1, 1]
        : !tile.shared<64x64xf32>, !tile.shared<64x64xf32>, !tile.registers<64x64xf32>
  }
}

// -----

#view = #gemcut.view<[] x [64] x [64], (i, j) -> (i, j), bounds [64, 64], strides [64, 1], align 16>
tile.kernel @f(%a: memref<4096xi8>) {
  tile.grid tiles [1, 1, 1] of [1, 64, 64] (%batch, %row, %col) {
    %x = tile.copy %a[%batch, %row, %col] : memref<4096xi8> via #view -> <64x64xi8>
    // expected-error @+1 {{turns integers of four or eight bits, e4m3 or e5m2 into f16 or bf16}}
    %y = tile.unpack %x : <64x64xi8> -> <64x64xf32>
  }
}

// -----

#view = #gemcut.view<[] x [64] x [64], (i, j) -> (i, j), bounds [64, 64], strides [64, 1], align 16>
tile.kernel @f(%a: memref<4096xi8>) {
  tile.grid tiles [1, 1, 1] of [1, 64, 64] (%batch, %row, %col) {
    %x = tile.copy %a[%batch, %row, %col] : memref<4096xi8> via #view -> <64x64xi8>
    // expected-error @+1 {{can only have integers of four bits interleaved}}
    %y = tile.unpack interleaved %x : <64x64xi8> -> <64x64xf16>
  }
}

// -----

#view = #gemcut.view<[] x [64] x [64], (i, j) -> (i, j), bounds [64, 64], strides [64, 1], align 16>
tile.kernel @f(%a: memref<4096xi8>) {
  tile.grid tiles [1, 1, 1] of [1, 64, 64] (%batch, %row, %col) {
    %x = tile.copy %a[%batch, %row, %col] : memref<4096xi8> via #view -> <64x64xi8>
    // expected-error @+1 {{of one column of whole bytes}}
    %y = tile.load_shared %x : <64x64xi8> -> <64x64xi8>
  }
}

// -----

#view = #gemcut.view<[] x [64] x [64], (i, j) -> (i, j), bounds [64, 64], strides [64, 1], align 16>
tile.kernel @f(%a: memref<4096xi8>) {
  tile.grid tiles [1, 1, 1] of [1, 64, 64] (%batch, %row, %col) {
    %x = tile.load %a[%batch, %row, %col] : memref<4096xi8> via #view -> <64x64xi8>
    // expected-error @+1 {{takes two like tiles, and gives one twice as wide}}
    %y = tile.concat %x, %x : <64x64xi8>, <64x64xi8> -> <128x64xi8>
  }
}

// -----

tile.kernel @f() {
  tile.grid tiles [1, 2, 1] of [1, 64, 64] (%batch, %row, %col) {
  }
  // expected-error @+1 {{follows another grid, so it needs the same workgroups}}
  tile.grid tiles [1, 3, 1] of [1, 64, 64] (%batch, %row, %col) {
  }
}
