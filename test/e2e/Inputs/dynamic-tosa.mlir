!x = tensor<?x?x?x16xf16>
!w = tensor<16x3x3x16xf16>
!b = tensor<16xf16>
!zero = tensor<1xf16>

func.func @layers(%x: !x {gemcut.hint = array<i64: 8, 56, 56, 16>}, %v: !w, %w: !w, %b: !b, %residual: !x) -> !x {
  %zero = "tosa.const"() {values = dense<0.0> : !zero} : () -> !zero
  %0 = tosa.conv2d %x, %v, %b, %zero, %zero
      {acc_type = f32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 2, 2>, dilation = array<i64: 1, 1>}
      : (!x, !w, !b, !zero, !zero) -> !x
  %1 = tosa.conv2d %0, %w, %b, %zero, %zero
      {acc_type = f32, pad = array<i64: 0, 2, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (!x, !w, !b, !zero, !zero) -> !x
  %2 = tosa.add %1, %residual : (!x, !x) -> !x
  %3 = tosa.max_pool2d %2 {kernel = array<i64: 3, 3>, stride = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>} : (!x) -> !x
  %4 = tosa.transpose_conv2d %3, %v, %b, %zero, %zero
      {acc_type = f32, out_pad = array<i64: -1, 0, 0, 2>, stride = array<i64: 2, 3>} : (!x, !w, !b, !zero, !zero) -> !x
  return %4 : !x
}
