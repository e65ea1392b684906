// Slurm's own options in the srun, sbatch or salloc that loaded the plugin.
//
// SPANK has no access to them. These are the accessors that Slurm exports for cli_filter plugins, found at
// run time because slurmstepd loads this plugin too and has no options.
#pragma once

#include <getopt.h>

#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace presto {

// As it was typed, before Slurm adjusted anything.
struct CommandLine {
  std::map<std::string, std::string> options;  // by long name, with other plugins' too
  std::vector<std::string> operands;
};

class SlurmOptions {
 public:
  SlurmOptions();  // throws Refusal if this Slurm does not export them

  // By long name. A name that this release lacks is not set.
  bool is_set(const char* name) const;  // on the command line or by a variable
  bool any_set(std::initializer_list<const char*> names) const;
  std::string get(const char* name) const;               // empty if it is not set
  void set(const char* name, const std::string& value);  // empty for a flag
  void reset(const char* name);

  // Also where Slurm derived it from other options, as it does the node list from --nodefile.
  std::string in_effect(const char* name) const;

  // On the command line or an #SBATCH line, and not from a variable.
  bool was_typed(const char* name) const;

  CommandLine command_line() const;

 private:
  // What getopt_long() takes.
  struct Table {
    std::unique_ptr<option, void (*)(option*)> entries;
    std::string letters;
  };
  Table table() const;

  void* options_;
  bool (*is_set_)(void*, const char*);
  char* (*get_)(void*, const char*);
  int (*set_)(void*, const char*, const char*, bool);
  bool (*reset_)(void*, const char*);
  bool (*set_by_cli_)(void*, int);
  option* (*create_table_)(void*, char**);
  void (*destroy_table_)(option*);
  void (*free_)(void**);
};

}  // namespace presto
