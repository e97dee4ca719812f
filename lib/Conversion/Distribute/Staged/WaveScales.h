// The block scales that a lane hands to its matrix instructions. They are few,
// and come straight from global memory.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_STAGED_WAVESCALES_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_STAGED_WAVESCALES_H

#include "../FactorReader.h"

namespace gemcut::distribute {

class WaveScales {
public:
  /// `runs` has one element for each scale.
  void add(Kernel &kernel, unsigned factor, const FactorRuns &runs);

  /// As in FactorReader.
  Values start(const Index &k) const;
  Values advance(ValueRange cursor) const;
  Values load(ValueRange cursor) const;
  /// For each factor that has scales, one word for each of its runs.
  std::array<Values, 2> split(ValueRange loaded) const;

private:
  struct Side {
    Emitter &e;
    unsigned factor;
    size_t runs;
    Stream stream;
  };

  std::vector<Side> sides;
};

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_STAGED_WAVESCALES_H
