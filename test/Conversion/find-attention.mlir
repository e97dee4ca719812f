// test/e2e/attention-patterns.mlir runs the spellings that are found.
// RUN: gemcut-opt %s --gemcut-expand-softmax --gemcut-to-contraction --gemcut-fold-views \
// RUN:   --gemcut-find-attention | FileCheck %s --implicit-check-not=gemcut.attend

!x = tensor<32x32xf16>

// CHECK-LABEL: @found
// CHECK-NEXT: %[[O:.*]] = gemcut.attend fwd(%arg0, %arg1, %arg2 :
// CHECK-NEXT: return %[[O]]
func.func @found(%q: !x, %k: !x, %v: !x) -> !x {
  %e = tensor.empty() : !x
  %s = gemcut.gemm %q, %k : !x, !x -> !x
  %p = linalg.softmax dimension(1) ins(%s : !x) outs(%e : !x) -> !x
  %o = gemcut.gemm %p, %v : !x, !x -> !x
  return %o : !x
}

// CHECK-LABEL: @weights_are_returned
func.func @weights_are_returned(%q: !x, %k: !x, %v: !x) -> (!x, !x) {
  %e = tensor.empty() : !x
  %s = gemcut.gemm %q, %k : !x, !x -> !x
  %p = linalg.softmax dimension(1) ins(%s : !x) outs(%e : !x) -> !x
  %o = gemcut.gemm %p, %v : !x, !x -> !x
  return %o, %p : !x, !x
}

// CHECK-LABEL: @softmax_over_the_queries
func.func @softmax_over_the_queries(%q: !x, %k: !x, %v: !x) -> !x {
  %e = tensor.empty() : !x
  %s = gemcut.gemm %q, %k : !x, !x -> !x
  %p = linalg.softmax dimension(0) ins(%s : !x) outs(%e : !x) -> !x
  %o = gemcut.gemm %p, %v : !x, !x -> !x
  return %o : !x
}

// CHECK-LABEL: @weights_change_again
func.func @weights_change_again(%q: !x, %k: !x, %v: !x) -> !x {
  %e = tensor.empty() : !x
  %s = gemcut.gemm %q, %k : !x, !x -> !x
  %p = linalg.softmax dimension(1) ins(%s : !x) outs(%e : !x) -> !x
  %dropped = arith.mulf %p, %q : !x
  %o = gemcut.gemm %dropped, %v : !x, !x -> !x
  return %o : !x
}

// CHECK-LABEL: @two_softmaxes
func.func @two_softmaxes(%q: !x, %k: !x, %v: !x) -> !x {
  %e = tensor.empty() : !x
  %s = gemcut.gemm %q, %k : !x, !x -> !x
  %once = linalg.softmax dimension(1) ins(%s : !x) outs(%e : !x) -> !x
  %p = linalg.softmax dimension(1) ins(%once : !x) outs(%e : !x) -> !x
  %o = gemcut.gemm %p, %v : !x, !x -> !x
  return %o : !x
}

// CHECK-LABEL: @scores_meet_their_transpose
func.func @scores_meet_their_transpose(%q: !x, %k: !x, %v: !x) -> !x {
  %e = tensor.empty() : !x
  %s = gemcut.gemm %q, %k : !x, !x -> !x
  %t = linalg.transpose ins(%s : !x) outs(%e : !x) permutation = [1, 0]
  %both = arith.addf %s, %t : !x
  %p = linalg.softmax dimension(1) ins(%both : !x) outs(%e : !x) -> !x
  %o = gemcut.gemm %p, %v : !x, !x -> !x
  return %o : !x
}
