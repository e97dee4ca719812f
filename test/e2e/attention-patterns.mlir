// Attention as exporters and people spell it. Each function is one kernel.

// RUN: gemcut run %s --device sim --target gfx942,gfx1201 --split-k 1 --verify-each --json \
// RUN:   | FileCheck %s --implicit-check-not='"status"'
// CHECK-COUNT-16: "status":"pass",{{.*}}"kernels":1,{{.*}}"workspace_bytes":0,

// RUN: gemcut compile %s --emit contraction | FileCheck %s --check-prefix=IR

// Only the weights are rounded, so no score function is left.
// IR-LABEL: @tosa
// IR: gemcut.attend fwd{{.*}} scale 1.{{0+}}e+00 heads 1 plain_softmax -> tensor<3x70x48xf16>{{$}}
func.func @tosa(%q: tensor<3x70x32xf16>, %k: tensor<3x32x90xf16>, %v: tensor<3x90x48xf16>) -> tensor<3x70x48xf16> {
  %z = "tosa.const"() <{values = dense<0.0> : tensor<1xf16>}> : () -> tensor<1xf16>
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %s = tosa.matmul %q, %k, %z, %z : (tensor<3x70x32xf16>, tensor<3x32x90xf16>, tensor<1xf16>, tensor<1xf16>) -> tensor<3x70x90xf16>
  %m = tosa.reduce_max %s {axis = 2 : i32} : (tensor<3x70x90xf16>) -> tensor<3x70x1xf16>
  %d = tosa.sub %s, %m : (tensor<3x70x90xf16>, tensor<3x70x1xf16>) -> tensor<3x70x90xf16>
  %e = tosa.exp %d : (tensor<3x70x90xf16>) -> tensor<3x70x90xf16>
  %t = tosa.reduce_sum %e {axis = 2 : i32} : (tensor<3x70x90xf16>) -> tensor<3x70x1xf16>
  %i = tosa.reciprocal %t : (tensor<3x70x1xf16>) -> tensor<3x70x1xf16>
  %p = tosa.mul %e, %i, %shift : (tensor<3x70x90xf16>, tensor<3x70x1xf16>, tensor<1xi8>) -> tensor<3x70x90xf16>
  %o = tosa.matmul %p, %v, %z, %z : (tensor<3x70x90xf16>, tensor<3x90x48xf16>, tensor<1xf16>, tensor<1xf16>) -> tensor<3x70x48xf16>
  return %o : tensor<3x70x48xf16>
}

// The division comes behind the second GEMM.
// IR-LABEL: @late_division
// IR: gemcut.attend fwd{{.*}} -> tensor<2x40x32xf16>{{$}}
func.func @late_division(%q: tensor<2x40x32xf16>, %k: tensor<2x32x72xf16>, %v: tensor<2x72x32xf16>) -> tensor<2x40x32xf16> {
  %z = "tosa.const"() <{values = dense<0.0> : tensor<1xf16>}> : () -> tensor<1xf16>
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %s = tosa.matmul %q, %k, %z, %z : (tensor<2x40x32xf16>, tensor<2x32x72xf16>, tensor<1xf16>, tensor<1xf16>) -> tensor<2x40x72xf16>
  %m = tosa.reduce_max %s {axis = 2 : i32} : (tensor<2x40x72xf16>) -> tensor<2x40x1xf16>
  %d = tosa.sub %s, %m : (tensor<2x40x72xf16>, tensor<2x40x1xf16>) -> tensor<2x40x72xf16>
  %e = tosa.exp %d : (tensor<2x40x72xf16>) -> tensor<2x40x72xf16>
  %t = tosa.reduce_sum %e {axis = 2 : i32} : (tensor<2x40x72xf16>) -> tensor<2x40x1xf16>
  %i = tosa.reciprocal %t : (tensor<2x40x1xf16>) -> tensor<2x40x1xf16>
  %u = tosa.matmul %e, %v, %z, %z : (tensor<2x40x72xf16>, tensor<2x72x32xf16>, tensor<1xf16>, tensor<1xf16>) -> tensor<2x40x32xf16>
  %o = tosa.mul %u, %i, %shift : (tensor<2x40x32xf16>, tensor<2x40x1xf16>, tensor<1xi8>) -> tensor<2x40x32xf16>
  return %o : tensor<2x40x32xf16>
}

