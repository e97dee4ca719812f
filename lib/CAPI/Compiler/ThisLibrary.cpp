#include "ThisLibrary.h"

#include <cstring>
#include <dlfcn.h>
#include <filesystem>
#include <gnu/lib-names.h>
#include <link.h>
#include <span>

/// The linker defines it as the library's first byte in memory.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;

namespace gemcut::capi {
namespace {

std::string readBuildId() {
  const auto *image = reinterpret_cast<const char *>(&__ehdr_start);
  std::span segments(
      reinterpret_cast<const ElfW(Phdr) *>(image + __ehdr_start.e_phoff),
      __ehdr_start.e_phnum);
  for (const ElfW(Phdr) &segment : segments) {
    if (segment.p_type != PT_NOTE)
      continue;
    auto aligned = [&](size_t at) {
      return (at + segment.p_align - 1) & -segment.p_align;
    };
    for (size_t at = segment.p_vaddr; at < segment.p_vaddr + segment.p_memsz;) {
      ElfW(Nhdr) note;
      std::memcpy(&note, image + at, sizeof(note));
      size_t contents = aligned(at + sizeof(note) + note.n_namesz);
      if (note.n_type == NT_GNU_BUILD_ID)
        return {image + contents, note.n_descsz};
      at = aligned(contents + note.n_descsz);
    }
  }
  return {};
}

std::string findPath() {
  Dl_info found = {};
  std::error_code isGone;
  return dladdr(&__ehdr_start, &found)
             ? std::filesystem::canonical(found.dli_fname, isGone)
             : "";
}

std::string findLoader() {
  void *handle = dlopen(LD_SO, RTLD_LAZY | RTLD_NOLOAD);
  link_map *loader = nullptr;
  return handle && dlinfo(handle, RTLD_DI_LINKMAP, &loader) == 0
             ? loader->l_name
             : "";
}

/// Read at load time, before the host can leave a relative path's folder.
const LibraryFacts &facts =
    *new LibraryFacts{findPath(), readBuildId(), findLoader()};

} // namespace

const LibraryFacts &thisLibrary() { return facts; }

} // namespace gemcut::capi
