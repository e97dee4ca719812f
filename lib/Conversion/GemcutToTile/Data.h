// A function's constant tensors, which become the plan's data.

#ifndef GEMCUT_LIB_CONVERSION_GEMCUTTOTILE_DATA_H
#define GEMCUT_LIB_CONVERSION_GEMCUTTOTILE_DATA_H

#include "mlir/IR/Operation.h"

namespace gemcut::tile {

bool isData(mlir::Value tensor);
/// Reports a constant that a plan cannot hold.
mlir::LogicalResult checkData(mlir::Operation &constant);
/// Returns where the elements of `tensor` start in `bytes`.
int64_t appendData(std::string &bytes, mlir::Value tensor);

} // namespace gemcut::tile

#endif // GEMCUT_LIB_CONVERSION_GEMCUTTOTILE_DATA_H
