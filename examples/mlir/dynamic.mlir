// One compile serves every m, n and k. The sizes are the four ?, in order.

!matrix = tensor<?x?xf16>

func.func @matmul(%a: !matrix {gemcut.hint = array<i64: 4096, 4096>},
                  %b: !matrix {gemcut.hint = array<i64: 4096, 4096>}) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = tensor.dim %a, %c0 : !matrix
  %n = tensor.dim %b, %c1 : !matrix
  %zero = arith.constant 0.0 : f16
  %empty = tensor.empty(%m, %n) : !matrix
  %zeros = linalg.fill ins(%zero : f16) outs(%empty : !matrix) -> !matrix
  %d = linalg.matmul ins(%a, %b : !matrix, !matrix) outs(%zeros : !matrix) -> !matrix
  return %d : !matrix
}
