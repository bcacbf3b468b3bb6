import json
from pathlib import Path


def test_install_registers_a_kernel_and_replaces_only_its_own(command, tmp_path):
    command.env["JUPYTER_DATA_DIR"] = str(tmp_path / "données de Jupyter")
    for budget in ("1g", "2g"):
        [installed] = command.json("kernels", "install", "--checkpoint-memory", budget)
    folder = Path(installed["path"])
    assert [each.name for each in folder.parent.iterdir()] == ["cellkeep"]
    argv = json.loads((folder / "kernel.json").read_text())["argv"]
    assert (argv[0], argv[-1]) == (installed["python"], str(2 << 30))
    assert "cellkeep" in [kernel["name"] for kernel in command.json("kernels")[0]]
    assert command("run", "--kernel", "cellkeep", "-c", "6 * 7").stdout == "42\n"

    (folder.parent / "other").mkdir()
    assert "another kernel" in command.refuses("kernels", "install", "--name", "other")
    assert "lower-case" in command.refuses("kernels", "install", "--name", "../up")
    assert "install" in command.refuses("kernels", "--name", "x")
    assert "absent" in command.refuses("kernels", "install", "--python", "/absent", code=126)
