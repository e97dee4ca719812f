// Judges a result of a function by evaluating its graph.

#include "Contraction.h"
#include "Evaluation.h"
#include "Judge.h"
#include "Kernels/Host.h"
#include "gemcut/Support/Text.h"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <utility>

namespace gemcut::verify {
namespace {

/// A host does this much in a second or so, which a GPU would spend on loading
/// its kernels.
constexpr double smallWork = 0x1p32;

class FunctionJudge : public Judge {
public:
  FunctionJudge(FunctionGraph function, size_t result, Operand output,
                Runner &host)
      : graph(std::move(function)), tensor(graph->results[result].value),
        output(std::move(output)), host(host), shape(shapeOf(this->output)),
        block(blockShape()) {}

  Findings compare(Runner &runner, const Region &region) override;
  void requireDecisive() override;
  Interval rightAt(Runner &host, int64_t offset) const override;
  int64_t blockAt(int64_t offset) const override;
  void visitBlock(Runner &host, int64_t number,
                  const Visit &visit) const override;

private:
  Indices blockShape() const;
  /// Keeps some of the right values, to see whether their bounds mean anything.
  void survey(Evaluation &evaluation) const;

  FunctionGraph graph;
  Read tensor;
  Operand output;
  Runner &host, *device = nullptr;
  Indices shape, block;
  mutable std::mutex mutex;
  mutable std::vector<Number> surveyed;
};

/// About a workgroup's tile: 128 elements that are next to each other in
/// memory, in 64 rows.
Indices FunctionJudge::blockShape() const {
  std::vector<size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return output.axes[i].stride; });
  Indices sizes(shape.size());
  int64_t room = 128 * 64;
  for (size_t i : order) {
    sizes[i] = std::clamp<int64_t>(shape[i], 1, std::min<int64_t>(room, 128));
    room /= sizes[i];
  }
  return sizes;
}

void FunctionJudge::survey(Evaluation &evaluation) const {
  std::vector<Number> some = evaluation.download(surveyedElements);
  std::lock_guard lock(mutex);
  surveyed.insert(surveyed.end(), some.begin(), some.end());
}

Findings FunctionJudge::compare(Runner &runner, const Region &region) {
  Findings all;
  Box whole = Box::whole(shape);
  if (whole.points() == 0)
    return all;
  device = &runner;
  bool isSmall = Demand(*graph, tensor, whole).work <= smallWork;
  Runner &chosen = isSmall && !runner.isRequired ? host : runner;
  chosen.reach(region, Runner::Access::Read, [&](const Region &near) {
    for (const Box &piece :
         piecesOf(*graph, tensor, whole, chosen.usualBytes())) {
      Evaluation evaluation(chosen, *graph, tensor, piece);
      all.add(evaluation.check(near, output));
      survey(evaluation);
    }
  });
  return all;
}

/// Bounds grow with each layer of a function, until any result would pass.
void FunctionJudge::requireDecisive() {
  if (!isDecisive(std::exchange(surveyed, {})))
    throwBadInput("cannot verify ", printable(output.name),
                  ": on random arguments, most of its elements are not finite "
                  "or depend too much on rounding");
}

Interval FunctionJudge::rightAt(Runner &, int64_t offset) const {
  Box element = {indicesAt(output.axes, offset), Indices(shape.size(), 1)};
  bool isSmall =
      !device || Demand(*graph, tensor, element).work <= 4 * smallWork;
  return rightResultsOnHost(
      Evaluation(isSmall ? host : *device, *graph, tensor, element)
          .download()[0]);
}

int64_t FunctionJudge::blockAt(int64_t offset) const {
  Indices indices = indicesAt(output.axes, offset);
  int64_t number = 0;
  for (size_t i = 0; i < shape.size(); ++i)
    number = number * divideUp(shape[i], block[i]) + indices[i] / block[i];
  return number;
}

void FunctionJudge::visitBlock(Runner &, int64_t number,
                               const Visit &visit) const {
  Box box = Box::whole(block);
  for (size_t i = shape.size(); i-- > 0;) {
    auto blocks = static_cast<int64_t>(divideUp(shape[i], block[i]));
    box.low[i] = number % blocks * block[i];
    box.sizes[i] = std::min(block[i], shape[i] - box.low[i]);
    number /= blocks;
  }
  Evaluation evaluation(host, *graph, tensor, box);
  survey(evaluation);
  int64_t count = 0;
  for (Number right : evaluation.download()) {
    int64_t offset = 0, rest = count++;
    for (size_t i = shape.size(); i-- > 0; rest /= box.sizes[i])
      offset += (box.low[i] + rest % box.sizes[i]) * output.axes[i].stride;
    visit(offset, rightResultsOnHost(right));
  }
}

} // namespace

std::unique_ptr<Judge> functionJudge(FunctionGraph function, size_t result,
                                     Operand output, Runner &host) {
  return std::make_unique<FunctionJudge>(std::move(function), result,
                                         std::move(output), host);
}

} // namespace gemcut::verify
