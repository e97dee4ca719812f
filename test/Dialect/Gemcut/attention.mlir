// RUN: gemcut-opt %s --split-input-file --verify-diagnostics | gemcut-opt --split-input-file | FileCheck %s

!q = tensor<2x4x8x16xf16>
!kv = tensor<2x2x32x16xf16>
!lse = tensor<2x4x8xf32>
// CHECK-LABEL: @both
// CHECK: gemcut.attention %arg0, %arg1, %arg1 with(%arg2 : tensor<1x1x8x32xf32>) scale 2.5{{0*}}e-01 softcap 3.0{{0*}}e+01 causal top_left window 4 :
// CHECK: gemcut.attention_backward %arg0, %arg1, %arg1, %{{.*}}, %{{.*}}, %arg0 causal bottom_right :
func.func @both(%q: !q, %k: !kv, %bias: tensor<1x1x8x32xf32>) -> !q {
  %o, %lse = gemcut.attention %q, %k, %k with(%bias : tensor<1x1x8x32xf32>)
      scale 0.25 softcap 30.0 causal top_left window 4 : !q, !kv, !kv -> !q, !lse {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32, %added: f32):
    %sum = arith.addf %s, %added : f32
    gemcut.yield %sum : f32
  }
  %dq, %dk, %dv = gemcut.attention_backward %q, %k, %k, %o, %lse, %q causal bottom_right
      : (!q, !kv, !kv, !q, !lse, !q) -> (!q, !kv, !kv)
  return %dq : !q
}

// -----

!q = tensor<2x3x8x16xf16>
!kv = tensor<2x2x32x16xf16>
func.func @heads(%q: !q, %k: !kv) {
  // expected-error @+1 {{heads}}
  %o:2 = gemcut.attention %q, %k, %k : !q, !kv, !kv -> !q, tensor<2x3x8xf32>
  return
}

// -----

!q = tensor<1x1x8x600xf16>
func.func @wide(%q: !q) {
  // expected-error @+1 {{576}}
  %o:2 = gemcut.attention %q, %q, %q : !q, !q, !q -> !q, tensor<1x1x8xf32>
  return
}

// -----

!q = tensor<1x1x8x16xf16>
func.func @window(%q: !q) {
  // expected-error @+1 {{causal}}
  %o:2 = gemcut.attention %q, %q, %q window 3 : !q, !q, !q -> !q, tensor<1x1x8xf32>
  return
}

// -----

!q = tensor<1x1x8x16xf16>
func.func @pages(%q: !q, %pages: tensor<1x4xi32>) {
  // expected-error @+1 {{pages need lengths}}
  %o:2 = gemcut.attention %q, %q, %q pages(%pages : tensor<1x4xi32>) : !q, !q, !q -> !q, tensor<1x1x8xf32>
  return
}

// -----

!q = tensor<1x1x8x16xf16>
func.func @bias(%q: !q, %bias: tensor<1x1x8x4xf32>) {
  // expected-error @+1 {{each dimension of a bias or mask must be 1, or that of the scores}}
  %o:2 = gemcut.attention %q, %q, %q with(%bias : tensor<1x1x8x4xf32>) : !q, !q, !q -> !q, tensor<1x1x8xf32>
  return
}

// -----

!q = tensor<1x1x8x16xf16>
func.func @region(%q: !q) {
  // expected-error @+1 {{needs a region that takes}}
  %o:2 = gemcut.attention %q, %q, %q : !q, !q, !q -> !q, tensor<1x1x8xf32> {
  ^bb0(%s: f32):
    gemcut.yield %s : f32
  }
  return
}

// -----

!q = tensor<1x1x8x16xf8E4M3FN>
!lse = tensor<1x1x8xf32>
func.func @fp8_gradients(%q: !q, %lse: !lse) {
  // expected-error @+1 {{e4m3}}
  %d:3 = gemcut.attention_backward %q, %q, %q, %q, %lse, %q : (!q, !q, !q, !q, !lse, !q) -> (!q, !q, !q)
  return
}

// -----

!q = tensor<8x16xf16>
#all = #gemcut.view<[] x [8] x [16], (i, d) -> (i, d), bounds [8, 16], strides [16, 1], align 16>
#half = #gemcut.view<[] x [4] x [16], (i, d) -> (i, d), bounds [8, 16], strides [16, 1], align 16>
func.func @views(%q: !q) {
  // expected-error @+1 {{the sizes of its views, do not suit its kind}}
  %o = gemcut.attend fwd(%q, %q, %q : !q, !q, !q) via [#all, #all, #half] to [#all] scale 1.0 heads 1 -> !q
  return
}

// -----

!q = tensor<8x16xf16>
#all = #gemcut.view<[] x [8] x [16], (i, d) -> (i, d), bounds [8, 16], strides [16, 1], align 16>
func.func @scale(%q: !q) {
  // expected-error @+1 {{it needs a region for this scale}}
  %o = gemcut.attend fwd(%q, %q, %q : !q, !q, !q) via [#all, #all, #all] to [#all] scale -1.0 heads 1 -> !q
  return
}
