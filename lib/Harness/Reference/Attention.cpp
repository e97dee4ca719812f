// Attention's data and judges. docs/verification.md derives the bounds.

#include "Contraction.h"
#include "Formats.h"
#include "Judge.h"
#include "Kernels/Host.h"
#include "Kernels/Numbers.h"
#include "NonFinite.h"
#include "gemcut/Harness/Problems/Layouts.h"
#include "gemcut/Harness/Problems/Operands.h"
#include "gemcut/Support/Parallel.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <random>
#include <utility>

namespace gemcut::verify {
namespace {

constexpr double roundoff = 0x1p-24;

/// What the judges of one problem share.
class Reference {
public:
  Reference(const Problem &problem, const Draw &draw, const MatrixUnit &unit);

  /// For the output with this name.
  Job jobFor(const std::string &name) const;
  /// Runs all items of `job`, and calls `read` with each batch of them and
  /// their scratch, if it is given.
  Findings run(Runner &runner, Job job,
               const std::function<void(const Attention &)> &read = {});
  void visitItem(Job job, int64_t item, const Judge::Visit &visit);
  /// The bits of the o or the lse that the forward pass gives. Until then, both
  /// are random, which suits the gradients' formulas just as well.
  std::vector<int32_t> deriveInput(Runner &runner, const std::string &name);

  std::map<std::string, Operand> operands;
  std::map<std::string, Stream> streams;
  Attention common = {};

private:
  void chooseData(const Problem &problem, const Draw &draw,
                  const MatrixUnit &unit);
  Attention::Tensor tensorOf(const std::string &name) const;
  double inputAt(const std::string &name, int64_t offset) const;
  /// Those of the heads that share key head `group`, counted through the batch.
  void prepareRows(int64_t group);

