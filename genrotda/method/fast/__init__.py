"""Speed tricks. Most give the result of `method/transport.py`, faster and for any number of rows.

The paper needs none of this. The tests hold each equal to its plain form.

| Module | Problem | What it does |
|---|---|---|
| `rows` | Counts repeat, and a city has millions of rows | Merges equal rows; samples the rest |
| `sinkhorn` | With an outlier, exp(-C / reg) rounds to zero | A solver that repairs that |
| `threshold` | Sorting all costs takes longer than solving | Sorts only those near τ |
| `blocks` | A city's plan does not fit in memory | Works it out a few rows at a time |
| `coupling` | | Joins these, and adds our partial and unbalanced forms |
| `public` | | `robust_transport` and `target_trust` |
| `bins` | In step 4, scikit-learn bins weighted rows slowly | Bins the columns beforehand |
"""
