helperd.toml(5) "spank-presto"

# NAME

helperd.toml - a site's settings for spank-presto

# SYNOPSIS

_/etc/spank-presto/helperd.toml_

# DESCRIPTION

A TOML file that *presto-helperd*(8) reads when it starts and on SIGHUP. Every key has a default, and the file
may be absent. An unknown key is an error. It holds no secrets, and every user should be able to read it.

Check a change with *presto-helperd --check-config*, and apply it with *systemctl reload presto-helperd*.

# KEYS

*first_port*, *last_port*
	The ports that are leased to workers, ten each: 10000 to 32767 by default. Keep them outside the kernel's
	ephemeral range.

*ignored_devices*
	A list of shell patterns. A device whose name or PCI address matches one is never chosen.

*fabric_devices*
	A list of such patterns, for the RDMA ports that form the exchange fabric. Without it, the planner tells
	them from storage and management ports by itself, and *presto-slots plan* shows its choice.

*expected_rails.efa*, *expected_rails.ib*, *expected_rails.roce*
	How many rails of that fabric the node should have. It beats what an EC2 instance type implies.

*ucx.version*
	The only UCX release that workers may load, such as "1.22" or "1.22.0".

*ucx.prefix*
	A folder below which the workers' UCX libraries must lie.

*ucx_profiles*._LAYER_
	A table of UCX variables that override the built-in profiles. _LAYER_ is *all*, *cpu*, *gpu*, a fabric such
	as *efa*, or a fabric with a kind of worker such as *efa.gpu*. An empty value takes a variable out.

*presto_keys*._LAYER_
	A table of Presto keys that override those rendered by *--presto-etc*. _LAYER_ is *java*, *native*, *cpu*,
	*gpu*, *exchange*, or a fabric with a kind of worker. An empty value takes a key out.

# EXAMPLE

```
first_port = 20000
ignored_devices = ["mlx5_2"]

[ucx]
prefix = "/opt/ucx"

[ucx_profiles.efa.gpu]
UCX_RNDV_FRAG_SIZE = "cuda:64M"
```

# SEE ALSO

*presto-helperd*(8), *spank-presto*(7)
