// At given sizes, a function of one op is verified as its problem, and so gets the same data.
// RUN: rm -rf %t && mkdir %t
// RUN: gemcut run %s --sizes 40 --device sim --target gfx942 --save %t/function
// RUN: gemcut run gemm --m 40 --n 32 --k 64 --device sim --target gfx942 --save %t/problem
// RUN: cmp %t/function/a.npy %t/problem/a.npy

func.func @product(%a: tensor<?x64xf16>, %b: tensor<64x32xf16>) -> tensor<?x32xf16> {
  %d = gemcut.gemm %a, %b : tensor<?x64xf16>, tensor<64x32xf16> -> tensor<?x32xf16>
  return %d : tensor<?x32xf16>
}
