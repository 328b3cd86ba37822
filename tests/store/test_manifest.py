import shutil
from functools import partial
from pathlib import Path

import pytest

import fimdist
from fimdist.errors import InputError
from fimdist.runtime.locations import locate
from fimdist.runtime.records import pack
from fimdist.store.manifest import MANIFEST, decode_manifest


def test_every_flipped_bit_is_reported_as_damage(tmp_path):
    fimdist.mine([["a", "b"], ["a"]], min_count=1).rules(out=tmp_path / "rules")
    file = tmp_path / "rules" / MANIFEST
    good = file.read_bytes()
    for bit in range(8 * len(good)):
        with pytest.raises(InputError, match="is damaged"):
            decode_manifest((int.from_bytes(good) ^ 1 << bit).to_bytes(len(good)), locate(tmp_path))


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        (None, "has no"),
        (b"\x81\xa1", "damaged"),
        (pack({"format_version": 1}), "damaged"),
        (pack({"format_version": 99}), "upgrade"),
    ],
)
def test_a_folder_without_a_usable_manifest_says_why(tmp_path, manifest, cause):
    if manifest:
        (tmp_path / MANIFEST).write_bytes(manifest)
    with pytest.raises(InputError, match=cause):
        fimdist.load(tmp_path)


def test_rules_stored_in_version_1_stand_and_are_redone_only_with_overwrite(tmp_path):
    stored = shutil.copytree(Path(__file__).parents[1] / "results/version-1", tmp_path / "copy")
    itemsets = fimdist.load(stored / "itemsets")
    derive = partial(itemsets.rules, min_confidence=0.5, measures="jaccard", out=stored / "rules")
    assert derive().run_report is None
    assert derive(overwrite=True).run_report.tasks
    assert derive(overwrite=True).run_report is None


def test_a_result_is_the_same_input_when_made_and_when_loaded(tmp_path):
    made = fimdist.mine([["a", "b"], ["a"]], min_count=1, out=tmp_path / "itemsets")
    made.rules(out=tmp_path / "rules")
    assert fimdist.load(tmp_path / "itemsets").rules(out=tmp_path / "rules").run_report is None
