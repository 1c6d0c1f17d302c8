"""Which station-hours were observed. Nothing else in the package decides this.

A file lists trips, and says nothing about the time between them. A silence may be a true zero, or
a hole in the data. One rule tells them apart: **a silence is a hole when far too many trips are
missing from it for chance.** `system` applies it to all stations together, and `stations` to each
one. `usual` says how many trips an hour would have had. A table of counts also shows what it means
by a row that it leaves out, and `listed` reads that.
"""
