// The daemon's files in its run folder. Whoever can open a file can lock it, so no other user may.
#pragma once

#include <string>

#include "common/system/descriptor.hpp"

namespace presto {

// Makes the file if it is absent. Whatever else lies there (a link, another user's file, a file that others
// may read) is replaced. Invalid, with errno set, on failure.
Descriptor open_private_file(const std::string& path, int access);

// For a `verb` such as "open" that failed with `errno` on a path in the run folder.
[[noreturn]] void refuse_run_folder(std::string_view verb, const std::string& path);

}  // namespace presto
