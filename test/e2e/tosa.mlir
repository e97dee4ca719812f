// RUN: gemcut run %s --target gfx942 --device sim --verify-each
// RUN: gemcut run %S/Inputs/dynamic-tosa.mlir --target gfx942,gfx1201 --device sim --sizes 2,9,7,2,5,4
// RUN: env GEMCUT_CUDA_LIBRARY=%build/test/cuda/libcuda.so \
// RUN:   gemcut run %S/Inputs/dynamic-tosa.mlir --target sm_90 --device cuda --sizes 3,5,11,3,3,6

!zero = tensor<1xf16>
!byte = tensor<1xi8>

func.func @linear(%x: tensor<2x12x40xf16>, %w: tensor<24x40xf16>, %b: tensor<24xf16>) -> tensor<2x3x12x8xf16> {
  %zero = "tosa.const"() {values = dense<0.0> : !zero} : () -> !zero
  %s0 = tosa.const_shape {values = dense<[1, 24, 40]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %s1 = tosa.const_shape {values = dense<[2, 12, 3, 8]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %s2 = tosa.const_shape {values = dense<[1, 1, 3, 8]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %0 = tosa.reshape %x, %s0 : (tensor<2x12x40xf16>, !tosa.shape<3>) -> tensor<1x24x40xf16>
  %1 = tosa.reshape %w, %s0 : (tensor<24x40xf16>, !tosa.shape<3>) -> tensor<1x24x40xf16>
  %2 = tosa.transpose %1 {perms = array<i32: 0, 2, 1>} : (tensor<1x24x40xf16>) -> tensor<1x40x24xf16>
  %3 = tosa.matmul %0, %2, %zero, %zero : (tensor<1x24x40xf16>, tensor<1x40x24xf16>, !zero, !zero) -> tensor<1x24x24xf16>
  %4 = tosa.reshape %3, %s1 : (tensor<1x24x24xf16>, !tosa.shape<4>) -> tensor<2x12x3x8xf16>
  %5 = tosa.reshape %b, %s2 : (tensor<24xf16>, !tosa.shape<4>) -> tensor<1x1x3x8xf16>
  %6 = tosa.add %4, %5 : (tensor<2x12x3x8xf16>, tensor<1x1x3x8xf16>) -> tensor<2x12x3x8xf16>
  %7 = tosa.sigmoid %6 : (tensor<2x12x3x8xf16>) -> tensor<2x12x3x8xf16>
  %8 = tosa.transpose %7 {perms = array<i32: 0, 2, 1, 3>} : (tensor<2x12x3x8xf16>) -> tensor<2x3x12x8xf16>
  return %8 : tensor<2x3x12x8xf16>
}

func.func @quantised(%x: tensor<1x6x6x16xi8>, %w: tensor<8x3x3x16xi8>, %b: tensor<8xi32>) -> tensor<1x6x6x8xi8> {
  %three = "tosa.const"() {values = dense<3> : !byte} : () -> !byte
  %zero = "tosa.const"() {values = dense<0> : !byte} : () -> !byte
  %none = "tosa.const"() {values = dense<0> : tensor<1xi32>} : () -> tensor<1xi32>
  %scale = "tosa.const"() {values = dense<1518500250> : tensor<1xi32>} : () -> tensor<1xi32>
  %shift = "tosa.const"() {values = dense<41> : !byte} : () -> !byte
  %0 = tosa.conv2d %x, %w, %b, %three, %zero
      {acc_type = i32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (tensor<1x6x6x16xi8>, tensor<8x3x3x16xi8>, tensor<8xi32>, !byte, !byte) -> tensor<1x6x6x8xi32>
  %1 = tosa.rescale %0, %scale, %shift, %none, %three
      {scale32 = true, rounding_mode = DOUBLE_ROUND, per_channel = false, input_unsigned = false, output_unsigned = false}
      : (tensor<1x6x6x8xi32>, tensor<1xi32>, !byte, tensor<1xi32>, !byte) -> tensor<1x6x6x8xi8>
  return %1 : tensor<1x6x6x8xi8>
}

func.func @upsample(%x: tensor<1x4x5x8xf16>, %w: tensor<6x3x2x8xf16>, %b: tensor<6xf16>) -> tensor<1x9x13x6xf16> {
  %zero = "tosa.const"() {values = dense<0.0> : !zero} : () -> !zero
  %0 = tosa.transpose_conv2d %x, %w, %b, %zero, %zero
      {acc_type = f32, out_pad = array<i64: -1, 1, 0, -1>, stride = array<i64: 2, 3>}
      : (tensor<1x4x5x8xf16>, tensor<6x3x2x8xf16>, tensor<6xf16>, !zero, !zero) -> tensor<1x9x13x6xf16>
  return %0 : tensor<1x9x13x6xf16>
}

func.func @softmax(%x: tensor<5x33xf32>) -> tensor<5x33xf32> {
  %shift = "tosa.const"() {values = dense<0> : !byte} : () -> !byte
  %0 = tosa.reduce_max %x {axis = 1 : i32} : (tensor<5x33xf32>) -> tensor<5x1xf32>
  %1 = tosa.sub %x, %0 : (tensor<5x33xf32>, tensor<5x1xf32>) -> tensor<5x33xf32>
  %2 = tosa.exp %1 : (tensor<5x33xf32>) -> tensor<5x33xf32>
  %3 = tosa.reduce_sum %2 {axis = 1 : i32} : (tensor<5x33xf32>) -> tensor<5x1xf32>
  %4 = tosa.reciprocal %3 : (tensor<5x1xf32>) -> tensor<5x1xf32>
  %5 = tosa.mul %2, %4, %shift : (tensor<5x33xf32>, tensor<5x1xf32>, !byte) -> tensor<5x33xf32>
  return %5 : tensor<5x33xf32>
}

func.func @average(%x: tensor<2x6x6x8xf16>, %y: tensor<2x3x3x4xf16>) -> tensor<2x3x3x12xf16> {
  %zero = "tosa.const"() {values = dense<0.0> : !zero} : () -> !zero
  %0 = tosa.avg_pool2d %x, %zero, %zero {acc_type = f32, kernel = array<i64: 2, 2>, stride = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>}
      : (tensor<2x6x6x8xf16>, !zero, !zero) -> tensor<2x3x3x8xf16>
  %1 = tosa.concat %0, %y {axis = 3 : i32} : (tensor<2x3x3x8xf16>, tensor<2x3x3x4xf16>) -> tensor<2x3x3x12xf16>
  return %1 : tensor<2x3x3x12xf16>
}
