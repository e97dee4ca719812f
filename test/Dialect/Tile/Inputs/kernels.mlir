#view = #gemcut.view<[] x [64] x [64], (i, j) -> (i, j), bounds [64, 64], strides [64, 1], align 16>
!ring = !tile.ring<2 x 64x64xf16, k_major, swizzle 128>
!buffer = memref<4096xf16>

module attributes {gemcut.target = "sm_90"} {
  func.func @main(%a: !buffer, %b: !buffer, %d: !buffer) {
    tile.launch @kernels::@matrix(%a, %b, %d) offsets [0, 0, 0] : !buffer, !buffer, !buffer
    return
  }
  gpu.module @kernels {
    tile.kernel @matrix occupancy 1 {
    ^bb0(%a: !buffer, %b: !buffer, %d: !buffer):
      %lhs = tile.ring : !ring
      %rhs = tile.ring : !ring
      tile.grid tiles [1, 1, 1] slices 1 group 1 cluster 1 workgroups 1 {
      ^bb0(%slice: index, %batch: index, %row: index, %col: index):
        %sums = tile.k_loop %slice loaders 4 -> vector<1x64x64xf32> produce {
        ^bb0(%k: index):
          tile.copy %a[%batch, %row, %k] via #view to %lhs tma : !buffer, !ring
          tile.copy %b[%batch, %col, %k] via #view to %rhs : !buffer, !ring
          tile.yield
        } consume {
        ^bb0(%partial: vector<1x64x64xf32>):
          %next = tile.mma "wgmma_f16" waves [1, 1] %lhs, %rhs, %partial : !ring, !ring, vector<1x64x64xf32>
          tile.yield %next : vector<1x64x64xf32>
        }
        tile.store %sums to %d via [#view] at %slice [%batch, %row, %col] tma : vector<1x64x64xf32>, !buffer {
        ^bb0(%sum: f32):
          %rounded = arith.truncf %sum : f32 to f16
          gemcut.yield %rounded : f16
        }
      }
    }
    tile.kernel @thin occupancy 1 {
    ^bb0(%a: !buffer, %d: !buffer):
      tile.grid tiles [1, 8, 2] slices 1 group 1 cluster 1 workgroups 16 {
      ^bb0(%slice: index, %batch: index, %row: index, %col: index):
        %thin = tile.direct(%a, %a : !buffer, !buffer) via [#view, #view] at %slice [%batch, %row, %col]
            threads [1, 8, 8, 2] block [1, 1, 4, 8] -> vector<1x8x32xf32>
        tile.store %thin to %d via [#view] at %slice [%batch, %row, %col] with(%a via [#view] as !buffer)
            : vector<1x8x32xf32>, !buffer {
        ^bb0(%sum: f32, %extra: f16):
          gemcut.yield %extra : f16
        }
      }
    }
  }
}
