"""Finding blocks from Python. tests/formats has the rules themselves."""

import subprocess
import sys

import cellkeep
import pytest
from cellkeep import Block

CAPPED = """
import resource, cellkeep
text = "- a\\n" * 5_000_000 + "```py\\nb\\n```"
def cap(room):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + room, resource.RLIM_INFINITY))
cap(len(text) * 5 // 2)
try:
    cellkeep.extract_blocks(text)
except MemoryError:
    print("refused")
cap(len(text) * 5)
print(cellkeep.extract_blocks(text)[0].line)
"""


def test_memory_is_in_proportion_and_a_lack_of_it_is_an_exception():
    done = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("refused\n5000002\n", "")


def test_what_is_skipped_is_a_warning_or_goes_to_the_caller():
    reply = "<think>\n```py\ndraft\n```\n</think>```py\nfinal\n```<end_code>"
    with pytest.warns(cellkeep.SkippedCodeWarning, match="line 2: .* reasoning") as caught:
        assert cellkeep.extract_blocks(reply) == [Block("final", "python")]
    skipped = []
    cellkeep.extract_blocks(reply, on_skip=skipped.append)
    assert [(each.filename, str(each.message)) for each in caught] == [(__file__, *skipped)]


def test_formats():
    report = "```python\nshown\n```\n```{python}\nrun\n```"
    with pytest.warns(cellkeep.SkippedCodeWarning, match="only shown"):
        assert cellkeep.extract_blocks(report, format="quarto") == [Block("run", "python")]
    assert cellkeep.extract_blocks("ls", language="sh") == []
    assert cellkeep.extract_blocks("ls", language="sh", format="detect") == [Block("ls", "sh")]
    for wrong in ("detect", "rst"):
        with pytest.raises(cellkeep.InvalidError, match=wrong):
            cellkeep.extract_blocks("ls", format=wrong)
