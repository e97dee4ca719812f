// A launch plan: all that the runtime needs to run a compiled problem.

#ifndef GEMCUT_RUNTIME_PLAN_H
#define GEMCUT_RUNTIME_PLAN_H

#include "gemcut/Support/ElementType.h"
#include "gemcut/Support/Formula.h"

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace gemcut {

using Dim3 = std::array<uint32_t, 3>;
/// As in "64x2x1".
std::string toString(const Dim3 &size);

/// How a tensor lies in its buffer. Strides count elements, of a packed type
/// too.
struct TensorLayout {
  std::vector<int64_t> shape, strides;

  /// Row-major, with no gaps.
  static TensorLayout packed(std::vector<int64_t> shape);

  bool operator==(const TensorLayout &) const = default;
};

/// Memory that the caller provides.
struct PlanBuffer {
  enum class Role { Input, Output, InOut, Workspace, Constant, Prepared };

  bool isInput() const { return role == Role::Input || role == Role::Constant; }
  /// Whether it holds one of the problem's tensors.
  bool isOperand() const {
    return role != Role::Workspace && role != Role::Prepared;
  }

  /// An operand's name (a, b, c, d, x, w, y), "prepared" or "workspace".
  std::string name;
  Role role = Role::Input;
  ElementType type = ElementType::I8;
  /// From the first element to the end of the last.
  uint64_t bytes = 0;
  /// The kernels rely on the address being a multiple of this.
  uint32_t alignment = 16;
  /// Only an operand has one, and a stored plan may not say.
  std::optional<TensorLayout> layout;

  bool operator==(const PlanBuffer &) const = default;
};

/// A 64-bit kernel argument that points into a buffer.
struct PointerArgument {
  /// An index into Plan::buffers, or none for Plan::data.
  std::optional<uint32_t> buffer = 0;
  uint64_t byteOffset = 0;

  bool operator==(const PointerArgument &) const = default;
};

/// The recipe for a TMA descriptor, which is passed by value. Dimensions are
/// listed innermost first. Elements out of bounds read as zero.
struct TensorMapArgument {
  struct Im2col {
    /// One entry for each spatial dimension.
    std::vector<int32_t> lowerCorner, upperCorner;
    uint32_t channels = 0, pixels = 0;

    bool operator==(const Im2col &) const = default;
  };

  PointerArgument base;
  uint32_t elementBytes = 2;
  std::vector<uint64_t> sizes;
  /// Of every dimension but the first.
  std::vector<uint64_t> byteStrides;
  /// Empty means all ones.
  std::vector<uint32_t> elementStrides;
  /// Empty in im2col mode.
  std::vector<uint32_t> box;
  std::optional<Im2col> im2col;
  /// 0, 32, 64 or 128.
  uint32_t swizzleBytes = 0;
  /// TF32, if loads round each f32 to the nearest value of that type.
  std::optional<ElementType> roundsTo;

  bool operator==(const TensorMapArgument &) const = default;
};

/// A 64-bit integer.
struct ScalarArgument {
  int64_t value = 0;

  bool operator==(const ScalarArgument &) const = default;
};

using Argument =
    std::variant<PointerArgument, TensorMapArgument, ScalarArgument>;

struct Launch {
  /// An index into Plan::binaries.
  uint32_t binary = 0;
  std::string kernel;
  std::string schedule;
  /// In workgroups. The kernel itself declares any cluster shape.
  Dim3 grid = {1, 1, 1};
  Dim3 block = {1, 1, 1};
  uint32_t dynamicSharedBytes = 0;
  std::vector<Argument> arguments;
  /// Programmatic dependent launch: the kernel itself waits for the one before
  /// it, so it may start sooner.
  bool isDependentLaunch = false;

  bool operator==(const Launch &) const = default;
};

struct Binary {
  /// A file name that ends in .hsaco or .ptx.
  std::string file;
  std::string contents;

  bool operator==(const Binary &) const = default;
};

/// Bytes that never change. Copies share them, since a model's weights are
/// large.
class SharedBytes {
public:
  SharedBytes(std::string bytes = {});

  std::string_view view() const { return *bytes; }
  uint64_t checksum() const { return sum; }

  bool operator==(const SharedBytes &other) const {
    return view() == other.view();
  }

private:
  std::shared_ptr<const std::string> bytes;
  uint64_t sum;
};

/// The constant tensors of a function, which a loader puts on the device.
struct PlanData {
  std::string file;
  uint64_t bytes = 0;
  SharedBytes contents;

  bool operator==(const PlanData &) const = default;
};

/// A number of a launch that follows from the sizes.
struct SizedField {
  /// As in plan.json, such as grid[0] or arguments[3].sizes[1].
  std::string path;
  Formula formula;

  bool operator==(const SizedField &) const = default;
};

struct DynamicLaunch {
  /// An index into DynamicSizes::variants.
  uint32_t variant = 0;
  std::vector<SizedField> fields;

  bool operator==(const DynamicLaunch &) const = default;
};

struct DynamicBuffer {
  std::vector<Formula> shape;
  Formula bytes;

  bool operator==(const DynamicBuffer &) const = default;
};

/// How a plan depends on sizes that are given at launch; see Sizes.h.
struct DynamicSizes {
  /// One for each size. The plan's own numbers are those at these.
  std::vector<int64_t> hints;
  std::vector<Formula> requirements;
  /// The launches of the first variant whose condition holds are run.
  std::vector<Formula> variants;
  /// One for each of the plan's.
  std::vector<DynamicBuffer> buffers;
  std::vector<DynamicLaunch> launches;

  bool operator==(const DynamicSizes &) const = default;
};

struct Plan {
  std::string problem;
  std::string target;
  std::vector<PlanBuffer> buffers;
  std::vector<Binary> binaries;
  /// Run in order on one stream. Empty when the output is.
  std::vector<Launch> launches;
  std::optional<DynamicSizes> dynamic;
  /// Of the GPU that its schedules were chosen for. It is right on any other.
  std::optional<int64_t> computeUnits;
  /// Run once, before the launches. They fill the Prepared buffer from the
  /// Constant ones, and depend on no size.
  std::vector<Launch> preparation;
  std::optional<PlanData> data;

  bool operator==(const Plan &) const = default;
};

/// For each of the plan's buffers, whether one of `launches` points into it.
std::vector<bool> buffersUsedBy(const Plan &plan,
                                const std::vector<Launch> &launches);
/// For each, whether the launches need its address. They do not for a constant
/// that only the preparation reads.
std::vector<bool> buffersForLaunches(const Plan &plan);

/// The buffer and the offset behind `argument`. Null for a scalar.
PointerArgument *pointerOf(Argument &argument);

/// Throws an Error that names the first field of `plan` which is out of range.
void validate(const Plan &plan);

} // namespace gemcut

#endif // GEMCUT_RUNTIME_PLAN_H
