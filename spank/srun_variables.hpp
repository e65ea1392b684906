// What srun tells the nodes beside our options. Slurm passes SLURM_ variables on even under --export=NONE.
// None of them reaches a worker.
#pragma once

namespace presto {

inline constexpr const char* user_mpi_variable = "SLURM_PRESTO_USER_MPI";      // the user chose pmi2
inline constexpr const char* multi_prog_variable = "SLURM_PRESTO_MULTI_PROG";  // the command is such a file
inline constexpr const char* home_variable = "SLURM_PRESTO_HOME";              // for a path with ~/
inline constexpr const char* node_memory_variable = "SLURM_PRESTO_MEM";        // the step's --mem, in MiB
inline constexpr const char* cpu_memory_variable = "SLURM_PRESTO_MEM_PER_CPU";
inline constexpr const char* no_container_variable = "SLURM_PRESTO_NO_CONTAINER";

// Slurm's own. With this width every slurmstepd sends its part of a PMI2 fence straight to srun. In a tree it
// would send it to another node's, and kill the step after 15 s if that node is still in its Prolog.
inline constexpr const char* pmi_tree_variable = "SLURM_PMI2_TREE_WIDTH";
inline constexpr const char* flat_pmi_tree = "65533";

}  // namespace presto
