// What an operation gives a trial: its inputs' values, and a judge for each of
// its outputs.

#ifndef GEMCUT_LIB_HARNESS_REFERENCE_JUDGE_H
#define GEMCUT_LIB_HARNESS_REFERENCE_JUDGE_H

#include "Formats.h"
#include "MatrixUnit.h"
#include "Runner.h"
#include "gemcut/Harness/Problems/Operands.h"

#include <map>

namespace gemcut::verify {

/// Knows the right results of one output.
class Judge {
public:
  using Visit = std::function<void(int64_t offset, Interval right)>;

  virtual ~Judge() = default;

  /// Holds each element in use against its right results.
  virtual Findings compare(Runner &runner, const Region &region) = 0;

  /// Throws BadInput if the right results that were computed so far are so
  /// loose that a wrong kernel would pass. Most judges know that beforehand.
  virtual void requireDecisive() {}

  /// Computes one element again, to describe it.
  virtual Interval rightAt(Runner &host, int64_t offset) const;

  /// Elements that are best computed together share a block.
  virtual int64_t blockAt(int64_t offset) const = 0;
  /// Computes one block with `host`, which runs nothing on a device. Several
  /// threads may call this at once.
  virtual void visitBlock(Runner &host, int64_t block,
                          const Visit &visit) const = 0;
};

/// For a short, packed output, whose right results are all computed at once.
/// Its blocks are known only after `compare`, so it cannot judge a sample.
std::unique_ptr<Judge>
listJudge(std::function<std::vector<Interval>(Runner &)> compute);

/// For a result of `function`, stored as `output`. Small ones are computed by
/// `host`, even where there is a GPU.
std::unique_ptr<Judge> functionJudge(FunctionGraph function, size_t result,
                                     Operand output, Runner &host);

/// Holds a packed output against the right results of each element.
Findings compareWithList(Device &device, const Region &region,
                         std::span<const Interval> right);

/// How many roundoffs of its largest partial sum a sum of `terms` may be off
/// by.
double roundingsInSum(int64_t terms);

/// By the operands' names.
struct Expectations {
  /// An output that is not here starts as poison.
  std::map<std::string, Source> sources;
  std::map<std::string, std::unique_ptr<Judge>> judges;
  /// For inputs that hold sizes or indices.
  std::map<std::string, std::vector<int32_t>> lists;
  /// For inputs that follow from the others: the bits of each element. A
  /// sampled check cannot afford them, and keeps to the source.
  using Derivation = std::function<std::vector<int32_t>(Runner &)>;
  std::map<std::string, Derivation> derivations;
};

/// Of a GEMM or a convolution.
Expectations expectContraction(const Problem &problem, const Draw &draw,
                               const MatrixUnit &unit);
Expectations expectAttention(const Problem &problem, const Draw &draw,
                             const MatrixUnit &unit);
Expectations expectLayerNorm(const Problem &problem, const Draw &draw);
Expectations expectAmax(const Problem &problem, const Draw &draw);
Expectations expectKhatriRao(const Problem &problem, const Draw &draw);

} // namespace gemcut::verify

#endif // GEMCUT_LIB_HARNESS_REFERENCE_JUDGE_H