// The heads are split off and put back, and the mask becomes a band.
#scores = affine_map<(b, h, i, j) -> (b, h, i, j)>
// IR-LABEL: @causal
// IR: gemcut.attend fwd{{.*}} scale 1.25{{0*}}e-01 heads 1 after 0 plain_softmax -> tensor<2x80x3x64xbf16>{{$}}
func.func @causal(%q: tensor<6x80x64xbf16>, %k: tensor<6x80x64xbf16>, %v: tensor<6x80x64xbf16>) -> tensor<2x80x3x64xbf16> {
  %zero = arith.constant 0.0 : bf16
  %e0 = tensor.empty() : tensor<6x64x80xbf16>
  %kt = linalg.transpose ins(%k : tensor<6x80x64xbf16>) outs(%e0 : tensor<6x64x80xbf16>) permutation = [0, 2, 1]
  %e1 = tensor.empty() : tensor<6x80x80xbf16>
  %z1 = linalg.fill ins(%zero : bf16) outs(%e1 : tensor<6x80x80xbf16>) -> tensor<6x80x80xbf16>
  %s = linalg.batch_matmul ins(%q, %kt : tensor<6x80x64xbf16>, tensor<6x64x80xbf16>) outs(%z1 : tensor<6x80x80xbf16>) -> tensor<6x80x80xbf16>
  %s4 = tensor.expand_shape %s [[0, 1], [2], [3]] output_shape [2, 3, 80, 80] : tensor<6x80x80xbf16> into tensor<2x3x80x80xbf16>
  %e2 = tensor.empty() : tensor<2x3x80x80xbf16>
  %masked = linalg.generic {indexing_maps = [#scores, #scores], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%s4 : tensor<2x3x80x80xbf16>) outs(%e2 : tensor<2x3x80x80xbf16>) {
  ^bb0(%x: bf16, %out: bf16):
    %i = linalg.index 2 : index
    %j = linalg.index 3 : index
    %root = arith.constant 8.0 : bf16
    %hidden = arith.constant 0xFF80 : bf16
    %scaled = arith.divf %x, %root : bf16
    %later = arith.cmpi sgt, %j, %i : index
    %kept = arith.select %later, %hidden, %scaled : bf16
    linalg.yield %kept : bf16
  } -> tensor<2x3x80x80xbf16>
  %p4 = linalg.softmax dimension(3) ins(%masked : tensor<2x3x80x80xbf16>) outs(%e2 : tensor<2x3x80x80xbf16>) -> tensor<2x3x80x80xbf16>
  %p = tensor.collapse_shape %p4 [[0, 1], [2], [3]] : tensor<2x3x80x80xbf16> into tensor<6x80x80xbf16>
  %e3 = tensor.empty() : tensor<6x80x64xbf16>
  %z3 = linalg.fill ins(%zero : bf16) outs(%e3 : tensor<6x80x64xbf16>) -> tensor<6x80x64xbf16>
  %o = linalg.batch_matmul ins(%p, %v : tensor<6x80x80xbf16>, tensor<6x80x64xbf16>) outs(%z3 : tensor<6x80x64xbf16>) -> tensor<6x80x64xbf16>
  %o4 = tensor.expand_shape %o [[0, 1], [2], [3]] output_shape [2, 3, 80, 64] : tensor<6x80x64xbf16> into tensor<2x3x80x64xbf16>
  %e4 = tensor.empty() : tensor<2x80x3x64xbf16>
  %t = linalg.transpose ins(%o4 : tensor<2x3x80x64xbf16>) outs(%e4 : tensor<2x80x3x64xbf16>) permutation = [0, 2, 1, 3]
  return %t : tensor<2x80x3x64xbf16>
}

// A logarithm is subtracted, and a bias is broadcast over the queries.
// IR-LABEL: @log_sum_exp
// IR: gemcut.attend fwd(%arg0, %arg1, %arg2, %arg3 :
// IR: arith.addf
func.func @log_sum_exp(%q: tensor<2x33x24xf32>, %k: tensor<2x24x50xf32>, %v: tensor<2x50x24xf32>, %bias: tensor<2x1x50xf32>) -> tensor<2x33x24xf32> {
  %z = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %s = tosa.matmul %q, %k, %z, %z : (tensor<2x33x24xf32>, tensor<2x24x50xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x33x50xf32>
  %x = tosa.add %s, %bias : (tensor<2x33x50xf32>, tensor<2x1x50xf32>) -> tensor<2x33x50xf32>
  %m = tosa.reduce_max %x {axis = 2 : i32} : (tensor<2x33x50xf32>) -> tensor<2x33x1xf32>
  %d = tosa.sub %x, %m : (tensor<2x33x50xf32>, tensor<2x33x1xf32>) -> tensor<2x33x50xf32>
  %e = tosa.exp %d : (tensor<2x33x50xf32>) -> tensor<2x33x50xf32>
  %t = tosa.reduce_sum %e {axis = 2 : i32} : (tensor<2x33x50xf32>) -> tensor<2x33x1xf32>
  %l = tosa.log %t : (tensor<2x33x1xf32>) -> tensor<2x33x1xf32>
  %lse = tosa.add %m, %l : (tensor<2x33x1xf32>, tensor<2x33x1xf32>) -> tensor<2x33x1xf32>
  %y = tosa.sub %x, %lse : (tensor<2x33x50xf32>, tensor<2x33x1xf32>) -> tensor<2x33x50xf32>
  %p = tosa.exp %y : (tensor<2x33x50xf32>) -> tensor<2x33x50xf32>
  %o = tosa.matmul %p, %v, %z, %z : (tensor<2x33x50xf32>, tensor<2x50x24xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x33x24xf32>
  return %o : tensor<2x33x24xf32>
}

// The keys are the rows, and so is the softmax's axis.
// IR-LABEL: @transposed
// IR: gemcut.attend fwd(%arg1, %arg0, %arg2 :
func.func @transposed(%k: tensor<96x32xf16>, %q: tensor<32x40xf16>, %v: tensor<16x96xf16>) -> tensor<16x40xf16> {
  %s = gemcut.gemm %k, %q : tensor<96x32xf16>, tensor<32x40xf16> -> tensor<96x40xf16>
  %e = tensor.empty() : tensor<96x40xf16>
  %p = linalg.softmax dimension(0) ins(%s : tensor<96x40xf16>) outs(%e : tensor<96x40xf16>) -> tensor<96x40xf16>
  %o = gemcut.gemm %v, %p : tensor<16x96xf16>, tensor<96x40xf16> -> tensor<16x40xf16>
  return %o : tensor<16x40xf16>
}

// ALiBi and a window, as a score function.
// IR-LABEL: @alibi
// IR: gemcut.attend fwd{{.*}} before 40 after 0
func.func @alibi(%q: tensor<2x4x150x32xf16>, %k: tensor<2x2x150x32xf16>, %v: tensor<2x2x150x32xf16>, %slopes: tensor<1x4x1x1xf32>)
    -> (tensor<2x4x150x32xf16>, tensor<2x4x150xf32>) {
  %o, %lse = gemcut.attention %q, %k, %v with(%slopes : tensor<1x4x1x1xf32>) causal top_left
      : tensor<2x4x150x32xf16>, tensor<2x2x150x32xf16>, tensor<2x2x150x32xf16> -> tensor<2x4x150x32xf16>, tensor<2x4x150xf32> {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32, %slope: f32):
    %behind = arith.subi %i, %j : i32
    %entry = arith.muli %b, %h : i32
    %count = arith.addi %behind, %entry : i32
    %distance = arith.sitofp %count : i32 to f32
    %tenth = arith.constant 0.1 : f32
    %step = arith.mulf %slope, %tenth : f32
    %biased = math.fma %distance, %step, %s : f32
    %window = arith.constant 40 : i32
    %near = arith.cmpi sle, %behind, %window : i32
    %hidden = arith.constant 0xFF800000 : f32
    %kept = arith.select %near, %biased, %hidden : f32
    gemcut.yield %kept : f32
  }
  return %o, %lse : tensor<2x4x150x32xf16>, tensor<2x4x150xf32>
}

// One buffer holds q, k and v, with the sequence before the heads.
// IR-LABEL: @packed
// IR: gemcut.attend fwd(%arg0, %arg0, %arg0 :
func.func @packed(%qkv: tensor<2x60x6x32xf16>) -> tensor<2x60x64xf16> {
  %e = tensor.empty() : tensor<2x6x60x32xf16>
  %all = linalg.transpose ins(%qkv : tensor<2x60x6x32xf16>) outs(%e : tensor<2x6x60x32xf16>) permutation = [0, 2, 1, 3]
  %q = tensor.extract_slice %all[0, 0, 0, 0] [2, 2, 60, 32] [1, 1, 1, 1] : tensor<2x6x60x32xf16> to tensor<2x2x60x32xf16>
  %k = tensor.extract_slice %all[0, 2, 0, 0] [2, 2, 60, 32] [1, 1, 1, 1] : tensor<2x6x60x32xf16> to tensor<2x2x60x32xf16>
  %v = tensor.extract_slice %all[0, 4, 0, 0] [2, 2, 60, 32] [1, 1, 1, 1] : tensor<2x6x60x32xf16> to tensor<2x2x60x32xf16>
  %o, %lse = gemcut.attention %q, %k, %v softcap 2.0
      : tensor<2x2x60x32xf16>, tensor<2x2x60x32xf16>, tensor<2x2x60x32xf16> -> tensor<2x2x60x32xf16>, tensor<2x2x60xf32>
  %f = tensor.empty() : tensor<2x60x2x32xf16>
  %t = linalg.transpose ins(%o : tensor<2x2x60x32xf16>) outs(%f : tensor<2x60x2x32xf16>) permutation = [0, 2, 1, 3]
  %joined = tensor.collapse_shape %t [[0], [1], [2, 3]] : tensor<2x60x2x32xf16> into tensor<2x60x64xf16>
  return %joined : tensor<2x60x64xf16>
}

// No largest score is subtracted.
// IR-LABEL: @unshifted
// IR: gemcut.attend fwd
func.func @unshifted(%q: tensor<1x20x16xf32>, %k: tensor<1x16x30xf32>, %v: tensor<1x30x8xf32>) -> tensor<1x20x8xf32> {
  %z = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %s = tosa.matmul %q, %k, %z, %z : (tensor<1x20x16xf32>, tensor<1x16x30xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x20x30xf32>
  %e = math.exp2 %s : tensor<1x20x30xf32>
  %t = tosa.reduce_sum %e {axis = 2 : i32} : (tensor<1x20x30xf32>) -> tensor<1x20x1xf32>
  %i = tosa.reciprocal %t : (tensor<1x20x1xf32>) -> tensor<1x20x1xf32>
  %p = tosa.mul %i, %e, %shift : (tensor<1x20x1xf32>, tensor<1x20x30xf32>, tensor<1xi8>) -> tensor<1x20x30xf32>
  %o = tosa.matmul %p, %v, %z, %z : (tensor<1x20x30xf32>, tensor<1x30x8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x20x8xf32>
  return %o : tensor<1x20x8xf32>
}
