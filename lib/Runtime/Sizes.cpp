#include "gemcut/Runtime/Sizes.h"

#include "gemcut/Support/Text.h"

#include <algorithm>
#include <charconv>
#include <utility>

namespace gemcut {
namespace {

/// Follows a field's path through a launch, and sets the number at its end.
class Setter {
public:
  Setter(const SizedField &field, std::span<const int64_t> sizes)
      : path(field.path), rest(path), value(field.formula.evaluate(sizes)) {}

  void apply(Launch &launch);

private:
  bool take(std::string_view name) {
    bool found = rest.starts_with(name);
    rest.remove_prefix(found ? name.size() : 0);
    return found;
  }
  void require(bool holds) const {
    if (!holds)
      throwBadInput("invalid plan: a launch has no number ", quote(path));
  }
  template <typename List>
  auto &elementOf(List &list) {
    size_t index = SIZE_MAX;
    require(take("["));
    rest.remove_prefix(
        std::from_chars(rest.data(), rest.data() + rest.size(), index).ptr -
        rest.data());
    require(take("]") && index < list.size());
    return list[index];
  }
  template <typename Number>
  void set(Number &number) const {
    require(rest.empty());
    if (!std::in_range<Number>(value))
      throwBadInput("at these sizes, ", path, " would be ", value);
    number = static_cast<Number>(value);
  }
  void apply(PointerArgument &pointer) {
    require(take(".byte_offset"));
    set(pointer.byteOffset);
  }
  void apply(ScalarArgument &scalar) {
    require(take(".value"));
    set(scalar.value);
  }
  void apply(TensorMapArgument &map);

  std::string_view path, rest;
  int64_t value;
};

void Setter::apply(TensorMapArgument &map) {
  if (take(".sizes"))
    set(elementOf(map.sizes));
  else if (take(".byte_strides"))
    set(elementOf(map.byteStrides));
  else if (take(".box"))
    set(elementOf(map.box));
  else if (map.im2col && take(".im2col.pixels"))
    set(map.im2col->pixels);
  else if (map.im2col && take(".im2col.upper_corner"))
    set(elementOf(map.im2col->upperCorner));
  else
    apply(map.base);
}

void Setter::apply(Launch &launch) {
  if (take("grid"))
    return set(elementOf(launch.grid));
  require(take("arguments"));
  std::visit([&](auto &argument) { apply(argument); },
             elementOf(launch.arguments));
}

void resize(Launch &launch, const DynamicLaunch &dynamic,
            std::span<const int64_t> sizes) {
  for (const SizedField &field : dynamic.fields)
    Setter(field, sizes).apply(launch);
}

void resize(std::vector<PlanBuffer> &buffers, const DynamicSizes &dynamic,
            std::span<const int64_t> sizes) {
  for (size_t i = 0; i < buffers.size(); ++i) {
    int64_t bytes = dynamic.buffers[i].bytes.evaluate(sizes);
    if (bytes < 0)
      throwBadInput("at these sizes, a buffer would have ", bytes, " bytes");
    buffers[i].bytes = bytes;
    const std::vector<Formula> &formulas = dynamic.buffers[i].shape;
    if (!buffers[i].isOperand() ||
        std::ranges::all_of(formulas, [](const Formula &size) {
          return size.constant().has_value();
        }))
      continue;
    std::vector<int64_t> shape;
    shape.reserve(formulas.size());
    for (const Formula &size : formulas)
      shape.push_back(size.evaluate(sizes));
    // Only a tensor of static shape can have strides of its own.
    buffers[i].layout = TensorLayout::packed(std::move(shape));
  }
}

} // namespace

void requireSizes(const Plan &plan, std::span<const int64_t> sizes) {
  size_t wanted = plan.dynamic ? plan.dynamic->hints.size() : 0;
  if (sizes.size() != wanted)
    throwBadInput("the plan takes ", wanted, " sizes, not ", sizes.size());
  if (!plan.dynamic)
    return;
  for (const Formula &requirement : plan.dynamic->requirements)
    if (requirement.evaluate(sizes) == 0)
      throwBadInput("the sizes ", joinNumbers(sizes, ", "),
                    " break the plan's requirement ", requirement.str());
}

SizedPlan resolveSizes(const Plan &plan, std::span<const int64_t> sizes) {
  requireSizes(plan, sizes);
  SizedPlan sized = {{plan.problem, plan.target, plan.buffers}};
  sized.plan.computeUnits = plan.computeUnits;
  for (const Binary &binary : plan.binaries)
    sized.plan.binaries.push_back({binary.file});
  if (plan.data)
    sized.plan.data = {plan.data->file, plan.data->bytes};
  const std::optional<DynamicSizes> &dynamic = plan.dynamic;
  std::ptrdiff_t variant = 0;
  if (dynamic) {
    resize(sized.plan.buffers, *dynamic, sizes);
    auto holds = [&](const Formula &when) { return when.evaluate(sizes) != 0; };
    variant = std::ranges::find_if(dynamic->variants, holds) -
              dynamic->variants.begin();
    if (variant == std::ssize(dynamic->variants))
      throwBadInput(
          "the sizes ", joinNumbers(sizes, ", "),
          " are too large: a kernel's m, n, k and number of tiles may "
          "each reach 2^30");
  }
  for (size_t i = 0; i < plan.launches.size(); ++i) {
    if (dynamic && std::cmp_not_equal(dynamic->launches[i].variant, variant))
      continue;
    sized.origins.push_back(i);
    sized.plan.launches.push_back(plan.launches[i]);
    if (dynamic)
      resize(sized.plan.launches.back(), dynamic->launches[i], sizes);
  }
  validate(sized.plan);
  return sized;
}

Plan withSizes(const Plan &plan, std::span<const int64_t> sizes) {
  Plan sized = resolveSizes(plan, sizes).plan;
  sized.binaries = plan.binaries;
  sized.data = plan.data;
  sized.preparation = plan.preparation;
  return sized;
}

void applyHints(Plan &plan) {
  const DynamicSizes &dynamic = plan.dynamic.value();
  requireSizes(plan, dynamic.hints);
  resize(plan.buffers, dynamic, dynamic.hints);
  for (size_t i = 0; i < plan.launches.size(); ++i)
    resize(plan.launches[i], dynamic.launches[i], dynamic.hints);
}

} // namespace gemcut
