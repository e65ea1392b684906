presto-probe(8) "spank-presto"

# NAME

presto-probe - make spank-presto's calls into libibverbs, UCX and CUDA

# SYNOPSIS

_libexec/spank-presto/presto-probe_

# DESCRIPTION

A call into libibverbs, UCX or CUDA can hang or crash, so all of them are made in this child process, under a
deadline. It is not run by hand: use *presto-slots check*. With *--data-direct*, it only lists the DMA function
of each data-direct card, for the inventory.

*presto-helperd*(8) runs it to learn whether the node's rails are sound. The plugin runs it as the job's user,
where the worker's limits, devices and libraries are in force: once on each node to check the node, once for each
GPU, and for the fabric proof once for each set of CPU slots with the same rails and address. It has no privileges, and
loads UCX as the worker would. In a container it needs only glibc 2.28 or later.

# SEE ALSO

*spank-presto*(7), *presto-slots*(1), *presto-helperd*(8)
