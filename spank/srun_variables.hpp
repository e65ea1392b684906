// What srun tells the nodes beside our options. Slurm passes SLURM_ variables on even under --export=NONE.
// None of them reaches a worker.
#pragma once

namespace presto {

inline constexpr const char* user_mpi_variable = "SLURM_PRESTO_USER_MPI";      // the user chose pmi2
inline constexpr const char* multi_prog_variable = "SLURM_PRESTO_MULTI_PROG";  // the command is such a file
inline constexpr const char* home_variable = "SLURM_PRESTO_HOME";              // for a path with ~/

}  // namespace presto
