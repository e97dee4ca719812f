// The ways to write a quantised GEMM.

// RUN: gemcut run %s --device sim --target gfx942,gfx950,gfx1201 --verify-each | FileCheck %s
// CHECK: 18 passed, 0 failed, 0 refused
// RUN: env GEMCUT_CUDA_LIBRARY=%build/test/cuda/libcuda.so gemcut run %s --target sm_90 --device cuda
// RUN: gemcut run %s --device sim --target gfx942 --only any_rows --sizes 3

// RUN: gemcut compile %s --target gfx942 --only scaling_extf --emit asm | grep 'v_mfma.*bf16'

// RUN: gemcut compile %s --target sm_90 --only groups --emit tile | FileCheck %s --check-prefix=GROUPS
// GROUPS: %[[CODES:.*]] = tile.copy {{.*}}x128xi4>
// GROUPS: %[[FLOATS:.*]] = tile.unpack unsigned %[[CODES]]
// GROUPS: %[[WEIGHTS:.*]] = tile.map %[[FLOATS]]
// GROUPS: tile.mma %[[WEIGHTS]]

// RUN: gemcut compile %s --target sm_90 --only blocks --emit tile | FileCheck %s --check-prefix=BLOCKS
// BLOCKS: %[[SUMS:.*]] = tile.mma {{.*}} using "wgmma_fp8"
// BLOCKS-NEXT: tile.map %{{.*}}, %[[SUMS]]
// BLOCKS: math.fma

func.func @any_rows(%x: tensor<?x256xbf16>, %codes: tensor<80x256xui4>, %scales: tensor<80x2xbf16>,
                    %zeros: tensor<80x2xui8>) -> tensor<?x80xbf16> {
  %w = gemcut.dequantize %codes scales(%scales : tensor<80x2xbf16>) zeros(%zeros : tensor<80x2xui8>)
      block [1, 128] : tensor<80x256xui4> -> tensor<80x256xbf16>
  %d = gemcut.gemm %x, %w transposed : tensor<?x256xbf16>, tensor<80x256xbf16> -> tensor<?x80xbf16>
  return %d : tensor<?x80xbf16>
}

