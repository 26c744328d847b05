"""A study whose data is a URL on a loopback server."""

import shutil
import threading
from base64 import b64encode
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
from project import Project, read_tree


def test_download_redacts_password_and_can_be_forced(tmp_path):
    def write_ratings(stars):
        rows = "".join(f"u{user},b{business},{stars}\n" for user in range(6) for business in range(6))
        (tmp_path / "ratings.csv").write_text(f"user,item,rating\n{rows}")

    class RecordingHandler(SimpleHTTPRequestHandler):
        def do_GET(self):
            authorizations.add(self.headers["Authorization"])
            super().do_GET()

    authorizations = set()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(RecordingHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            url = f"http://me:hunter2@127.0.0.1:{server.server_port}/ratings.csv"
            project = Project(tmp_path, renders_figures=False, filter={"categories": []})
            project.environment |= {"TASTEGRAPH_CACHE": str(tmp_path / "cache"), "NO_PROXY": "127.0.0.1"}
            config_arguments = ["--config", f"data={url}"]
            write_ratings(2)
            assert "hunter2" not in project.run_snakemake("report", "--printshellcmds", *config_arguments)
            assert [name for name, content in read_tree(tmp_path).items() if b"hunter2" in content] == []
            assert authorizations == {f"Basic {b64encode(b'me:hunter2').decode()}"}

            shutil.rmtree(tmp_path / "cache")
            write_ratings(4)
            assert project.run_rules("fit_global_mean", "-R", "acquire", *config_arguments) == {
                "acquire",
                "read",
                "filter",
                "split",
                "fit_global_mean",
            }
        finally:
            server.shutdown()
    assert set(pd.read_parquet(project.output_directory / "predictions/global_mean.parquet").prediction) == {
        4
    }
