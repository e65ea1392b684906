// What srun tells the nodes beside our options. Slurm passes SLURM_ variables on even under --export=NONE.
// None of them reaches a worker.
#pragma once

namespace presto {

inline constexpr const char* user_mpi_variable = "SLURM_PRESTO_USER_MPI";      // the user chose pmi2
inline constexpr const char* multi_prog_variable = "SLURM_PRESTO_MULTI_PROG";  // the command is such a file
inline constexpr const char* home_variable = "SLURM_PRESTO_HOME";              // for a path with ~/
inline constexpr const char* node_memory_variable = "SLURM_PRESTO_MEM";        // the step's --mem, in MiB
inline constexpr const char* cpu_memory_variable = "SLURM_PRESTO_MEM_PER_CPU";

}  // namespace presto
