#include "common/presto/template_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/files.hpp"

namespace presto {
namespace {

using FileStatus = struct stat;

std::filesystem::path resolved_path(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::path whole = std::filesystem::absolute(path, ignored);
  const std::filesystem::path real = std::filesystem::weakly_canonical(whole, ignored);
  return real.empty() ? whole.lexically_normal() : real;
}

// Version control's own files, and the dangling link that Emacs keeps while a file is being edited.
bool is_litter(const std::string& name) {
  return name == ".git" || name.starts_with(".#");
}

class TemplateReader {
 public:
  TemplateReader(std::string root, std::string run_folder, Findings& findings)
      : root_(std::move(root)), run_folder_(std::move(run_folder)), findings_(findings) {}

  TemplateFiles read() && {
    FileStatus status{};
    if (::stat(root_.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) {
      throw Refusal(make_finding(Code::template_unreadable,
                                 text("cannot read the template {}: {}", root_,
                                      describe_errno(status.st_mode != 0 ? ENOTDIR : errno)),
                                 "Give --presto-etc the folder that holds config.properties. Every node "
                                 "must see it, and so must the "
                                 "container if there is one."));
    }
    read_entry("");
    return std::move(files_);
  }

 private:
  void read_entry(const std::string& relative) {
    const std::string path = relative.empty() ? root_ : (std::filesystem::path(root_) / relative).string();
    if (++entries_ > max_template_entries) refuse_size(text("{} files", max_template_entries));
    FileStatus status{};
    if (::lstat(path.c_str(), &status) != 0) refuse_read(path);
    const bool is_link = S_ISLNK(status.st_mode);
    if (is_link && ::stat(path.c_str(), &status) != 0) refuse_read(path, "the target of the link ");
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode)) {
      findings_ +=
          make_finding(Code::template_file_skipped, path + " is neither a file nor a folder, and is left out",
                       "Remove it from the template.");
      return;
    }
    TemplateEntry& entry = files_[relative];
    entry = {.is_folder = S_ISDIR(status.st_mode), .is_program = (status.st_mode & 0111U) != 0};
    if (entry.is_folder) {
      read_folder(relative, path, status);
      return;
    }
    auto content = read_file(path, bytes_left_);
    if (!content && errno == EFBIG) refuse_size(text("{} MiB", max_template_bytes >> 20U));
    if (!content) refuse_read(path);
    bytes_left_ -= content->size();
    entry.content = std::move(*content);
  }

  void read_folder(const std::string& relative, const std::string& path, const FileStatus& status) {
    const std::pair identity(status.st_dev, status.st_ino);
    if (std::count(above_.begin(), above_.end(), identity) != 0 ||
        (!relative.empty() && lies_within(root_, path))) {
      throw Refusal(make_finding(Code::template_unreadable, path + " leads back to a folder above itself",
                                 "Remove the link."));
    }
    check_run_folder_outside(path, run_folder_);
    if (::faccessat(AT_FDCWD, path.c_str(), R_OK | X_OK, AT_EACCESS) != 0) refuse_read(path);
    above_.push_back(identity);
    for (const std::string& name : list_folder(path)) {
      if (!is_litter(name)) read_entry(relative.empty() ? name : relative + '/' + name);
    }
    above_.pop_back();
  }

  [[noreturn]] static void refuse_read(const std::string& path, std::string_view what = "") {
    const std::string why = describe_errno(errno);
    throw Refusal(make_finding(Code::template_unreadable, text("cannot read {}{}: {}", what, path, why),
                               "Make it readable to you on every node, or remove it from the template."));
  }

  [[noreturn]] void refuse_size(const std::string& limit) const {
    throw Refusal(make_finding(Code::template_too_large,
                               text("the template {} holds more than {}, links followed", root_, limit),
                               "Every worker gets a copy. Keep data, logs and plugins outside it, and name "
                               "them by their full paths."));
  }

  std::string root_;
  std::string run_folder_;
  Findings& findings_;
  TemplateFiles files_;
  std::vector<std::pair<dev_t, ino_t>> above_;
  std::size_t entries_ = 0;
  std::size_t bytes_left_ = max_template_bytes;
};

bool write_entry(const std::string& path, const TemplateEntry& entry) {
  if (entry.is_folder) return make_private_folder(path);
  return write_private_file(path, entry.content) &&
         (!entry.is_program || ::chmod(path.c_str(), S_IRWXU) == 0);
}

void write_template(const TemplateFiles& files, const std::string& folder) {
  for (const auto& [relative, entry] : files) {
    if (write_entry(relative.empty() ? folder : folder + '/' + relative, entry)) continue;
    const std::string why = describe_errno(errno);
    throw Refusal(make_finding(Code::run_folder_unusable,
                               text("cannot write a server's files in the run folder: {}", why),
                               "Give --presto-dir a new folder of yours on a file system with room."));
  }
}

}  // namespace

bool lies_within(const std::string& path, const std::string& folder) {
  return (resolved_path(path) / "").string().starts_with((resolved_path(folder) / "").string());
}

void check_run_folder_outside(const std::string& template_folder, const std::string& run_folder) {
  if (!lies_within(run_folder, template_folder)) return;
  throw Refusal(
      make_finding(Code::template_holds_run_folder,
                   text("the run folder {} lies in the template, below {}", run_folder, template_folder),
                   "Give --presto-dir a folder outside the template."));
}

TemplateFiles read_template(const std::string& template_folder, const std::string& run_folder,
                            Findings& findings) {
  return TemplateReader(template_folder, run_folder, findings).read();
}

void write_server_folder(const TemplateFiles& etc, const std::string& folder) {
  write_template(etc, folder + "/etc");
  for (const char* name : {"/data", "/tmp"}) write_template({{"", {.is_folder = true}}}, folder + name);
}

}  // namespace presto
