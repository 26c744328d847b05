# /// script
# requires-python = ">=3.15"
# dependencies = ["myfm==0.5.0", "pandas>=3.1", "pyarrow>=20"]
# ///
"""myFM in one standard configuration: a control for search noise and for harmful extra features."""

from functools import partial

import with_myfm
from command_files import write_predictions

predict = partial(with_myfm.predict, rank=8, sweeps=200, records="categories", days=False, counts=False)


if __name__ == "__main__":
    write_predictions(predict)
