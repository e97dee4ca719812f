// Batches and lengths that are known only at the launch.

// DEFINE: %{run} = gemcut run %s --device sim --target gfx942,gfx950,gfx90a,gfx1100 --verify-each
// RUN: %{run} --only forward --sizes 2,70,2,150,2,150 | FileCheck %s
// RUN: %{run} --only forward --sizes 1,130,1,97,1,97 | FileCheck %s
// RUN: %{run} --only both --sizes 2,70,2,45,2,45,2,70 | FileCheck %s
// RUN: %{run} --only found --sizes 3,33,3,77,3,77 | FileCheck %s
// CHECK: 4 passed, 0 failed, 0 refused

!q = tensor<?x4x?x64xbf16>
!kv = tensor<?x2x?x64xbf16>
!lse = tensor<?x4x?xf32>

func.func @forward(%q: !q, %k: !kv, %v: !kv) -> (!q, !lse) {
  %o, %lse = gemcut.attention %q, %k, %v causal bottom_right window 50 : !q, !kv, !kv -> !q, !lse
  return %o, %lse : !q, !lse
}

func.func @both(%q: !q, %k: !kv, %v: !kv, %do: !q) -> (!q, !kv, !kv) {
  %o, %lse = gemcut.attention %q, %k, %v softcap 4.0 causal bottom_right : !q, !kv, !kv -> !q, !lse
  %dq, %dk, %dv = gemcut.attention_backward %q, %k, %v, %o, %lse, %do softcap 4.0 causal bottom_right
      : (!q, !kv, !kv, !q, !lse, !q) -> (!q, !kv, !kv)
  return %dq, %dk, %dv : !q, !kv, !kv
}

func.func @found(%q: tensor<?x?x32xf16>, %k: tensor<?x32x?xf16>, %v: tensor<?x?x32xf16>) -> tensor<?x?x32xf16> {
  %s = gemcut.gemm %q, %k : tensor<?x?x32xf16>, tensor<?x32x?xf16> -> tensor<?x?x?xf16>
  %p = linalg.softmax dimension(2) ins(%s : tensor<?x?x?xf16>) outs(%s : tensor<?x?x?xf16>) -> tensor<?x?x?xf16>
  %o = gemcut.gemm %p, %v : tensor<?x?x?xf16>, tensor<?x?x32xf16> -> tensor<?x?x32xf16>
  return %o : tensor<?x?x32xf16>
}
