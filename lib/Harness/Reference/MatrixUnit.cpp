#include "MatrixUnit.h"

#include "Formats.h"

#include <algorithm>

namespace gemcut::verify {

/// Whether the problem may be several contractions, each with its own schedule.
static bool hasStridePhases(const Problem &problem) {
  const auto *conv = std::get_if<ConvProblem>(&problem.operation);
  return conv && conv->direction == ConvDirection::BackwardData &&
         std::ranges::max(conv->stride) > 1;
}

MatrixUnit matrixUnitOf(const Problem &problem, const Device &device,
                        std::span<const std::string> schedules) {
  using enum ElementType;
  constexpr int tf32Digits = 11;
  auto uses = [&](std::string_view instructionPart) {
    return std::ranges::any_of(schedules, [&](const std::string &schedule) {
      return schedule.find(instructionPart) != std::string::npos;
    });
  };
  bool mayMix = hasStridePhases(problem) && uses("mma=none");

  MatrixUnit unit;
  if (problem.multipliedType(0) == TF32 && (uses("_tf32") || schedules.empty()))
    unit = {TF32, tf32Digits, !schedules.empty() && !mayMix};
  if (uses("_bf16_cdna2") && keepsSubnormals(problem))
    unit = {F16, formatOf(BF16).digits, !mayMix};

  if (uses("_bf16_cdna2") || uses("_bf16_rdna3"))
    unit.flushedType = BF16;
  if (uses("_f16_cdna2") && !keepsSubnormals(problem))
    unit.flushedType = F16;
  // The simulator's WMMA adds as IEEE does, so it is held to exact sums.
  unit.hasInexactAdder = (uses("_f16_rdna3") || uses("_bf16_rdna3")) &&
                         device.kind() != Device::Kind::Simulator;
  if (const auto *attention =
          std::get_if<AttentionProblem>(&problem.operation)) {
    if (uses("_bf16") || (attention->backward && uses("_f16_cdna2")))
      unit.weightType = BF16;
    else if (isFp8(problem.type))
      unit.weightType = F16;
  }
  return unit;
}

} // namespace gemcut::verify
