presto-probe(8) "spank-presto"

# NAME

presto-probe - make spank-presto's calls into libibverbs and UCX

# SYNOPSIS

_libexec/spank-presto/presto-probe_

# DESCRIPTION

A call into libibverbs or UCX can hang or crash, so all of them are made in this child process, under a
deadline. It is not run by hand: use *presto-slots check*. With *--data-direct*, it only lists the DMA function
of each data-direct card, for the inventory.

*presto-helperd*(8) runs it to learn whether the node's rails are sound. The plugin runs it as the job's user,
where the worker's limits, devices and libraries are in force: once on each node to check the node, and for the
fabric proof once for each set of slots that have the same rails and address. It has no privileges of its own, and
loads UCX as the worker would. In a container it needs only glibc 2.28 or later.

# SEE ALSO

*spank-presto*(7), *presto-slots*(1), *presto-helperd*(8)
