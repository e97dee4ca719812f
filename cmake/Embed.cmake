# gemcut_embed(Target function FILE...): adds to Target the definition of
#   std::span<const EmbeddedFile> gemcut::function();
function(gemcut_embed target function)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  add_custom_command(OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DSOURCE=${source} -DFUNCTION=${function}
      "-DFILES=${ARGN}" -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    VERBATIM)
  target_sources(${target} PRIVATE ${source})
endfunction()

if(CMAKE_SCRIPT_MODE_FILE)
  foreach(file IN LISTS FILES)
    cmake_path(GET file STEM LAST_ONLY name)
    file(SIZE ${file} size)
    file(READ ${file} digits HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escapes "${digits}")
    string(APPEND entries "EmbeddedFile{\"${name}\", {\"${escapes}\", ${size}}},\n")
  endforeach()
  list(LENGTH FILES count)
  file(WRITE ${SOURCE} "#include \"gemcut/Support/EmbeddedFile.h\"
#include <array>
namespace gemcut {
std::span<const EmbeddedFile> ${FUNCTION}() {
static constexpr std::array<EmbeddedFile, ${count}> files = {
${entries}};
return files;
}
}
")
endif()
