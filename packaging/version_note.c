// Linked into each installed program and the plugin. `presto-slots doctor` reads the version from this ELF
// note, without running their code. Unlike a symbol, a note survives strip.
#include <elf.h>

#define OWNER "spank-presto"

__attribute__((section(".note.spank-presto"), aligned(4), used)) static const struct {
  Elf64_Nhdr header;
  _Alignas(4) char owner[sizeof OWNER];
  _Alignas(4) char version[sizeof PRESTO_VERSION];
} version_note = {{sizeof OWNER, sizeof PRESTO_VERSION, NT_VERSION}, OWNER, PRESTO_VERSION};
