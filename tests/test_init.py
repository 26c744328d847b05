from click.testing import CliRunner

from tastegraph.cli import main


def test_init_writes_study_without_overwriting(tmp_path):
    (tmp_path / "config.yaml").write_text("existing content")
    (tmp_path / "Snakefile").symlink_to(tmp_path / "symlink_target")
    result = CliRunner().invoke(main, ["init", str(tmp_path)])
    assert result.exit_code == 0
    assert result.output.count("kept") == 2
    assert (tmp_path / "config.yaml").read_text() == "existing content"
    assert not (tmp_path / "symlink_target").exists()
    assert (tmp_path / "workflow/studies/ha-2014.yaml").is_file()
    for name in ("profiles/default/config.yaml", "envs/tastegraph.yaml", "examples/cuisine_tree.csv"):
        assert (tmp_path / name).is_file()
    assert (tmp_path / ".python-version").read_text() == "3.14\n"
