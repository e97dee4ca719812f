// Reads an MLIR function for the verifier.
//
//   Trial trial(verifier, importFunction(source, name, device.target()), plan);

#ifndef GEMCUT_HARNESS_REFERENCE_IMPORT_H
#define GEMCUT_HARNESS_REFERENCE_IMPORT_H

#include "gemcut/Harness/Problems/Reading.h"
#include "gemcut/Harness/Reference/Verifier.h"

namespace gemcut {

/// The one function of `source`, at `sizes` if it has dynamic ones. The bounds
/// allow for the matrix instructions of `target`. Throws BadInput at an op that
/// the reference lacks.
FunctionGraph importFunction(std::string_view source, std::string_view fileName,
                             std::string_view target,
                             std::span<const int64_t> sizes = {});

/// What `request` is held against, if that is a function and not its problem.
/// Else null.
FunctionGraph importRequest(const Request &request, std::string_view target,
                            std::span<const int64_t> sizes);

} // namespace gemcut

#endif // GEMCUT_HARNESS_REFERENCE_IMPORT_H
