// RUN: gemcut-opt %s --gemcut-lower-indexing --gemcut-fuse | gemcut-opt | FileCheck %s
// RUN: gemcut run %s --device sim --target gfx90a,gfx942,gfx1201 --verify-each
// RUN: env GEMCUT_CUDA_LIBRARY=%build/test/cuda/libcuda.so gemcut run %s --target sm_90 --device cuda

#i = affine_map<(i) -> (i)>
#ij = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

// CHECK-LABEL: @count
// CHECK: gemcut.column
// CHECK-NOT: linalg
func.func @count(%x: tensor<70xi64>) -> tensor<70xi64> {
  %e = tensor.empty() : tensor<70xi64>
  %r = linalg.generic {indexing_maps = [#i, #i], iterator_types = ["parallel"]} ins(%x : tensor<70xi64>) outs(%e : tensor<70xi64>) {
  ^bb0(%v: i64, %o: i64):
    %i = linalg.index 0 : index
    %n = arith.index_cast %i : index to i64
    %y = arith.muli %v, %n : i64
    linalg.yield %y : i64
  } -> tensor<70xi64>
  return %r : tensor<70xi64>
}

// The random indices lie on both sides of the table too.
// CHECK-LABEL: @embedding
// CHECK: %[[INSIDE:.*]] = arith.cmpi ult
// CHECK: %[[ELEMENT:.*]] = gemcut.lookup
// CHECK: arith.select %[[INSIDE]], %[[ELEMENT]]
func.func @embedding(%table: tensor<100x24xf16>, %ids: tensor<50xi64>) -> tensor<50x24xf16> {
  %e = tensor.empty() : tensor<50x24xf16>
  %r = linalg.generic {indexing_maps = [#row, #ij], iterator_types = ["parallel", "parallel"]} ins(%ids : tensor<50xi64>) outs(%e : tensor<50x24xf16>) {
  ^bb0(%id: i64, %o: f16):
    %i = arith.index_cast %id : i64 to index
    %j = linalg.index 1 : index
    %v = tensor.extract %table[%i, %j] : tensor<100x24xf16>
    linalg.yield %v : f16
  } -> tensor<50x24xf16>
  return %r : tensor<50x24xf16>
}

// CHECK-LABEL: @along_rows
// CHECK: gemcut.lookup
func.func @along_rows(%x: tensor<5x90xf32>, %places: tensor<5x33xi32>) -> tensor<5x33xf32> {
  %e = tensor.empty() : tensor<5x33xf32>
  %r = linalg.generic {indexing_maps = [#ij, #ij], iterator_types = ["parallel", "parallel"]} ins(%places : tensor<5x33xi32>) outs(%e : tensor<5x33xf32>) {
  ^bb0(%place: i32, %o: f32):
    %i = linalg.index 0 : index
    %j = arith.index_cast %place : i32 to index
    %v = tensor.extract %x[%i, %j] : tensor<5x90xf32>
    linalg.yield %v : f32
  } -> tensor<5x33xf32>
  return %r : tensor<5x33xf32>
}
