// Each error names the op at fault.
// RUN: not gemcut run %s --target gfx942 --device sim 2>&1 | FileCheck %s

!m = tensor<8x8xf32>
!pairs = tensor<8xvector<2xf32>>

// CHECK: branch_in_operand: {{.*}}'scf.if' op is not scalar arithmetic
func.func @branch_in_operand(%a: !m, %b: !m, %c: !m) -> !m {
  %0 = linalg.generic {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]} ins(%a, %b : !m, !m) outs(%c : !m) {
  ^bb0(%x: f32, %y: f32, %total: f32):
    %negated = arith.negf %x : f32
    %positive = arith.cmpf ogt, %x, %negated : f32
    %factor = scf.if %positive -> f32 {
      scf.yield %x : f32
    } else {
      scf.yield %negated : f32
    }
    %product = arith.mulf %factor, %y : f32
    %sum = arith.addf %total, %product : f32
    linalg.yield %sum : f32
  } -> !m
  return %0 : !m
}

// CHECK: vectors: {{.*}}'linalg.reduce' op {{.*}} are not numbers
func.func @vectors(%x: tensor<8x8xvector<2xf32>>, %init: !pairs) -> !pairs {
  %0 = linalg.reduce { arith.addf } ins(%x : tensor<8x8xvector<2xf32>>) outs(%init : !pairs) dimensions = [1]
  return %0 : !pairs
}

// CHECK: odd_width: {{.*}}'arith.sitofp' op {{.*}}'tensor<8x8xi7>', and no buffer holds such elements
func.func @odd_width(%a: tensor<8x8xi7>) -> !m {
  %0 = arith.sitofp %a : tensor<8x8xi7> to !m
  return %0 : !m
}

// CHECK: two_faults: {{.*}}'scf.execute_region' op
// CHECK: 'tensor.scatter' op
func.func @two_faults(%a: !m, %row: tensor<1x1x8xf32>, %at: tensor<1x1xi32>) -> !m {
  %0 = scf.execute_region -> !m {
    scf.yield %a : !m
  }
  %1 = tensor.scatter %row into %0[%at] scatter_dims([0]) unique : (tensor<1x1x8xf32>, !m, tensor<1x1xi32>) -> !m
  return %1 : !m
}

// CHECK: softmax: {{.*}}'math.exp' op has no instruction or approximation for 'f64'
func.func @softmax(%x: tensor<8xf64>) -> tensor<8xf64> {
  %empty = tensor.empty() : tensor<8xf64>
  %0 = linalg.softmax dimension(0) ins(%x : tensor<8xf64>) outs(%empty : tensor<8xf64>) -> tensor<8xf64>
  return %0 : tensor<8xf64>
}
