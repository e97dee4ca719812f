// RUN: gemcut-opt %s --gemcut-simplify-linalg | FileCheck %s
// RUN: gemcut run %s --device sim --target gfx942,gfx1201 --verify-each
// RUN: env GEMCUT_CUDA_LIBRARY=%build/test/cuda/libcuda.so gemcut run %s --target sm_90 --device cuda

#i = affine_map<(i) -> (i)>
#ij = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

// CHECK-LABEL: @cube
// CHECK-NOT: cf.assert
// CHECK-COUNT-2: arith.mulf
// CHECK-NEXT: linalg.yield
func.func @cube(%x: tensor<64xf32>) -> tensor<64xf32> {
  %zero = arith.constant 0.0 : f32
  %three = arith.constant 3 : i64
  %e = tensor.empty() : tensor<64xf32>
  %r = linalg.generic {indexing_maps = [#i, #i], iterator_types = ["parallel"]} ins(%x : tensor<64xf32>) outs(%e : tensor<64xf32>) {
  ^bb0(%v: f32, %o: f32):
    %ok = arith.cmpf one, %v, %zero : f32
    cf.assert %ok, "a zero"
    %y = math.fpowi %v, %three : f32, i64
    linalg.yield %y : f32
  } -> tensor<64xf32>
  return %r : tensor<64xf32>
}

// CHECK-LABEL: @unused_position
// CHECK-NOT: linalg.index
// CHECK: arith.maximumf
// CHECK-NEXT: linalg.yield %{{[^,]*}} : f32
func.func @unused_position(%x: tensor<8x64xf32>) -> tensor<8xf32> {
  %least = arith.constant dense<0xFF800000> : tensor<8xf32>
  %first = arith.constant dense<0> : tensor<8xi64>
  %r:2 = linalg.generic {indexing_maps = [#ij, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<8x64xf32>) outs(%least, %first : tensor<8xf32>, tensor<8xi64>) {
  ^bb0(%v: f32, %best: f32, %at: i64):
    %j = linalg.index 1 : index
    %n = arith.index_cast %j : index to i64
    %max = arith.maximumf %v, %best : f32
    %better = arith.cmpf ogt, %v, %best : f32
    %s = arith.select %better, %n, %at : i64
    linalg.yield %max, %s : f32, i64
  } -> (tensor<8xf32>, tensor<8xi64>)
  return %r#0 : tensor<8xf32>
}

// CHECK-LABEL: @all
// CHECK-SAME: tensor<40x2xi8> {gemcut.type = "bool"}) -> (tensor<40xi8> {gemcut.type = "bool"})
// CHECK: arith.minsi
func.func @all(%x: tensor<40x2xi1>) -> tensor<40xi1> {
  %true = arith.constant dense<true> : tensor<40xi1>
  %r = linalg.reduce { arith.andi } ins(%x : tensor<40x2xi1>) outs(%true : tensor<40xi1>) dimensions = [1]
  return %r : tensor<40xi1>
}

// CHECK-LABEL: @transposing_extract
// CHECK: ins(%arg0 : tensor<6x4xi16>)
// CHECK-NOT: tensor.extract
func.func @transposing_extract(%x: tensor<6x4xi16>) -> tensor<4x6xi16> {
  %e = tensor.empty() : tensor<4x6xi16>
  %r = linalg.generic {indexing_maps = [#ij], iterator_types = ["parallel", "parallel"]} outs(%e : tensor<4x6xi16>) {
  ^bb0(%o: i16):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %v = tensor.extract %x[%j, %i] : tensor<6x4xi16>
    linalg.yield %v : i16
  } -> tensor<4x6xi16>
  return %r : tensor<4x6xi16>
}

// CHECK-LABEL: @inserted_zeros
// CHECK-NOT: insert_slice
// CHECK: gemcut.conv bwd_data {{.*}}stride [2, 2]
func.func @inserted_zeros(%x: tensor<1x8x5x4xf32>, %w: tensor<6x8x3x3xf32>) -> tensor<1x6x9x7xf32> {
  %zeros = arith.constant dense<0.0> : tensor<1x8x11x9xf32>
  %spread = tensor.insert_slice %x into %zeros[0, 0, 1, 1] [1, 8, 5, 4] [1, 1, 2, 2] : tensor<1x8x5x4xf32> into tensor<1x8x11x9xf32>
  %init = arith.constant dense<0.0> : tensor<1x6x9x7xf32>
  %y = linalg.conv_2d_nchw_fchw ins(%spread, %w : tensor<1x8x11x9xf32>, tensor<6x8x3x3xf32>) outs(%init : tensor<1x6x9x7xf32>) -> tensor<1x6x9x7xf32>
  return %y : tensor<1x6x9x7xf32>
}

// CHECK-LABEL: @gelu
// CHECK-NOT: math.erf
// CHECK: math.exp2 {{.*}} : f32
// CHECK: arith.truncf
// CHECK-NEXT: linalg.yield
func.func @gelu(%x: tensor<999xf16>) -> tensor<999xf16> {
  %half = arith.constant 0.5 : f16
  %one = arith.constant 1.0 : f16
  %two = arith.constant 2.0 : f16
  %e = tensor.empty() : tensor<999xf16>
  %r = linalg.generic {indexing_maps = [#i, #i], iterator_types = ["parallel"]} ins(%x : tensor<999xf16>) outs(%e : tensor<999xf16>) {
  ^bb0(%v: f16, %o: f16):
    %0 = math.sqrt %two : f16
    %1 = arith.divf %v, %0 : f16
    %2 = math.erf %1 : f16
    %3 = arith.addf %2, %one : f16
    %4 = arith.mulf %3, %half : f16
    %5 = arith.mulf %v, %4 : f16
    linalg.yield %5 : f16
  } -> tensor<999xf16>
  return %r : tensor<999xf16>
}
