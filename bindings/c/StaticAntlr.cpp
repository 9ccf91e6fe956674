// Debian's ANTLR archive is compiled for executables, and does two things that a shared library
// cannot. The shared ANTLR would be a dependency of every installation.
#include <support/StringUtils.h>

// It takes a variable of glibc's to be near. A private copy serves: zero only says that there may
// be other threads.
asm(R"(
  .pushsection .rodata
  .globl __libc_single_threaded
  .hidden __libc_single_threaded
__libc_single_threaded:
  .byte 0
  .popsection
)");

// It has two inline functions with an executable's thread-local variables. Taking their addresses
// compiles them here, and the linker keeps the first copy that it meets.
[[gnu::used]] static constexpr auto toUtf8 = &antlrcpp::utf32_to_utf8<UTF32String>;
[[gnu::used]] static constexpr auto toUtf32 = &antlrcpp::utf8_to_utf32;