  AttentionProblem attention;
  std::map<std::string, double> largest;
  std::map<std::string, std::vector<int32_t>> derived;
  std::vector<Attention::Row> rows;
  std::vector<uint8_t> hasRows;
  std::mutex mutex;
};

void Reference::chooseData(const Problem &problem, const Draw &draw,
                           const MatrixUnit &unit) {
  std::mt19937_64 keys(draw.seed);
  auto add = [&](const char *name, int digits, int exponent) {
    ElementType type =
        operands.contains(name) ? operands[name].type : problem.type;
    streams[name] =
        streamOf(keys(), std::min(digits, formatOf(type).digits), exponent);
    largest[name] = std::ldexp(1, exponent);
  };
  // The dot products are exact, so that large scores are still held to a bound.
  // At the default scale they deviate by 2.25, or with extreme data by 36.
  int exactDigits = std::min(
      8, (22 - bitsToHold(static_cast<double>(attention.headDim))) / 2);
  for (const char *name : {"q", "k"})
    add(name, exactDigits, draw.kind == DataKind::Extreme ? 3 : 1);
  if (draw.kind == DataKind::NonFinite && !attention.backward)
    scatterNonFinite(streams["q"], problem.type,
                     8 * static_cast<double>(attention.headDim));
  // Rounding gradients to bf16 then changes none.
  for (const char *name : {"v", "do"})
    add(name,
        attention.backward && unit.weightType == ElementType::BF16 ? 8 : 24, 0);
  add("score_scale", 24, 0);
  add("score_bias", 24, 1);
  add("o", 24, -2);
  // Above most scores, and positive.
  double scale = std::abs(common.scale) * std::sqrt(attention.headDim);
  add("lse", 24,
      bitsToHold(8 * std::max(1.0, scale * largest["q"] * largest["k"])));
  streams["lse"].randomBits &= ~(1U << 31 | 7U << 20);

  ElementType weights = unit.weightType.value_or(problem.type);
  common.weightRoundoff = roundoffOf(weights);
  // A forward kernel lifts its weights of f16 clear of the subnormals.
  common.leastWeight = weights != ElementType::F16 ? 0x1p-120
                       : attention.backward        ? 0x1p-25
                                                   : 0x1p-27;
  if (unit.hasInexactAdder)
    common.scoreError = 64 * roundoff * scale * largest["q"] * largest["k"];
  // Matrix instructions truncate their sums.
  double spread = std::sqrt(attention.headDimV);
  common.gradientError = (weights == ElementType::F32 ? 1 : 8) *
                         (4 * spread + 16) * roundoff * spread;
}

Attention::Tensor Reference::tensorOf(const std::string &name) const {
  if (!operands.contains(name))
    return {};
  std::vector<Axis> axes = operands.at(name).axes;
  axes.resize(4);
  return {streams.contains(name) ? streams.at(name) : Stream(), axes[0].stride,
          axes[1].stride, axes[2].stride, axes[3].stride};
}

Reference::Reference(const Problem &problem, const Draw &draw,
                     const MatrixUnit &unit)
    : attention(std::get<AttentionProblem>(problem.operation)) {
  for (const Operand &operand : operandsOf(problem))
    operands[operand.name] = operand;
  common = {.batches = attention.batch,
            .heads = attention.heads,
            .keyHeads = attention.kvHeads,
            .queries = attention.seqQ,
            .keys = attention.seqK,
            .pageSize = attention.pageSize,
            .window = attention.window,
            .isCausal = attention.causal,
            .isTopLeft = attention.topLeft,
            .hasFactors = attention.scoreScale,
            .hasBias = attention.scoreBias,
            .scale = attention.scale.value_or(1 / std::sqrt(attention.headDim)),
            .softcap = attention.softcap.value_or(0)};
  chooseData(problem, draw, unit);
  common.factors = tensorOf("score_scale");
  common.bias = tensorOf("score_bias");
}

Job Reference::jobFor(const std::string &name) const {
  struct Kind {
    Attention::Output output;
    const char *summed;
  };
  static const std::map<std::string, Kind> kinds = {
      {"o", {Attention::O, "v"}},
      {"lse", {Attention::Lse, "v"}},
      {"dq", {Attention::Dq, "k"}},
      {"dk", {Attention::Dk, "q"}},
      {"dv", {Attention::Dv, "do"}}};
  Job job = {.attention = common};
  Attention &own = job.attention;
  own.output = kinds.at(name).output;
  own.largestSummed = largest.at(kinds.at(name).summed);
  own.result = tensorOf(name);
  own.summed = tensorOf(kinds.at(name).summed);
  own.scores = {tensorOf("q"), tensorOf("k"), attention.headDim};
  own.gradients = {tensorOf("do"), tensorOf("v"), attention.headDimV};
  const std::vector<Axis> &axes = operands.at(name).axes;
  own.heldHeads = axes[1].size;
  own.heldRows = axes[2].size;
  own.columns = axes.size() > 3 ? axes[3].size : 0;
  if (!own.holdsQueries())
    for (Attention::Product *product : {&own.scores, &own.gradients})
      std::swap(product->own, product->other);
  int64_t terms =
      own.holdsQueries() ? own.keys : own.queries * own.heads / own.keyHeads;
  own.sumShare = (2 * roundingsInSum(terms) + 8) * roundoff;
  job.tolerance.output = gridOf(operands.at(name).type);
  return job;
}

double Reference::inputAt(const std::string &name, int64_t offset) const {
  auto found = derived.find(name);
  if (found == derived.end())
    return valueOnHost(streams.at(name), offset);
  return decode(storageOf(operands.at(name).type),
                static_cast<uint32_t>(found->second[offset]));
}

void Reference::prepareRows(int64_t group) {
  int64_t sharers = attention.heads / attention.kvHeads;
  std::lock_guard lock(mutex);
  rows.resize(attention.batch * attention.heads * attention.seqQ);
  hasRows.resize(attention.batch * attention.kvHeads);
  if (std::exchange(hasRows[group], 1))
    return;
  Attention::Tensor gradient = tensorOf("do");
  int64_t first = group * sharers * attention.seqQ;
  parallelFor(sharers * attention.seqQ, 0, [&](int64_t i) {
    int64_t row = first + i, head = row / attention.seqQ;
    int64_t start = gradient.offsetOf(
        head / attention.heads, head % attention.heads, row % attention.seqQ);
    rows[row] = {inputAt("lse", row), 0};
    for (int64_t column = 0; column < attention.headDimV; ++column) {
      int64_t offset = start + column * gradient.column;
      rows[row].delta +=
          inputAt("o", offset) * valueOnHost(gradient.stream, offset);
    }
  });
}

Findings Reference::run(Runner &runner, Job job,
                        const std::function<void(const Attention &)> &read) {
  Attention &own = job.attention;
  int64_t all = own.countItems();
  if (all == 0)
    return {};
  std::vector<Runner::Memory> tables;
  auto share = [&](const auto &list) {
    std::span<const std::byte> bytes = std::as_bytes(std::span(list));
    tables.push_back(runner.allocate(std::max<size_t>(bytes.size(), 1)));
    if (!bytes.empty())
      runner.write(*tables.back(), bytes);
    return *tables.back();
  };
  if (!attention.lengths.empty())
    own.lengths = share(attention.lengths);
  if (own.output > Attention::Lse) {
    for (int64_t group = 0; group < attention.batch * attention.kvHeads;
         ++group)
      prepareRows(group);
    own.rows = share(rows);
  }

  int64_t itemBytes = own.slotsPerItem() * int64_t{sizeof(double)};
  int64_t most =
      std::min({all, runner.busyItems(), (int64_t{1} << 29) / itemBytes});
  Runner::Memory scratch = runner.allocate(most * itemBytes);
  own.scratch = *scratch;
  Findings findings;
  for (own.firstItem = 0; own.firstItem < all; own.firstItem += most) {
    own.items = std::min(most, all - own.firstItem);
    findings.add(runner.attend(job));
    if (!read)
      continue;
    std::vector<std::byte> copy(own.items * itemBytes);
    runner.read(copy, own.scratch);
    Attention near = own;
    near.scratch = reinterpret_cast<uint64_t>(copy.data());
    near.lengths = 0;
    read(near);
  }
  return findings;
}

void Reference::visitItem(Job job, int64_t item, const Judge::Visit &visit) {
  Attention &own = job.attention;
  Attention::Place place = own.placeOf(item);
  if (own.output > Attention::Lse)
    prepareRows(place.batch * own.keyHeads +
                (own.holdsQueries() ? place.head / (own.heads / own.keyHeads)
                                    : place.head));
  std::vector<double> scratch(own.slotsPerItem());
  own.scratch = reinterpret_cast<uint64_t>(scratch.data());
  own.rows = reinterpret_cast<uint64_t>(rows.data());
  if (!attention.lengths.empty())
    own.lengths = reinterpret_cast<uint64_t>(attention.lengths.data());
  own.firstItem = item;
  own.items = 1;
  runOnHost(Kernel::Attend, job, 0, 1);
  visitAttended(own, 0, [&](int64_t offset, Interval results) {
    visit(offset, roundTo(job.tolerance.output, results));
  });
}

std::vector<int32_t> Reference::deriveInput(Runner &runner,
                                            const std::string &name) {
  const Operand &operand = operands.at(name);
  Storage storage = storageOf(operand.type);
  std::vector<int32_t> bits(operand.span());
  Job job = jobFor(name);
  run(runner, job, [&](const Attention &done) {
    parallelFor(done.items, runner.threads, [&](int64_t item) {
      visitAttended(done, item, [&](int64_t offset, Interval results) {
        double value =
            roundTo(job.tolerance.output, results.low / 2 + results.high / 2);
        bits[offset] = static_cast<int32_t>(
            isFinite(value) ? encode(storage, value)
                            : encodeNonFinite(storage, value, 0));
      });
    });
  });
  hasRows.clear();
  return derived[name] = bits;
}

class AttentionJudge : public Judge {
public:
  AttentionJudge(std::shared_ptr<Reference> reference, const std::string &name)
      : reference(std::move(reference)), job(this->reference->jobFor(name)),
        axes(this->reference->operands.at(name).axes) {}

