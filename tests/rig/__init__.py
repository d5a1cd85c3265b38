"""What every Python suite and the benchmark stand on.

It needs the standard library alone, since each suite has packages of its own.
"""
