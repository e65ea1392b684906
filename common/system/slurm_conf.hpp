// Finds and reads slurm.conf by Slurm's own rules. libslurm would do it too, but it ties the program to one
// release, exits on a bad file, and asks DNS and slurmctld where there is no file.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace presto {

inline constexpr std::size_t max_slurm_file_bytes = std::size_t{16} << 20;
inline constexpr const char* configless_copy = "/run/slurm/conf/slurm.conf";

struct SlurmConf {
  using Pairs = std::map<std::string, std::string>;  // by lower-case key

  std::string path;
  bool is_configless_copy = false;
  Pairs values;                   // the last of two wins
  std::vector<Pairs> node_lines;  // those with a NodeName
  std::vector<Pairs> node_set_lines;
  std::vector<Pairs> partition_lines;
  std::vector<std::string> controllers;  // each SlurmctldHost: "name" or "name(address)"

  std::string get(const std::string& key) const { return values.contains(key) ? values.at(key) : ""; }
};

// SLURM_CONF, else the default places, else slurmd's configless cache; with its Include lines. Throws
// Refusal.
SlurmConf read_slurm_conf();
SlurmConf read_slurm_conf_at(const std::string& path);
bool has_slurm_conf();

// Slurm's default paths are compiled in, below the prefix that it was configured with.
std::string slurm_prefix();

// The files that are being read, outermost first.
using IncludeChain = std::vector<std::string>;

bool closes_loop(const IncludeChain& chain, const std::string& path);
bool path_exists(const std::string& path);

// An absolute `name` stays as it is.
std::string beside(const std::string& file, const std::string& name);

std::vector<std::string> words_before_comment(const std::string& line);
std::string in_lower_case(std::string words);

}  // namespace presto
