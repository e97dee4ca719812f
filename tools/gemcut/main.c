// The tools live in libgemcut.so, so that an installation has one copy of LLVM.

int gemcutPrivateMain(int argc, char **argv);

int main(int argc, char **argv) { return gemcutPrivateMain(argc, argv); }
