# Snakemake creates the conda environment of an entry's `command` for this rule, which links it to a known
# path. The fit job cannot have it as its own `conda`, since that job needs tastegraph's libraries.
# The Python API runs this file by itself, with `--config conda=FILE`.

from tastegraph.external.environments import get_environment_link, get_marker_file

conda_files = globals().get("COMMAND_CONDA_FILES") or [Path(config["conda"])]

for link, conda_file in {get_environment_link(file): file for file in conda_files}.items():

    # Each consumer has its own temporary marker. So the link is renewed whenever a consumer runs, and
    # renewing it reruns no other consumer.
    rule:
        name:
            f"environment_{link.name}"
        output:
            temp(touch(get_marker_file(conda_file, "{consumer}"))),
        log:
            f"{link}.logs/{{consumer}}.log",
        localrule: True
        conda:
            str(conda_file.absolute())
        params:
            link=str(link),
        shell:
            'test "$CONDA_PREFIX" -ef {params.link:q} || ln -sfn "$CONDA_PREFIX" {params.link:q} 2> {log:q}'
            ' || test "$CONDA_PREFIX" -ef {params.link:q}'
