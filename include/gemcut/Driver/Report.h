// Results as a web page.

#ifndef GEMCUT_DRIVER_REPORT_H
#define GEMCUT_DRIVER_REPORT_H

#include "gemcut/Driver/Results.h"

namespace gemcut {

/// A page that loads nothing else. `origin` says where the results come from.
std::string toHtml(std::span<const Result> results, std::string_view origin);

} // namespace gemcut

#endif // GEMCUT_DRIVER_REPORT_H
