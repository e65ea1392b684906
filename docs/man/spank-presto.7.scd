spank-presto(7) "spank-presto"

# NAME

spank-presto - Slurm plugin that places Presto workers and checks their fabric

# SYNOPSIS

*srun -N2 --presto-workers=8 --presto-ucx=efa* _presto_server_

# DESCRIPTION

The plugin starts each worker on the cores, memory, GPU and network rail that belong together, or starts none
and says what is wrong and how to mend it. It leaves a step without its options alone.

*sbatch*(1) and *salloc*(1) take the same options, as defaults for the job's steps. The batch, extern and
interactive steps are never touched.

# OPTIONS

*--presto-workers*=_N_|off
	Workers per node, one task each. With no CPU or GPU options they get whole nodes. *off* frees a step of all
	of these options.

*--presto-ucx*=efa|ib|roce|tcp|nvlink|auto|off
	The exchange fabric. The default, *auto*, says what it chose. A named fabric never falls back.

*--presto-gpus*=auto|off
	*auto* gives each worker a GPU where the step has NVIDIA GPUs; *off* makes CPU workers.

*--presto-bind*=numa|socket|off
	Whether a worker is bound to a share of a NUMA node, which is the default, or of a socket. With *off* it keeps
	the CPUs and the memory policy that Slurm gave its task.

*--presto-rails*=_A_,_B_+_C_,...
	The rails of each local slot, by hand. A plus joins several for one slot.

*--presto-address*=_IFACE_,...|_CIDR_
	The interface or network from which a worker takes its address: one entry for all slots, or one for each.

*--presto-port*=_BASE_
	Fixed ports, _BASE_ + 10 x slot, refused if busy. The default is free blocks from 10000 up.

*--presto-verify*=off|node|fabric|mesh
	What is checked before the workers start. *node* checks each node by itself. *fabric* also shows that every slot
	reaches every slot of a neighbouring node. *mesh* also tries every pair of nodes and measures its bandwidth.
	The default is *fabric*, on TCP too; it also tries the legs between the workers of each node.

*--presto-timeout*=_SECONDS_
	How long a node waits for the others before the step is ended. The default is 30.

*--presto-allow-mixed*
	Accept nodes whose workers differ in number, cores, memory, GPUs or rails.

*--presto-dir*=_DIR_
	The run folder, for _step.json_, _proof.json_ and a folder per worker. It takes %j, %J, %A, %a, %s, %x, %u
	and %% as *--output* does, and a leading ~/.

*--presto-etc*=_DIR_
	A template from which each worker's configuration is rendered into the run folder.

*--presto-engine*=native|java
	The kind of worker. The default is *native*. Java workers have no UCX and no GPU unless you ask for them.

*--presto-coordinator*=_URI_
	The coordinator, for each worker's discovery.uri.

*--presto-record*
	Keep each worker's transports, exit status and use of CPU and memory in the run folder, for
	*presto-slots report*. It needs *--presto-dir*.

*--presto-verbose*
	Print the placement table once.

In any step, with or without the options above, *--presto-guard* lets only you
connect to the TCP ports on which the tasks listen.

# ENVIRONMENT

Each worker gets:

*PRESTO_WORKER_ID*, *PRESTO_LOCAL_WORKER_ID*, *PRESTO_NUM_WORKERS*, *PRESTO_NODE_ID*
	Its number in the step and on its node, the step's number of workers, and its node.id.

*PRESTO_NUMA_NODES*, *PRESTO_CPUS*, *PRESTO_MEMORY_GB*
	Its share of the node.

*PRESTO_INTERNAL_ADDRESS*, *PRESTO_HTTP_PORT*, *PRESTO_UCX_PORT*
	Where it is to listen. The UCX port is always the HTTP port + 3.

*PRESTO_ETC_DIR*
	Its rendered configuration, with *--presto-etc*.

*UCX_NET_DEVICES* and the rest of its fabric's profile
	A UCX variable that the user exports wins, except this one. A value that would keep the data off the fabric is
	refused.

*CUDA_VISIBLE_DEVICES*, *CUDA_DEVICE_ORDER*
	A GPU worker's own GPU.

The plugin reads:

*PRESTO_WORKER_PROGRAM*
	The program whose UCX is checked, if the step's command is a script or a profiler.

# CONFIGURATION

List the plugin once in _plugstack.conf_, as *required* and after pyxis, on login and compute nodes:

	required /usr/lib/spank-presto/spank_presto.so [_NAME_=_VALUE_...]

The packages keep this line in _/etc/spank-presto/plugstack.conf_. Its arguments are:

*socket*=_PATH_
	The daemon's socket. The default is _/run/spank-presto/helperd.sock_.

*whole-nodes*=yes|no
	Whether a number of workers alone asks for whole nodes. The default is *yes*.

any option but *workers*, without its prefix
	The site's default, such as *ucx=efa*, for a step that gives any of the options. *presto-slots*(1) takes these
	defaults too.

The plugin loads only into the Slurm release that it was built for. *presto-slots doctor* checks all of this.

# SEE ALSO

*presto-slots*(1), *presto-helperd*(8), *helperd.toml*(5), *srun*(1), *spank*(8)
