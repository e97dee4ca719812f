// Each group of expressions twice: with an input for each lane, for the vector
// unit, and with one for each workgroup, for the scalar unit.

#include "Expressions.h"
#include "Gpu.h"

using namespace expressions;

#define DEFINE_KERNEL(name, statement, index)                                  \
  KERNEL name(const Input *__restrict inputs, U64 *__restrict results) {       \
    const Input &in = inputs[index];                                           \
    Output out{results + (index) * maxResults};                                \
    statement;                                                                 \
  }
#define DEFINE_KERNELS(name, statement)                                        \
  DEFINE_KERNEL(name##ByLane, statement, thread())                             \
  DEFINE_KERNEL(name##ByWorkgroup, statement, workgroup())

FOR_EACH_EXPRESSION_GROUP(DEFINE_KERNELS)
