#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace presto {

// A regular file's bytes. Nothing, with errno set, if it is unreadable, is not a regular file (EISDIR or
// EINVAL) or is longer than `limit` (EFBIG). Never blocks on a FIFO.
std::optional<std::string> read_file(const std::string& path, std::size_t limit);

// A sysfs or procfs attribute without the blanks around it; empty if it is absent.
std::string read_attribute(const std::string& path);
std::optional<std::int64_t> read_integer_attribute(const std::string& path);

// With every link followed; empty if nothing is there.
std::string real_path(const std::string& path);

// The names in a folder, sorted; none if it is absent.
std::vector<std::string> list_folder(const std::string& path);

}  // namespace presto
