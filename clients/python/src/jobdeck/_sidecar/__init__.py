"""The child process that makes all of a worker's requests: claims, reports and heartbeats.

A thread could not do that. A handler in a long call of C code, such as a regular expression or a sort, holds
the GIL throughout, and its worker would be taken for dead.
"""
