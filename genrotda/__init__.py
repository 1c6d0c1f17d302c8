"""The executable companion to the Gen-ROTDA paper.

    method/      the paper: its four steps, and the estimator that joins them
    study/       its experiments: months, tasks, `compare`, and the claims
    show/        what the notebooks draw and save with
    data/        files -> demand table
    counts/      ours: a better method for the paper's setting
    forecast/    ours: tomorrow's forecast
    commands/    run, check, report, homework and grade
    project.py   the project's folders and its cache
    output.py    CSV files

`__init__.pyi` lists the public names. Each is imported on first use, so that reading a file does
not wait for torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
