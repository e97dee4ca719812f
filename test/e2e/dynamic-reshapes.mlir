// DEFINE: %{run} = gemcut run %s --target gfx942 --device sim --verify-each
// RUN: %{run} --sizes 6 | FileCheck %s
// RUN: %{run} --sizes 70 | FileCheck %s
// CHECK: 5 passed

// RUN: not %{run} --only split --sizes 7 2>&1 | FileCheck %s --check-prefix=BROKEN
// RUN: not %{run} --only asserted --sizes 5 2>&1 | FileCheck %s --check-prefix=BROKEN
// BROKEN: break the plan's requirement

func.func @flatten(%x: tensor<1x?x4x8xf32>) -> tensor<?x8xf32> {
  %0 = tosa.max_pool2d %x {kernel = array<i64: 3, 3>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>}
      : (tensor<1x?x4x8xf32>) -> tensor<1x?x2x8xf32>
  %shape = tosa.const_shape {values = dense<[-1, 8]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %1 = tosa.reshape %0, %shape : (tensor<1x?x2x8xf32>, !tosa.shape<2>) -> tensor<?x8xf32>
  return %1 : tensor<?x8xf32>
}

func.func @split(%x: tensor<?x8xf32>) -> tensor<?x16xf32> {
  %shape = tosa.const_shape {values = dense<[-1, 16]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %0 = tosa.reshape %x, %shape : (tensor<?x8xf32>, !tosa.shape<2>) -> tensor<?x16xf32>
  return %0 : tensor<?x16xf32>
}

func.func @concatenate(%x: tensor<?x3xf32>) -> tensor<?x6xf32> {
  %0 = tosa.exp %x : (tensor<?x3xf32>) -> tensor<?x3xf32>
  %1 = tosa.concat %x, %0 {axis = 1 : i32} : (tensor<?x3xf32>, tensor<?x3xf32>) -> tensor<?x6xf32>
  return %1 : tensor<?x6xf32>
}

func.func @asserted(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c5 = arith.constant 5 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %long = arith.cmpi sgt, %n, %c5 : index
  cf.assert %long, "too short"
  %0 = math.exp %x : tensor<?xf32>
  return %0 : tensor<?xf32>
}

// An equation that is solved for even sizes must not let odd ones through.
// RUN: not %{run} --only nearly_split --sizes 5 2>&1 | FileCheck %s --check-prefix=BROKEN
func.func @nearly_split(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %pairs = affine.apply affine_map<()[n] -> (n floordiv 2)>()[%n]
  %same = affine.apply affine_map<()[n] -> (n - (n + 1) floordiv 2)>()[%n]
  %equal = arith.cmpi eq, %pairs, %same : index
  cf.assert %equal, "the size is odd"
  %0 = math.exp %x : tensor<?xf32>
  return %0 : tensor<?xf32>
}
