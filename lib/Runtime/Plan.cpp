#include "gemcut/Runtime/Plan.h"

#include "gemcut/Support/Bundle.h"
#include "gemcut/Support/Text.h"

#include <algorithm>
#include <bit>
#include <set>

namespace gemcut {

std::string toString(const Dim3 &size) {
  return concat(size[0], "x", size[1], "x", size[2]);
}

TensorLayout TensorLayout::packed(std::vector<int64_t> shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t i = shape.size(); i-- > 1;)
    if (__builtin_mul_overflow(strides[i], std::max<int64_t>(shape[i], 1),
                               &strides[i - 1]))
      throwBadInput("a tensor's size overflows 64 bits");
  return {std::move(shape), std::move(strides)};
}

PointerArgument *pointerOf(Argument &argument) {
  auto *map = std::get_if<TensorMapArgument>(&argument);
  return map ? &map->base : std::get_if<PointerArgument>(&argument);
}

SharedBytes::SharedBytes(std::string given)
    : bytes(std::make_shared<const std::string>(std::move(given))),
      sum(checksumOf(*bytes)) {}

std::vector<bool> buffersUsedBy(const Plan &plan,
                                const std::vector<Launch> &launches) {
  std::vector<bool> used(plan.buffers.size());
  for (const Launch &launch : launches)
    for (Argument argument : launch.arguments)
      if (const PointerArgument *pointer = pointerOf(argument);
          pointer && pointer->buffer)
        used.at(*pointer->buffer) = true;
  return used;
}

std::vector<bool> buffersForLaunches(const Plan &plan) {
  std::vector<bool> needed = buffersUsedBy(plan, plan.launches);
  for (size_t i = 0; i < needed.size(); ++i)
    if (plan.buffers[i].role != PlanBuffer::Role::Constant)
      needed[i] = true;
  return needed;
}

namespace {

/// A place in the plan. It is spelled, as in plan.json, only for an error.
struct Place {
  const Place *outer = nullptr;
  const char *name = nullptr;
  std::optional<size_t> index;

