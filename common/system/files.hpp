#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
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

// Both make something new that only its owner can use, whatever the umask. The mode also masks a default ACL.
// False, with errno set, on failure.
bool make_private_folder(const std::string& path);
bool write_private_file(const std::string& path, std::string_view bytes);

// Differs between processes that have different root folders.
std::string identify_root();

// The names in a folder, sorted; none if it is absent.
std::vector<std::string> list_folder(const std::string& path);

// For a file that another host writes. Listing, unlike stat, makes NFS look again for a name that it has
// found absent.
bool holds_file(const std::string& folder, std::string_view name);

}  // namespace presto
