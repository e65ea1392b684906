presto-slots(1) "spank-presto"

# NAME

presto-slots - place and check Presto workers, and run Presto clusters under Slurm

# SYNOPSIS

*presto-slots* _command_ [_option_...]

*presto-slots* [_command_] *--help*

*presto-slots --version*

# DESCRIPTION

A _slot_ is the cores, memory, GPU, rails and ports of one worker. A _rail_ is one port of a network device of
the fabric's kind. *presto-slots* plans and checks slots with the same code as the Slurm plugin, and needs no
Slurm for that. An option that it shares with *srun*(1) may also be spelled with the prefix *--presto-*.
Where Slurm is installed, the site's defaults for those options are read from _plugstack.conf_.

*presto-slots survey* checks and measures every node and link of a Slurm job, past all faults, and lists the sound
nodes.

*presto-slots cluster* runs a whole Presto cluster inside a Slurm job: a coordinator on one node, and workers on
every node through the plugin. *cluster run* starts it, runs a client and stops it, and is what the sbatch templates
in _share/spank-presto/sbatch_ call. *cluster up* leaves it running until *cluster down*. Each cluster keeps its
config and logs in a _run folder_, which all nodes must share.

*presto-slots report* reads the run folder of a step, also while it runs, and tells whether each worker's data took
the fabric, how the worker ended, and what it used. The step must have had *--presto-record*. For a cluster it also
shows the queries. Given several folders, it tells which run was the fastest, and what differs between them.

What *presto-slots* has to report is a _finding_: a severity, what was seen, a stable code in brackets, and a fix.

# COMMANDS

@COMMANDS@
# EXIT STATUS

*0*
	No finding is an error.

*1*
	A finding is an error.

*2*
	Bad usage.

*cluster run* exits with its client's status if the cluster lasted as long as the client, and with 128 plus the
signal's number if a signal stopped it. *cluster status* exits 1 unless every server and rail is up. *report*
exits 0 only for runs that are known to be sound.

# EXAMPLES

See where eight workers would go on this node:

	presto-slots plan --workers 8 --ucx efa

Inside *salloc*(1), start a cluster with one setting changed, query it and stop it:

	eval "$(presto-slots cluster up --set task.max-drivers-per-task=16)"++
presto-slots run-sql 'SELECT count(\*) FROM tpch.sf1.orders'++
presto-slots cluster down

Make a page of a run, and see how it differs from an earlier one:

	presto-slots report tuesday --html > tuesday.html++
presto-slots report monday tuesday

Check an installation:

	presto-slots doctor

# SEE ALSO

*spank-presto*(7), *presto-helperd*(8), *presto-probe*(8), *helperd.toml*(5), and the guides in
_share/doc/spank-presto_.
