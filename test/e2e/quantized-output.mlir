// A GEMM's kernel quantises its result by blocks of 128, and writes the scales too.

// RUN: gemcut run %s --schedule pairs=fused --device sim --target gfx90a,gfx942,gfx950,gfx1100,gfx1201 --verify-each --json > %t
// RUN: env GEMCUT_CUDA_LIBRARY=%build/test/cuda/libcuda.so \
// RUN:   gemcut run %s --schedule pairs=fused --target sm_80,sm_90 --device cuda --verify-each --json >> %t
// RUN: FileCheck %s < %t
// CHECK-COUNT-14: "kernels":{{ ?}}1,

// Where the two stay apart, so do their views.
// RUN: gemcut compile %s --only quantized_output --schedule pairs=apart --emit dispatch | FileCheck %s --check-prefix=APART
// APART-NOT: view<[1, 3]
// APART: name = "gemm_nt_bf16_m200_n384_k256"

#all = affine_map<(m, b, i) -> (m, b, i)>
#block = affine_map<(m, b, i) -> (m, b)>
!blocks = tensor<200x3x128xf32>
!scales = tensor<200x3xf32>
!codes = tensor<200x3x128xf8E4M3FN>
func.func @quantized_output(%a: tensor<200x256xbf16>, %b: tensor<384x256xbf16>) -> (tensor<200x384xf8E4M3FN>, !scales) {
  %d = gemcut.gemm %a, %b transposed : tensor<200x256xbf16>, tensor<384x256xbf16> -> tensor<200x384xf32>
  %blocks = tensor.expand_shape %d [[0], [1, 2]] output_shape [200, 3, 128] : tensor<200x384xf32> into !blocks
  %least = arith.constant dense<1.0e-10> : !scales
  %largest = linalg.generic {indexing_maps = [#all, #block], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%blocks : !blocks) outs(%least : !scales) {
  ^bb0(%x: f32, %most: f32):
    %size = math.absf %x : f32
    %next = arith.maximumf %most, %size : f32
    linalg.yield %next : f32
  } -> !scales
  %range = arith.constant dense<448.0> : !scales
  %scales = arith.divf %largest, %range : !scales
  %init = tensor.empty() : !codes
  %codes = linalg.generic {indexing_maps = [#all, #block, #all], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%blocks, %scales : !blocks, !scales) outs(%init : !codes) {
  ^bb0(%x: f32, %scale: f32, %unused: f8E4M3FN):
    %scaled = arith.divf %x, %scale : f32
    %code = arith.truncf %scaled : f32 to f8E4M3FN
    linalg.yield %code : f8E4M3FN
  } -> !codes
  %flat = tensor.collapse_shape %codes [[0], [1, 2]] : !codes into tensor<200x384xf8E4M3FN>
  return %flat, %scales : tensor<200x384xf8E4M3FN>, !scales
}

!a = tensor<200x256xf8E4M3FN>
!b = tensor<384x256xf8E4M3FN>
func.func @scaled_input(%x8: !a, %w8: !b, %sa: tensor<200x2xf32>, %sb: tensor<3x2xf32>)
    -> (tensor<200x384xf8E4M3FN>, !scales) {
  %a = gemcut.dequantize %x8 scales(%sa : tensor<200x2xf32>) block [1, 128] : !a -> tensor<200x256xf32>
  %b = gemcut.dequantize %w8 scales(%sb : tensor<3x2xf32>) block [128, 128] : !b -> tensor<384x256xf32>
  %d = gemcut.gemm %a, %b transposed : tensor<200x256xf32>, tensor<384x256xf32> -> tensor<200x384xf32>
  %blocks = tensor.expand_shape %d [[0], [1, 2]] output_shape [200, 3, 128] : tensor<200x384xf32> into !blocks
  %least = arith.constant dense<1.0e-10> : !scales
  %largest = linalg.generic {indexing_maps = [#all, #block], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%blocks : !blocks) outs(%least : !scales) {
  ^bb0(%x: f32, %most: f32):
    %size = math.absf %x : f32
    %next = arith.maximumf %most, %size : f32
    linalg.yield %next : f32
  } -> !scales
  %range = arith.constant dense<448.0> : !scales
  %scales = arith.divf %largest, %range : !scales
  %init = tensor.empty() : !codes
  %codes = linalg.generic {indexing_maps = [#all, #block, #all], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%blocks, %scales : !blocks, !scales) outs(%init : !codes) {
  ^bb0(%x: f32, %scale: f32, %unused: f8E4M3FN):
    %scaled = arith.divf %x, %scale : f32
    %code = arith.truncf %scaled : f32 to f8E4M3FN
    linalg.yield %code : f8E4M3FN
  } -> !codes
  %flat = tensor.collapse_shape %codes [[0], [1, 2]] : !codes into tensor<200x384xf8E4M3FN>
  return %flat, %scales : tensor<200x384xf8E4M3FN>, !scales
}
