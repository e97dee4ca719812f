// RUN: gemcut-opt %s | gemcut-opt | FileCheck %s
// RUN: gemcut-opt %s --emit-bytecode | gemcut-opt | FileCheck %s

// CHECK-DAG: #[[$X:.+]] = #gemcut.view<[] x [2, 8] x [3, 4], (d0, d1, d2, d3) -> (d0, d1 * 2 + d2 - 1, d3), bounds [2, 16, 4], strides [64, 4, 1], align 16>
// CHECK-DAG: #[[$W:.+]] = #gemcut.view<[] x [5] x [12], (d0, d1) -> (d0, -d1 + 11), bounds [5, 12], strides [12, 1] + 4, align 2>
// CHECK-DAG: #[[$SCHEDULE:.+]] = #gemcut.schedule<"mma=none,threads=1x8x8x1,block=1x1x1x1,split=1">
#x = #gemcut.view<[] x [2, 8] x [3, 4], (n, q, s, c) -> (n, 2 * q + s - 1, c),
                  bounds [2, 16, 4], strides [64, 4, 1], align 16>
#w = #gemcut.view<[] x [5] x [12], (k, i) -> (k, 11 - i),
                  bounds [5, 12], strides [12, 1] + 4, align 2>
#y = #gemcut.view<[] x [16] x [5], (i, k) -> (i, k), bounds [16, 5], strides [5, 1], align 16>

// CHECK-LABEL: @gemm
func.func @gemm(%a: tensor<8x4xf32>, %b: tensor<6x4xf32, #gemcut.strides<7, 1>>, %c: tensor<8x6xf32>,
                %batch: tensor<3x4x4xi8>) {
  // CHECK: gemcut.gemm %arg0, %arg1 transposed : tensor<8x4xf32>, tensor<6x4xf32, #gemcut.strides<7, 1>> -> tensor<8x6xf32>
  %0 = gemcut.gemm %a, %b transposed
      : tensor<8x4xf32>, tensor<6x4xf32, #gemcut.strides<7, 1>> -> tensor<8x6xf32>
  // CHECK: gemcut.gemm %arg0, %arg1 transposed plus %arg2 alpha 2.000000e+00 beta 5.000000e-01 in_place tf32 :
  %1 = gemcut.gemm %a, %b transposed plus %c tf32 alpha 2.0 beta 0.5 in_place
      : tensor<8x4xf32>, tensor<6x4xf32, #gemcut.strides<7, 1>>, tensor<8x6xf32> -> tensor<8x6xf32>
  // CHECK: gemcut.gemm %arg3 transposed, %arg3 : {{.*}} -> tensor<3x4x4xi32>
  %2 = gemcut.gemm %batch transposed, %batch : tensor<3x4x4xi8>, tensor<3x4x4xi8> -> tensor<3x4x4xi32>
  return
}

// CHECK-LABEL: @conv
func.func @conv(%x: tensor<8x56x56x64xf16>, %w: tensor<128x3x3x64xf16>,
                %line: tensor<2x1x4x9xbf16>, %taps: tensor<6x4x3xbf16>) {
  // CHECK: gemcut.conv fwd %arg0, %arg1 layout "nhwc", "khwc", "nhwk" stride [2, 2] pad [1, 1] pad_end [0, 0] :
  %y = gemcut.conv fwd %x, %w layout "nhwc", "khwc", "nhwk" stride [2, 2] pad [1, 1] pad_end [0, 0]
      : tensor<8x56x56x64xf16>, tensor<128x3x3x64xf16> -> tensor<8x28x28x128xf16>
  // CHECK: gemcut.conv bwd_data %0, %arg1
  %dx = gemcut.conv bwd_data %y, %w layout "nhwc", "khwc", "nhwk" stride [2, 2] pad [1, 1]
      : tensor<8x28x28x128xf16>, tensor<128x3x3x64xf16> -> tensor<8x56x56x64xf16>
  // CHECK: gemcut.conv bwd_weight %0, %arg0 layout "nhwc", "kchw", "nhwk"
  %dw = gemcut.conv bwd_weight %y, %x layout "nhwc", "kchw", "nhwk" stride [2, 2] pad [1, 1]
      : tensor<8x28x28x128xf16>, tensor<8x56x56x64xf16> -> tensor<128x64x3x3xf32>
  // CHECK: layout "gncw", "kcw", "nkw" dilation [2] groups 2 flip :
  %z = gemcut.conv fwd %line, %taps layout "gncw", "kcw", "nkw" dilation [2] groups 2 flip
      : tensor<2x1x4x9xbf16>, tensor<6x4x3xbf16> -> tensor<1x6x5xbf16>
  return
}

// CHECK-LABEL: @contract
func.func @contract(%x: tensor<128xf16>, %w: tensor<64xf16>, %c: tensor<80xf32>) {
  // CHECK: gemcut.contract(%arg0, %arg1 : tensor<128xf16>, tensor<64xf16>) via [#[[$X]], #[[$W]]]
  // CHECK-SAME: with(%arg2 : tensor<80xf32>) via [#[[Y:.+]]] to [#[[Y]]] into(%arg2 : tensor<80xf32>)
  // CHECK-SAME: schedule #[[$SCHEDULE]] -> tensor<80xf32>
  // CHECK: gemcut.yield
  %0 = gemcut.contract(%x, %w : tensor<128xf16>, tensor<64xf16>) via [#x, #w]
      with(%c : tensor<80xf32>) via [#y] to [#y] into(%c : tensor<80xf32>)
      schedule #gemcut.schedule<"threads=1x8x8x1"> -> tensor<80xf32> {
  ^bb0(%sum: f32, %addend: f32):
    %total = arith.addf %sum, %addend : f32
    gemcut.yield %total : f32
  }
  // CHECK: gemcut.contract() via [] to [#[[Y]]] -> tensor<80xf32>
  %1 = gemcut.contract() via [] to [#y] -> tensor<80xf32> {
  ^bb0(%zero: f32):
    gemcut.yield %zero : f32
  }
  return
}