#weight = affine_map<(n, g, e) -> (n, g, e)>
#group = affine_map<(n, g, e) -> (n, g)>
func.func @groups(%x: tensor<24x3x128xf16>, %codes: tensor<80x3x128xi4>, %scales: tensor<80x3xf16>,
                  %zeros: tensor<80x3xf16>) -> tensor<24x80xf32> {
  %room = tensor.empty() : tensor<80x3x128xf16>
  %w = linalg.generic {indexing_maps = [#weight, #group, #group, #weight], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%codes, %scales, %zeros : tensor<80x3x128xi4>, tensor<80x3xf16>, tensor<80x3xf16>) outs(%room : tensor<80x3x128xf16>) {
  ^bb0(%code: i4, %scale: f16, %zero: f16, %_: f16):
    %byte = arith.extui %code : i4 to i8
    %real = arith.sitofp %byte : i8 to f16
    %shifted = arith.subf %real, %zero : f16
    %scaled = arith.mulf %shifted, %scale : f16
    linalg.yield %scaled : f16
  } -> tensor<80x3x128xf16>
  %start = arith.constant dense<0.0> : tensor<24x80xf32>
  %d = linalg.contract indexing_maps = [affine_map<(m, n, g, e) -> (m, g, e)>, affine_map<(m, n, g, e) -> (n, g, e)>,
                                        affine_map<(m, n, g, e) -> (m, n)>]
      ins(%x, %w : tensor<24x3x128xf16>, tensor<80x3x128xf16>) outs(%start : tensor<24x80xf32>) -> tensor<24x80xf32>
  return %d : tensor<24x80xf32>
}

!a = tensor<24x2x128xf8E4M3FN>
!b = tensor<2x64x2x128xf8E4M3FN>
!d = tensor<24x2x64xf32>
func.func @blocks(%a: !a, %a_scales: tensor<24x2xf32>, %b: !b, %b_scales: tensor<2x2xf32>) -> !d {
  %start = arith.constant dense<0.0> : !d
  %d = linalg.generic {
      indexing_maps = [affine_map<(m, p, n, g, e) -> (m, g, e)>, affine_map<(m, p, n, g, e) -> (m, g)>,
                       affine_map<(m, p, n, g, e) -> (p, n, g, e)>, affine_map<(m, p, n, g, e) -> (p, g)>,
                       affine_map<(m, p, n, g, e) -> (m, p, n)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction", "reduction"]}
      ins(%a, %a_scales, %b, %b_scales : !a, tensor<24x2xf32>, !b, tensor<2x2xf32>) outs(%start : !d) {
  ^bb0(%x: f8E4M3FN, %x_scale: f32, %y: f8E4M3FN, %y_scale: f32, %sum: f32):
    %wide_x = arith.extf %x : f8E4M3FN to f32
    %left = arith.mulf %wide_x, %x_scale : f32
    %wide_y = arith.extf %y : f8E4M3FN to f32
    %right = arith.mulf %y_scale, %wide_y : f32
    %term = arith.mulf %left, %right : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  } -> !d
  return %d : !d
}

!ta = tensor<1x24x96xf8E4M3FN>
!tb = tensor<1x40x96xf8E4M3FN>
func.func @tosa(%a: !ta, %a_scales: tensor<1x24x3xf8E8M0FNU>, %b: !tb, %b_scales: tensor<1x40x3xf8E8M0FNU>) -> tensor<1x24x40xf32> {
  %d = tosa.matmul_t_block_scaled %a, %a_scales, %b, %b_scales {block_size = #tosa.block_size<BLOCK_SIZE_32>}
      : (!ta, tensor<1x24x3xf8E8M0FNU>, !tb, tensor<1x40x3xf8E8M0FNU>) -> tensor<1x24x40xf32>
  return %d : tensor<1x24x40xf32>
}

#left = affine_map<(m, n, b, i) -> (m, b, i)>
#right = affine_map<(m, n, b, i) -> (n, b, i)>
#left_scale = affine_map<(m, n, b, i) -> (m, b)>
#right_scale = affine_map<(m, n, b, i) -> (n, b)>
#sum = affine_map<(m, n, b, i) -> (m, n)>
func.func @scaling_extf(%a: tensor<48x8x32xf4E2M1FN>, %b: tensor<32x8x32xf4E2M1FN>, %sa: tensor<48x8xf8E8M0FNU>, %sb: tensor<32x8xf8E8M0FNU>) -> tensor<48x32xf32> {
  %zeros = arith.constant dense<0.0> : tensor<48x32xf32>
  %d = linalg.generic {indexing_maps = [#left, #right, #left_scale, #right_scale, #sum], iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
      ins(%a, %b, %sa, %sb : tensor<48x8x32xf4E2M1FN>, tensor<32x8x32xf4E2M1FN>, tensor<48x8xf8E8M0FNU>, tensor<32x8xf8E8M0FNU>) outs(%zeros : tensor<48x32xf32>) {
  ^bb0(%x: f4E2M1FN, %y: f4E2M1FN, %s: f8E8M0FNU, %t: f8E8M0FNU, %sum: f32):
    %left = arith.scaling_extf %x, %s : f4E2M1FN, f8E8M0FNU to f32
    %right = arith.scaling_extf %y, %t : f4E2M1FN, f8E8M0FNU to f32
    %product = arith.mulf %left, %right : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<48x32xf32>
  return %d : tensor<48x32xf32>
}

// Each weight is rounded to f32 and then to f16. Of so many, some differ from those that are rounded once.
func.func @rounds_twice(%x: tensor<2x64xf16>, %codes: tensor<4096x64xui8>, %scales: tensor<4096x1xf32>,
                        %zeros: tensor<4096x1xui8>) -> tensor<2x4096xf32> {
  %w = gemcut.dequantize %codes scales(%scales : tensor<4096x1xf32>) zeros(%zeros : tensor<4096x1xui8>)
      block [1, 64] : tensor<4096x64xui8> -> tensor<4096x64xf16>
  %d = gemcut.gemm %x, %w transposed : tensor<2x64xf16>, tensor<4096x64xf16> -> tensor<2x4096xf32>
  return %d : tensor<2x4096xf32>
}
