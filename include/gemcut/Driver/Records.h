// Results as lines of JSON or CSV, which have the same keys. docs/results.md
// lists them.

#ifndef GEMCUT_DRIVER_RECORDS_H
#define GEMCUT_DRIVER_RECORDS_H

#include "gemcut/Driver/Results.h"

namespace gemcut {

/// One line each.
std::string toJson(const Result &result);
std::string csvHeader();
std::string toCsv(const Result &result);

inline constexpr size_t mostResultBytes = size_t{256} << 20;

/// Reads either form, or throws an Error with the line and the cause. A problem
/// that does not read back is kept as text, like a refused row.
std::vector<Result> readResults(std::string_view bytes,
                                std::string_view fileName);

} // namespace gemcut

#endif // GEMCUT_DRIVER_RECORDS_H
