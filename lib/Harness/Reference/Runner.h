// Runs the verifier's kernels on a device's memory: on the device itself, or on
// the host through copies.

#ifndef GEMCUT_LIB_HARNESS_REFERENCE_RUNNER_H
#define GEMCUT_LIB_HARNESS_REFERENCE_RUNNER_H

#include "Kernels/TensorJob.h"
#include "gemcut/Harness/Reference/Verifier.h"

namespace gemcut::verify {

class Runner {
public:
  static std::unique_ptr<Runner> create(Device &device,
                                        const VerifierOptions &options);
  static std::unique_ptr<Runner> onHost(Device &device, unsigned threads);
  virtual ~Runner() = default;

  void paint(const Region &region);
  Findings inspect(const Region &region);
  /// Holds job.region against the reference, for each of `parts`.
  Findings compare(Job job, std::span<const Contraction> parts,
                   Kernel sumKernel);
  /// Holds job.region against CompareNormalization or CompareKronecker.
  Findings compareElements(Job job, Kernel kernel,
                           std::span<const std::byte> table);

  Findings attend(const Job &job) {
    return run(Kernel::Attend, job, job.attention.items);
  }
  /// Of the results before their rounding, for each column of each group.
  std::vector<Totals> totalResults(Job job, Kernel sumKernel);
  /// For each line, of its elements less its entry in `centres`, if any.
  std::vector<Totals> totalLines(const Source &source, const Lines &lines,
                                 std::span<const double> centres = {});

  enum class Access { Read, Write };

  /// Calls `use` with `region` in memory that the kernels can reach.
  virtual void reach(const Region &region, Access access,
                     const std::function<void(const Region &)> &use) = 0;
  /// As `reach`, for the host's `bytes`, with their address.
  virtual void share(std::span<const std::byte> bytes,
                     const std::function<void(uint64_t)> &use) = 0;

  /// The address of memory that the kernels can reach, which it keeps alive.
  using Memory = std::shared_ptr<const uint64_t>;
  virtual Memory allocate(uint64_t bytes) = 0;
  virtual void write(uint64_t to, std::span<const std::byte> from) = 0;
  virtual void read(std::span<std::byte> to, uint64_t from) = 0;
  /// How much a function's tensors should take at once, if they can be cut.
  virtual double usualBytes() const = 0;
  /// Throws BadInput where allocating so much would end the process.
  virtual void requireMemory(double bytes) const {}

  virtual Findings run(TensorKernel kernel, const TensorJob &job,
                       int64_t items) = 0;
  virtual TileShape contractTile() const = 0;
  int64_t busyItems() const { return width; }

  Device &device;
  /// Whether even small functions are to be evaluated by this runner.
  bool isRequired = false;
  /// For work on the host.
  unsigned threads;

protected:
  /// `width` is the number of tile slices that keeps the processor busy.
  Runner(Device &device, unsigned threads, TileShape tile, int64_t width)
      : device(device), threads(threads), tile(tile), width(width) {}

  size_t sumBytes() const;

private:
  /// Runs a kernel that leaves one Totals for each item.
  virtual std::vector<Totals> total(Kernel kernel, Job job, int64_t items) = 0;
  virtual Findings run(Kernel kernel, const Job &job, int64_t items) = 0;
  /// sumBytes() that the kernels can reach.
  virtual uint64_t sumsAddress() = 0;

  /// Calls `use` for each run of tiles, once their sums are ready.
  void forEachRun(Job &job, Kernel sumKernel, const std::function<void()> &use);

  class OnHost;
  class OnDevice;

  TileShape tile;
  int64_t width;
};

/// The cells of a region, its gaps and its guard bands.
inline int64_t itemsOf(const Region &region) {
  return region.guardBefore + region.span + region.guardAfter;
}

/// The address of the first guard band.
inline uint64_t startOf(const Region &region) {
  return region.address - region.guardBefore * cellBytes(region.storage);
}

/// `region` as if its first guard band began at `start`.
inline Region movedTo(Region region, uint64_t start) {
  region.address += start - startOf(region);
  return region;
}

} // namespace gemcut::verify

#endif // GEMCUT_LIB_HARNESS_REFERENCE_RUNNER_H
