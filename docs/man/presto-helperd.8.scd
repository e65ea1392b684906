presto-helperd(8) "spank-presto"

# NAME

presto-helperd - serve a node's inventory, rail health and port leases to spank-presto

# SYNOPSIS

*presto-helperd* [*--config* _FILE_] [*--socket* _PATH_] [*--check-config*]

# DESCRIPTION

*presto-helperd* runs on each compute node, in the foreground, as an unprivileged user. It listens on a local
socket only, and logs to standard error. The plugin asks it once for each step on the node.

Only root may lease ports. Any user may read its status with *presto-slots status*.

A lease is a lock that the step holds on a file beside the socket. It ends with the step, and outlives the
daemon. So a restart does not affect running workers; while the daemon is down, only new steps with Presto
options are refused.

# OPTIONS

*--config* _FILE_
	The site's settings; see *helperd.toml*(5). Without this option, an absent file means the defaults.

*--socket* _PATH_
	Where to listen. Give the plugin the same path with *socket=* in _plugstack.conf_.

*--check-config*
	Read the settings, report the first fault, and exit. A file that not every user can read is a fault.

*--version*
	Print the version and exit.

# SIGNALS

*SIGHUP*
	Read the settings again. If they have a fault, the old ones stay.

*SIGTERM*, *SIGINT*
	Stop.

# FILES

_/etc/spank-presto/helperd.toml_
	The default for *--config*.

_/run/spank-presto/helperd.sock_
	The default for *--socket*. Root's requests come through a second socket, whose name ends in _.root_. Do not
	empty their folder while workers run: their leases are there.

# EXIT STATUS

0 after a signal to stop, 1 if it cannot start or the settings have a fault, 2 for bad usage.

# SEE ALSO

*spank-presto*(7), *presto-slots*(1), *presto-probe*(8), *helperd.toml*(5)
