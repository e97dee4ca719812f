#include "gemcut/Driver/Driver.h"

int main(int argc, char **argv) { return gemcut::runDriver(argc, argv); }
