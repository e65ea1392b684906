#include "helperd/slots/cluster/apptainer_image.hpp"

#include "common/base/format.hpp"
#include "common/system/files.hpp"
#include "helperd/host/program_path.hpp"

namespace presto {

bool is_apptainer_image(const std::string& image) {
  return image.ends_with(".sif") || image.starts_with("oras://") || image.starts_with("library://") ||
         (!image.empty() && !real_path(image + "/.singularity.d").empty());
}

std::vector<std::string> apptainer_words(const std::string& image, const std::string& mounts, bool needs_gpus,
                                         Environment& environment) {
  // Login nodes often lack it, and then the nodes look for it by name.
  std::string program = find_program("apptainer");
  if (program.empty()) program = find_program("singularity");
  std::vector<std::string> words{program.empty() ? "apptainer" : program, "exec", "--bind", mounts};
  if (needs_gpus) words.emplace_back("--nv");
  words.push_back(image);
  for (const char* option : {"CLEANENV", "CONTAINALL", "COMPAT", "UNSHARE_PID"}) {
    environment.erase(text("APPTAINER_{}", option));
    environment.erase(text("SINGULARITY_{}", option));
  }
  return words;
}

}  // namespace presto