  Place element(const char *list, size_t number) const {
    return {this, list, number};
  }
  std::string path() const {
    if (!name)
      return "";
    return (outer ? outer->path() : "") + name +
           (index ? "[" + std::to_string(*index) + "]." : ".");
  }
  void require(bool holds, const char *fieldAndRule) const {
    if (!holds)
      throw Error(ErrorKind::BadInput,
                  "invalid plan: " + path() + fieldAndRule);
  }
};

template <typename List>
bool allWithin(const List &values, uint64_t low, uint64_t high) {
  return std::all_of(values.begin(), values.end(), [&](uint64_t value) {
    return low <= value && value <= high;
  });
}

void validate(const PlanBuffer &buffer, const Place &at) {
  at.require(std::has_single_bit(buffer.alignment),
             "alignment must be a power of two");
  if (const std::optional<TensorLayout> &layout = buffer.layout)
    at.require(layout->shape.size() == layout->strides.size() &&
                   allWithin(layout->shape, 0, INT64_MAX) &&
                   allWithin(layout->strides, 0, INT64_MAX),
               "layout must have a stride for each size, and none negative");
}

void validate(const Plan &plan, const PointerArgument &pointer,
              const Place &at) {
  std::optional<uint64_t> bytes;
  if (pointer.buffer && *pointer.buffer < plan.buffers.size())
    bytes = plan.buffers[*pointer.buffer].bytes;
  else if (!pointer.buffer && plan.data)
    bytes = plan.data->bytes;
  at.require(bytes.has_value(), "buffer must be an index into buffers");
  at.require(pointer.byteOffset <= bytes,
             "byte_offset must lie within its buffer");
}

void validate(const Plan &plan, const TensorMapArgument &map, const Place &at) {
  validate(plan, map.base, at);
  size_t rank = map.sizes.size();
  at.require(std::has_single_bit(map.elementBytes) && map.elementBytes <= 8,
             "element_bytes must be 1, 2, 4 or 8");
  at.require(!map.roundsTo ||
                 (map.roundsTo == ElementType::TF32 && map.elementBytes == 4),
             "rounds_to must be null, or tf32 for elements of 4 bytes");
  at.require(rank >= 1 && rank <= 5 && allWithin(map.sizes, 1, 1ULL << 32),
             "sizes must be one to five numbers from 1 to 2^32");
  at.require(map.byteStrides.size() == rank - 1 &&
                 std::all_of(map.byteStrides.begin(), map.byteStrides.end(),
                             [](uint64_t stride) {
                               return stride % 16 == 0 && stride < 1ULL << 40;
                             }),
             "byte_strides must be a multiple of 16 below 2^40 for each "
             "dimension but the first");
  at.require(map.elementStrides.empty() ||
                 (map.elementStrides.size() == rank &&
                  allWithin(map.elementStrides, 1, 8)),
             "element_strides must be from 1 to 8 for each dimension");
  at.require(map.swizzleBytes == 0 || map.swizzleBytes == 32 ||
                 map.swizzleBytes == 64 || map.swizzleBytes == 128,
             "swizzle_bytes must be 0, 32, 64 or 128");
  if (!map.im2col) {
    at.require(map.box.size() == rank && allWithin(map.box, 1, 256),
               "box must be from 1 to 256 for each dimension");
    return;
  }
  const TensorMapArgument::Im2col &window = *map.im2col;
  at.require(map.box.empty(), "box must be empty in im2col mode");
  at.require(rank >= 3 && window.lowerCorner.size() == rank - 2 &&
                 window.upperCorner.size() == rank - 2,
             "im2col must have corners for each spatial dimension");
  at.require(window.channels >= 1 && window.channels <= 256 &&
                 window.pixels >= 1 && window.pixels <= 1024,
             "im2col must take 1 to 256 channels of 1 to 1024 pixels");
}

void validate(const Plan &, const ScalarArgument &, const Place &) {}

void validate(const Plan &plan, const Launch &launch, const Place &at) {
  at.require(launch.binary < plan.binaries.size(),
             "binary must be an index into binaries");
  at.require(!launch.kernel.empty(), "kernel must not be empty");
  at.require(allWithin(launch.grid, 1, UINT32_MAX), "grid must not be empty");
  at.require(allWithin(launch.block, 1, 1024) &&
                 launch.block[0] * launch.block[1] * launch.block[2] <= 1024,
             "block must have 1 to 1024 threads");
  for (size_t i = 0; i < launch.arguments.size(); ++i)
    std::visit(
        [&](const auto &argument) {
          validate(plan, argument, at.element("arguments", i));
        },
        launch.arguments[i]);
}

void validate(const Plan &plan, const DynamicSizes &dynamic, const Place &at) {
  at.require(dynamic.buffers.size() == plan.buffers.size(),
             "buffers must have an entry for each buffer");
  at.require(dynamic.launches.size() == plan.launches.size(),
             "launches must have an entry for each launch");
  for (size_t i = 0; i < dynamic.launches.size(); ++i)
    at.element("launches", i)
        .require(dynamic.launches[i].variant < dynamic.variants.size(),
                 "variant must be an index into variants");
}

/// A plan may not reach outside its folder.
bool isFileName(std::string_view file, std::string_view ending) {
  return file.find_first_of(std::string_view("/\0", 2)) == file.npos &&
         file.ends_with(ending);
}

} // namespace

void validate(const Plan &plan) {
  Place root;
  root.require(!plan.target.empty(), "target must not be empty");
  for (size_t i = 0; i < plan.buffers.size(); ++i)
    validate(plan.buffers[i], root.element("buffers", i));
  std::set<std::string_view> files;
  for (size_t i = 0; i < plan.binaries.size(); ++i) {
    const std::string &file = plan.binaries[i].file;
    Place at = root.element("binaries", i);
    at.require(isFileName(file, ".hsaco") || isFileName(file, ".ptx"),
               "file must have no folder, and end in .hsaco or .ptx");
    at.require(files.insert(file).second, "file must not repeat");
  }
  root.require(
      !plan.data || isFileName(plan.data->file, ".bin") ||
          isFileName(plan.data->file, ".safetensors"),
      "data.file must have no folder, and end in .safetensors or .bin");
  for (size_t i = 0; i < plan.launches.size(); ++i)
    validate(plan, plan.launches[i], root.element("launches", i));
  for (size_t i = 0; i < plan.preparation.size(); ++i)
    validate(plan, plan.preparation[i], root.element("preparation", i));
  if (plan.dynamic)
    validate(plan, *plan.dynamic, {.name = "dynamic"});
}

} // namespace gemcut
