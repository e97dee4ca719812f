// Runs the verifier's kernels on a device's memory: on the device itself, or on
// the host through copies.

#ifndef GEMCUT_LIB_VERIFY_RUNNER_H
#define GEMCUT_LIB_VERIFY_RUNNER_H

#include "Kernels/Job.h"
#include "gemcut/Verify/Verifier.h"

namespace gemcut::verify {

class Runner {
public:
  static std::unique_ptr<Runner> create(Device &device,
                                        const VerifierOptions &options);
  virtual ~Runner() = default;

  void paint(const Region &region);
  Findings inspect(const Region &region);
  /// Holds all of job.region against the reference.
  Findings compare(Job job, Kernel sumKernel);

  Device &device;
  /// For work on the host.
  unsigned threads;

protected:
  /// `width` is the number of tile slices that keeps the processor busy.
  Runner(Device &device, unsigned threads, TileShape tile, int64_t width)
      : device(device), threads(threads), tile(tile), width(width) {}

  size_t sumBytes() const;

private:
  enum class Access { Read, Write };

  /// Calls `use` with `region` in memory that the kernels can reach.
  virtual void reach(const Region &region, Access access,
                     const std::function<void(const Region &)> &use) = 0;
  virtual Findings run(Kernel kernel, const Job &job, int64_t items) = 0;
  /// sumBytes() that the kernels can reach.
  virtual uint64_t sumsAddress() = 0;

  class OnHost;
  class OnDevice;

  TileShape tile;
  int64_t width;
};

/// The elements of a region, its gaps and its guard bands.
inline int64_t itemsOf(const Region &region) {
  return region.guardBefore + region.span + region.guardAfter;
}

/// The address of the first guard band.
inline uint64_t startOf(const Region &region) {
  return region.address - region.guardBefore * bytesOf(region.storage);
}

/// `region` as if its first guard band began at `start`.
inline Region movedTo(Region region, uint64_t start) {
  region.address += start - startOf(region);
  return region;
}

} // namespace gemcut::verify

#endif // GEMCUT_LIB_VERIFY_RUNNER_H
