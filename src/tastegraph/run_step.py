"""What every job runs: `python run_step.py MODULE SPEC LOG THREADS`.

The interpreter may have the libraries but not this package, as under `--sdm conda`. Putting the package's
parent directory on the path would also expose the libraries next to it, so the package is loaded by itself.
"""

import os
import sys
from importlib.util import module_from_spec, spec_from_file_location

# BLAS gives different bytes on different numbers of threads. Steps run folds in parallel instead.
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}

if __name__ == "__main__":
    spec = spec_from_file_location("tastegraph", __file__.removesuffix("run_step.py") + "__init__.py")
    assert spec is not None
    sys.modules[spec.name] = module_from_spec(spec)
    from tastegraph.pipeline import fork_client

    os.environ.update(ONE_THREAD, VECLIB_MAXIMUM_THREADS="1")
    arguments = sys.argv[1:]
    if arguments[0] == "--serve":
        from tastegraph.pipeline.fork_server import serve_jobs

        serve_jobs(int(arguments[1]), arguments[2:])
    elif (exit_code := fork_client.submit_job(arguments)) is not None:
        os._exit(exit_code)  # the client has nothing to finalize
    else:
        from tastegraph.pipeline.supervisor import supervise_job

        sys.exit(supervise_job(arguments))
