#include "gemcut/Compiler/Compiler.h"

int main(int argc, char **argv) { return gemcut::runOptTool(argc, argv); }
