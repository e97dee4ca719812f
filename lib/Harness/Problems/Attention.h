// What the parts of this library do with an attention problem.

#ifndef GEMCUT_LIB_HARNESS_PROBLEMS_ATTENTION_H
#define GEMCUT_LIB_HARNESS_PROBLEMS_ATTENTION_H

#include "gemcut/Harness/Problems/Flags.h"
#include "gemcut/Harness/Problems/Operands.h"

namespace gemcut {

AttentionProblem readAttention(const Flags &flags, std::string_view direction);
/// Its flags, with every default left out.
std::string describe(const AttentionProblem &attention);
void validateOperation(const Problem &problem,
                       const AttentionProblem &attention);
std::vector<Operand> list(const Problem &problem,
                          const AttentionProblem &attention);
/// The multiply-adds of the keys that each query sees.
double workOf(const AttentionProblem &attention);

} // namespace gemcut

#endif // GEMCUT_LIB_HARNESS_PROBLEMS_ATTENTION_H
