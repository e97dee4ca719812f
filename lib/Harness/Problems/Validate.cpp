#include "Validate.h"
#include "Attention.h"

#include "gemcut/Harness/Problems/Layouts.h"
#include "gemcut/Harness/Problems/Operands.h"
#include "gemcut/Support/Text.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace gemcut {
namespace {

void validateDeviceSizes(const GemmProblem &gemm) {
  const int64_t room[] = {gemm.m, gemm.n, gemm.k};
  constexpr int64_t largest = std::numeric_limits<int32_t>::max();
  for (size_t i = 0; i < gemm.deviceSizes.size(); ++i) {
    const std::optional<int64_t> &size = gemm.deviceSizes[i];
    if (!size)
      continue;
    if (!gemm.raggedRows.empty())
      throwBadInput("ragged rows and sizes on the device exclude each other");
    requireInRange(concat("device-", "mnk"[i]), *size, 0,
                   std::min(room[i], largest));
  }
  if (gemm.raggedRows.empty())
    return;
  requireInRange("the number of ragged batches", std::ssize(gemm.raggedRows), 1,
                 mostRaggedBatches);
  if (std::ssize(gemm.raggedRows) != gemm.batch)
    throwBadInput("batch is ", gemm.batch, ", but there are ragged rows for ",
                  gemm.raggedRows.size());
  int64_t sum = 0;
  for (int64_t rows : gemm.raggedRows) {
    requireInRange("a batch's ragged rows", rows, 0, largest);
    sum += rows;
  }
  if (sum > gemm.m)
    throwBadInput("the ragged rows sum to ", sum, ", more than m = ", gemm.m);
}

void validateMatrix(const GemmMatrix &matrix, const MatrixLayout &layout,
                    ElementType type) {
  char letter = matrix.letter;
  validateRows(letter, type, matrix.shape.columns, layout.leading,
               layout.batchStride);
  if (matrix.isShared && layout.batchStride != 0)
    throwBadInput("ragged batches share one ", letter, ", so stride-", letter,
                  " must be 0, not ", layout.batchStride);
}

void validateOperation(const Problem &problem, const GemmProblem &gemm) {
  requireInRange("batch", gemm.batch, 0);
  requireInRange("m", gemm.m, 0);
  requireInRange("n", gemm.n, 0);
  requireInRange("k", gemm.k, 0);
  validateDeviceSizes(gemm);
  validateFusion(problem, &gemm);
  ElementType sum =
      accumulatorTypeOf(problem.multipliedType(0), problem.multipliedType(1));
  validateScalar("alpha", gemm.alpha, sum);
  validateScalar("beta", gemm.beta, sum);
  for (const GemmMatrix &matrix : matricesOf(gemm))
    if (matrix.letter != 'c' || (gemm.beta != 0 && !gemm.inPlace))
      validateMatrix(matrix, gemm.*matrix.layout,
                     matrix.letter < 'c'
                         ? problem.storedType(matrix.letter - 'a')
                         : problem.outType);
}

void validateOperation(const Problem &problem, const ConvProblem &conv) {
  validateShape(conv);
  for (const ConvLayout *layout : {&conv.x, &conv.w, &conv.y})
    if (layout->spatial.size() != conv.input.size())
      throwBadInput("a layout has ", layout->spatial.size(),
                    " spatial strides, but input has ", conv.input.size(),
                    " dimensions");
  validateFusion(problem, nullptr);
}

void validateOperation(const Problem &problem,
                       const GroupedGemmProblem &grouped) {
  requireInRange("the number of groups", std::ssize(grouped.groups), 1,
                 mostGroups);
  for (size_t i = 0; i < grouped.groups.size(); ++i) {
    try {
      if (!grouped.groups[i].raggedRows.empty())
        throwBadInput("ragged rows do not go inside a grouped GEMM");
      validateOperation(problem, grouped.groups[i]);
    } catch (const Error &error) {
      throwBadInput("group ", i, ": ", error.what());
    }
  }
}

/// For the operations that are no contractions of two operands.
void validateUnfused(const Problem &problem) {
  for (ElementType type : {problem.type, problem.outType})
    validateStreamedType(operationOf(problem), type);
  if (problem.storedType(1) != problem.type)
    throwBadInput(operationOf(problem), " has one input type");
  if (problem.epilogue != Epilogue() || problem.constantB ||
      problem.prologues != Problem().prologues)
    throwBadInput(operationOf(problem), " takes no prologue or epilogue");
}

void validateOperation(const Problem &problem, const LayerNormProblem &norm) {
  validateUnfused(problem);
  requireInRange("m", norm.m, 0);
  requireInRange("n", norm.n, 1);
  validateScalar("epsilon", norm.epsilon, epilogueTypeOf(problem));
  if (norm.epsilon < 0)
    throwBadInput("epsilon must be at least 0, not ", norm.epsilon);
}

void validateOperation(const Problem &problem, const AmaxProblem &amax) {
  validateUnfused(problem);
  requireInRange("m", amax.m, 0);
  requireInRange("n", amax.n, 0);
}

void validateOperation(const Problem &problem,
                       const KhatriRaoProblem &product) {
  validateUnfused(problem);
  requireInRange("the number of matrices", std::ssize(product.rows), 1,
                 mostKhatriRaoMatrices);
  for (int64_t rows : product.rows)
    requireInRange("rows", rows, 0);
  requireInRange("cols", product.cols, 0);
}

void validateOperand(const Operand &operand) {
  std::vector<int64_t> sizes, strides;
  for (const Axis &axis : operand.axes) {
    sizes.push_back(axis.size);
    strides.push_back(axis.stride);
  }
  validateStrides(operand.name, sizes, strides, operand.isOutput);
}

} // namespace

