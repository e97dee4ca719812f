// RUN: gemcut-opt %s --gemcut-to-contraction --gemcut-select-schedule=split-k=4 --gemcut-split-k \
// RUN:   --mlir-print-local-scope | FileCheck %s

// The partial sums stay f32, and the epilogue runs once, on their total.
// CHECK: %[[PARTIAL:.+]] = gemcut.contract(%arg0, %arg1 :
// CHECK-SAME: slices 4 schedule {{.*}}split=4"> -> tensor<4x1x32x48xf32>
// CHECK-NEXT: ^bb0(%[[SUM:.+]]: f32):
// CHECK-NEXT: gemcut.yield %[[SUM]]
// CHECK: gemcut.contract(%[[PARTIAL]] : tensor<4x1x32x48xf32>)
// CHECK-SAME: via [#gemcut.view<[1536] x [] x [4], (d0, d1) -> (d0, d1), bounds [1536, 4], strides [1, 1536]
// CHECK-SAME: with(%arg2 : tensor<32x48xf16>) via [#gemcut.view<[1, 32, 48] x [] x [],
// CHECK-SAME: "mma=none,{{.*}}split=1"> -> tensor<32x48xf16>
// CHECK: arith.addf
// CHECK: arith.truncf
func.func @gemm(%a: tensor<32x4096xf16>, %b: tensor<4096x48xf16>, %c: tensor<32x48xf16>) -> tensor<32x48xf16> {
  %d = gemcut.gemm %a, %b plus %c : tensor<32x4096xf16>, tensor<4096x48xf16>, tensor<32x48xf16> -> tensor<32x48xf16>
  return %d : tensor<32x48xf16>
}

// RUN: gemcut-opt %s --gemcut-to-contraction --gemcut-select-schedule=split-k=4 | sed 's/ schedule / grouped&/' \
// RUN:   | not gemcut-opt --gemcut-split-k 2>&1 | FileCheck %s --check-prefix=GROUP
// GROUP: error: 'gemcut.contract' op cannot split k in a group, or with sizes that are read on the device