  Findings compare(Runner &runner, const Region &region) override {
    Findings findings;
    runner.reach(region, Runner::Access::Read, [&](const Region &near) {
      Job own = job;
      own.region = near;
      findings = reference->run(runner, own);
    });
    return findings;
  }
  int64_t blockAt(int64_t offset) const override {
    std::vector<int64_t> at = indicesAt(axes, offset);
    return (at[0] * axes[1].size + at[1]) * job.attention.itemsPerHead() +
           at[2] / Attention::height;
  }
  void visitBlock(Runner &, int64_t block, const Visit &visit) const override {
    reference->visitItem(job, block, visit);
  }

private:
  std::shared_ptr<Reference> reference;
  Job job;
  std::vector<Axis> axes;
};

} // namespace

Expectations expectAttention(const Problem &problem, const Draw &draw,
                             const MatrixUnit &unit) {
  const auto &attention = std::get<AttentionProblem>(problem.operation);
  auto reference = std::make_shared<Reference>(problem, draw, unit);
  Expectations expected;
  for (const auto &[name, operand] : reference->operands) {
    if (operand.isOutput) {
      expected.judges[name] = std::make_unique<AttentionJudge>(reference, name);
    } else if (name == "lengths") {
      expected.lists[name].assign(attention.lengths.begin(),
                                  attention.lengths.end());
    } else if (name == "pages") {
      for (int64_t entry = 0; entry < attention.batch; ++entry)
        for (int64_t page = 0; page < operand.axes[1].size; ++page)
          expected.lists[name].push_back(
              static_cast<int32_t>(reference->common.pageOf(entry, page)));
    } else {
      expected.sources[name] = sourceOf(reference->streams.at(name));
    }
    if (!operand.isOutput && (name == "o" || name == "lse"))
      expected.derivations[name] = [reference, input = name](Runner &runner) {
        return reference->deriveInput(runner, input);
      };
  }
  return expected;
}

} // namespace gemcut::verify