void validateRanges(const ConvProblem &conv) {
  requireInRange("n", conv.n, 0);
  requireInRange("c", conv.c, 0);
  requireInRange("k", conv.k, 0);
  requireInRange("groups", conv.groups, 1);
  if (conv.c % conv.groups || conv.k % conv.groups)
    throwBadInput("groups = ", conv.groups, " must divide both c = ", conv.c,
                  " and k = ", conv.k);
  size_t rank = conv.input.size();
  if (rank < 1 || rank > 3)
    throwBadInput("a convolution has one to three spatial dimensions, not ",
                  rank);
  for (auto [name, values] : {std::pair{"filter", &conv.filter},
                              {"stride", &conv.stride},
                              {"dilation", &conv.dilation},
                              {"pad", &conv.padBegin},
                              {"pad-end", &conv.padEnd}})
    if (values->size() != rank)
      throwBadInput(name, " has ", values->size(),
                    " dimensions, but input has ", rank);
  for (size_t i = 0; i < rank; ++i)
    dimensionOf(conv, i).validateRanges();
}

ConvDimension dimensionOf(const ConvProblem &conv, size_t axis) {
  return {conv.input[axis],    conv.filter[axis],   conv.stride[axis],
          conv.dilation[axis], conv.padBegin[axis], conv.padEnd[axis]};
}

void validateShape(const ConvProblem &conv) {
  validateRanges(conv);
  for (size_t i = 0; i < conv.input.size(); ++i)
    dimensionOf(conv, i).validateFit(i);
}

void validate(const Problem &problem) {
  if (problem.alignment < 1 || problem.alignment > 4096 ||
      !std::has_single_bit(static_cast<uint64_t>(problem.alignment)))
    throwBadInput("the alignment must be a power of two up to 4096, not ",
                  problem.alignment);
  requireInRange("count", problem.count, 0);
  std::visit([&](const auto &kind) { validateOperation(problem, kind); },
             problem.operation);
  for (const Operand &operand : operandsOf(problem))
    validateOperand(operand);
}

} // namespace gemcut
