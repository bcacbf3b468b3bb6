"""What --undo-files adds to a block, among many files."""

from collections.abc import Iterator
from pathlib import Path

from ..clients import expect
from ..figures import Figure, Row, difference, interleave
from ..stage import BUNDLED, Stage, started

FILES_IN_A_FOLDER = 100
CONTENT = "1,2,3\n"


def make_tree(root: Path, folders: int) -> str:
    for number in range(folders):
        folder = root / f"{number // 30}/{number}"
        folder.mkdir(parents=True)
        for name in range(FILES_IN_A_FOLDER):
            (folder / f"{name}.csv").write_text(CONTENT)
    return str(root)


def undo_files(stage: Stage) -> Iterator[Row]:
    folders, rounds = stage.size(1000, 20), stage.size(15, 3)
    among = f"among {folders * FILES_IN_A_FOLDER:,} files"
    large, small = make_tree(stage.folder(), folders), make_tree(stage.folder(), 1)
    undoing = {"undo-files": "on", "undo-dir": str(stage.folder()), "atomic": "on"}
    ours = stage.cellkeep(BUNDLED, {"work-dir": large, **undoing}, "--undo-files")
    plain = stage.cellkeep(BUNDLED, {"work-dir": large, "atomic": "on"}, "without it")
    few = stage.cellkeep(BUNDLED, {"work-dir": small, **undoing}, "among 100 files")

    yield Row(f"Start and first snapshot, {among}", Figure(str(ours), [ours.time("start")]))
    started([plain, few])
    with_it, without = interleave([ours, plain], rounds, lambda each: each.time_trivial(10))
    added = difference(with_it, without, str(ours))
    yield Row(f"Added to a block that writes nothing, {among}", added, under=0.005)

    harm = "open('0/0/7.csv', 'w').close(); 1 / 0"
    figures = interleave(
        [ours, few], rounds, lambda each: float(each.run(harm, status="error")["times"][0])
    )
    expect(ours, "the file", Path(large, "0/0/7.csv").read_text(), CONTENT)
    yield Row(f"Undoing a block that changed one file, {among}", figures[0], figures[1:], 1 / 1.5)
